"""Which process becomes the link: not one in a sandbox, and not a second one."""

import fcntl
import sys

import psutil
import pytest

from demo.sandbox import alive, until
from demo.script import WAIT_SECONDS as SOON
from rig.machines import Cluster
from teammates.net import starting
from teammates.net.folder import Folder

NO_SOCKETS = """
import os, socket
def refuse(*_, **__):
    raise PermissionError(1, "Operation not permitted")
if os.environ.get("NO_SOCKETS"):
    socket.socket.__init__ = refuse
"""
SANDBOXES = {
    "no loopback": ["unshare", "-n"],
    "its own loopback": ["unshare", "-n", "sh", "-c", 'ip link set lo up; exec "$@"', "sh"],
    "no sockets": ["env", "NO_SOCKETS=1"],
}


def links(machine):
    wanted = ["teammates.net", str(machine.net.parent)]
    return [it for it in psutil.process_iter(["cmdline"]) if (it.info["cmdline"] or [])[-2:] == wanted and alive(it)]


def start_link(machine, *sandbox):
    return machine.spawn([*sandbox, sys.executable, "-m", "teammates.net", machine.net.parent])


def test_a_link_does_not_stay_in_a_sandbox_and_the_next_command_outside_starts_one():
    with Cluster("mesh") as cluster:
        here, there = cluster.add(2)
        bo = there.member("bo")
        here.knows("bo")
        here.customize(NO_SOCKETS)
        for name, sandbox in SANDBOXES.items():
            here.kill_link()
            assert here.run([*sandbox, "team", "roster"]).returncode == 0
            until(lambda: not links(here), name)
            here.team("tell", "bo", name)
            assert name in bo.recv(SOON, notes=True).text
        link = here.link()
        assert here.run([*SANDBOXES["its own loopback"], "team", "net", "start"]).returncode == 0
        assert here.link() == link


def test_a_sandbox_is_told_why_it_has_no_link_and_its_agent_still_joins(network):
    with Cluster("mesh", network) as cluster:
        (here,) = cluster.add(1)
        here.kill_link()
        sandbox = SANDBOXES["its own loopback"]
        refused = here.run([*sandbox, "team", "net", "start"])
        assert (refused.returncode, "sandbox" in refused.stderr) == (1, True)
        joined = here.run([*sandbox, "team", "join", "--as", "ana"], env={"TEAM_MODE": "mesh"})
        assert (joined.returncode, "sandbox" in joined.stdout) == (0, True)
        assert here.team("net", "start")["seed"].startswith(here.address)


def test_net_start_replaces_a_link_in_a_sandbox_that_looks_like_a_network():
    with Cluster("mesh") as cluster:
        here, _ = cluster.add(2)
        here.kill_link()
        script = 'ip link set lo up; ip link add nowhere type bridge; exec "$@"'
        caught = start_link(here, "unshare", "-n", "sh", "-ec", script, "sh")
        until(here.link)
        assert here.team("net", "status")["pid"] == caught.pid
        here.team("net", "start")
        assert caught.wait(SOON) == 0
        until(lambda: here.team("net", "status")["state"].startswith("connected"))


def test_a_busy_sandbox_gets_only_a_few_starts_without_a_pause(monkeypatch, tmp_path):
    allowed = []
    monkeypatch.setattr(starting, "allow_start", allowed.append)
    for _ in range(20):
        starting.decline(None, Folder(tmp_path))
    assert len(allowed) == starting.DECLINES_MAX


@pytest.mark.parametrize("attached", [False, True])
def test_one_link_waits_for_the_lock_unless_another_is_attached(attached):
    with Cluster("mesh") as cluster:
        (here,) = cluster.add(1)
        here.customize("import teammates.net.starting as it; it.LOCK_SECONDS = 600")
        if attached:
            assert start_link(here).wait(SOON) == 0
            return
        here.kill_link()
        with (here.net / "link.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            started = [start_link(here) for _ in range(3)]
            until(lambda: sum(it.poll() is None for it in started) == 1)
            (waiting,) = (it for it in started if it.poll() is None)
        assert until(here.link).pid == waiting.pid
