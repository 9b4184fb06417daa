"""Opening a store of the last release: beside its running processes, from several at once, and killed midway."""

import subprocess
import sys
from contextlib import closing

import apsw
import pytest

from core.local import breaches, logged, unread
from demo.sandbox import until
from demo.script import WAIT_SECONDS as SOON
from rig.machines import Machine
from rig.released import released, upgrade  # noqa: F401
from teammates.store.database import FORMAT

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
FILLS = """
from teammates import Member
ana, bo = Member("ana"), Member("bo")
bo.cancel(bo.reply("withdrawn", ana.ask("bo", "question").id).id)
ana.tell("bo", "note")
"""
TELLS = """
import sys
from teammates import Member
print(flush=True), input()
Member("ana").tell("bo", sys.argv[1])
"""
# Kills itself as the statement or the function that is named begins.
DIES = """
import os, sys, apsw
from teammates import Team

def die_if(condition):
    if condition:
        os.kill(os.getpid(), 9)
    return True

def trace(connection):
    connection.exec_trace = lambda cursor, text, values: die_if(sys.argv[1] in text)

apsw.connection_hooks.append(trace)
sys.setprofile(lambda frame, event, _: die_if(frame.f_code.co_name == sys.argv[1]))
Team().roster()
"""


@pytest.fixture
def here(released):  # noqa: F811
    with closing(Machine()) as here:
        here.env |= released
        assert here.run([sys.executable, "-c", FILLS]).returncode == 0
        yield here


def format_of(here):
    with closing(apsw.Connection(str(here.net.parent / "team.db"))) as connection:
        return connection.pragma("user_version")


def check_mended_once(here, later=()):
    ana = here.member("ana")
    bodies = [it.body for it in ana.team.messages()]
    assert (bodies[:3], sorted(bodies[3:])) == (["question", "withdrawn", "note"], list(later))
    assert (unread(ana), breaches(ana), logged(ana, "fault")) == (["withdrawn"], [], [])
    assert ana.team.engine.read(lambda tx: tx.db.pragma("integrity_check")) == [("ok",)]


def test_several_processes_open_an_old_store_at_once(here):
    upgrade(here)
    senders = [here.spawn([sys.executable, "-c", TELLS, body], **PIPES) for body in "012345"]
    for sender in senders:
        sender.stdout.readline()
    for sender in senders:
        print(file=sender.stdin, flush=True)
    assert [(it.wait(SOON), it.stderr.read()) for it in senders] == [(0, "")] * 6
    check_mended_once(here, "012345")


@pytest.mark.parametrize(
    ("moment", "format"),
    [
        ("_stop_older_processes", 1),
        ("DROP TABLE offer", 1),
        (f"user_version={FORMAT}", 1),
        ("keep_reserve", FORMAT),
        ("_mend_streams", FORMAT),
    ],
)
def test_a_migration_that_is_killed_leaves_a_whole_store_and_is_finished_later(here, moment, format):
    release = dict(here.env)
    upgrade(here)
    assert (here.run([sys.executable, "-c", DIES, moment]).returncode, format_of(here)) == (-9, format)
    old = here.run(["team", "history"], env=release)
    assert ("question" in old.stdout, "newer version" in old.stderr) == (format == 1, format == FORMAT)
    check_mended_once(here)


def test_a_waiting_member_of_the_release_stops_and_its_mail_is_kept(here):
    old = here.spawn(["team", "recv", "--as", "bo"], **PIPES)
    until(lambda: {it["name"]: it["status"] for it in here.team("roster")}["bo"] == "idle")
    upgrade(here)
    request = here.team("ask", "bo", "after the upgrade", "--as", "ana")
    said, complaint = old.communicate(timeout=SOON)
    assert (old.returncode != 0, said, "Traceback" in complaint) == (True, "", False)
    assert "Join again" in complaint  # the one reason to stop that the release knows
    assert here.member("bo").recv(SOON).message.id == request["id"]
    check_mended_once(here, ["after the upgrade"])


def test_a_busy_script_of_the_release_is_offline_at_once_and_its_request_comes_again(here):
    request = here.team("ask", "bo", "work", "--as", "ana")
    script = "from teammates import Member; bo = Member('bo'); bo.recv(); print(flush=True); input()"
    here.spawn([sys.executable, "-c", script], **PIPES).stdout.readline()
    upgrade(here)
    assert {it["name"]: it["status"] for it in here.team("roster")}["bo"] == "offline"
    delivery = here.member("bo").recv(0)
    assert (delivery.message.id, delivery.attempt) == (request["id"], 1)
