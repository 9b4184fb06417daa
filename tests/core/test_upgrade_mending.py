"""Stores that the last release has damaged: this version opens each whole, and mends it."""

import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from core.local import DAY, LocalTeam, Wire, breaches, logged, unread, woken_with
from rig.released import released  # noqa: F401
from teammates import Refused
from teammates.engine import mending

# The release runs this, with a scene in the middle. Machines are joined by hand, as `Wire` joins them.
SCRIPT = """
import itertools, json, os, subprocess, sys, time
from teammates import Member, Refused, Team
from teammates.engine import streams

now, teams, kept = float(sys.argv[1]), {}, {}

def team(id):
    if id not in teams:
        teams[id] = Team("t", id, create=True, clock=lambda: now)
    return teams[id]

def member(name, id="a", **options):
    team(id)
    return Member(name, "t", home=id, clock=lambda: now, **options)

def link(ids):
    stores = {}
    for id in ids:
        with team(id).engine as tx:
            streams.attach_link(tx, id, "1-none")
            stores[id] = tx.settings.store
    for here, there in itertools.permutations(ids, 2):
        with team(here).engine as tx:
            streams.meet(tx, there, stores[there], there)
            streams.set_reachable(tx, there, True)
    carry(ids)

def carry(ids, lanes=(0, 1)):
    for _, (source, target), lane in itertools.product(range(4), itertools.permutations(ids, 2), lanes):
        with team(source).engine as tx:
            records = streams.outgoing(tx, target, lane, 0, 1 << 22)
        with team(target).engine as tx:
            cursor = streams.receive(tx, source, lane, records)
        with team(source).engine as tx:
            streams.acked(tx, target, lane, cursor)

%s

def whole(it):
    files = [open(file.path).read() for file in it.attachments if os.path.exists(file.path)]
    return [it.id, it.sender, it.to, it.kind, it.body, it.thread, it.re, it.created_at, it.results, files]

print(json.dumps([kept, {id: [whole(it) for it in teams[id].messages()] for id in teams}]))
"""


def whole(it):
    files = [Path(file.path).read_text() for file in it.attachments if not file.missing]
    results = [result._replace(where=result.where[:3]) for result in it.results]  # a place had three fields then
    return [it.id, it.sender, it.to, it.kind, it.body, it.thread, it.re, it.created_at, results, files]


class Upgrade:
    """Plays a scene with the release, and opens its stores `later`. The scene keeps ids in `kept`."""

    def __init__(self, folder, released):  # noqa: F811
        self.folder, self.released, self.machines = folder, released, {}

    def __call__(self, scene, later=0, joined=True, logs=()):
        now = int(time.time()) - later
        argv = [sys.executable, "-c", SCRIPT % textwrap.dedent(scene), str(now)]
        done = subprocess.run(argv, env=os.environ | self.released, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        self.kept, histories = json.loads(done.stdout)
        for id, history in sorted(histories.items()):
            local = self.machines[id] = LocalTeam(self.folder / id, now + later)
            found = json.loads(json.dumps([whole(it) for it in local.team.messages()]))
            assert (found[: len(history)], logged(local, "fault")) == (history, list(logs))
        return self.machines["a"] if len(self.machines) == 1 or not joined else Wire(*self.machines.values())

    def state(self, name, id="a"):
        (receipt,) = self.machines[id].team.show(self.kept[name]).receipts.values()
        return receipt.state

    def faults(self):
        """What the doctor finds on each machine."""
        found = []
        for local in self.machines.values():
            argv = [Path(sys.executable).with_name("team"), "doctor", "--json"]
            env = {"TEAM_HOME": str(local.home), "HOME": str(self.folder), "PATH": "/usr/bin:/bin"}
            report = json.loads(subprocess.run(argv, env=env, capture_output=True).stdout)
            found += breaches(local) + logged(local, "dropped")
            found += [it["text"] for it in report["findings"] if it["level"] == "fault"]
        return found


@pytest.fixture
def upgrade(tmp_path, released):  # noqa: F811
    upgrade = Upgrade(tmp_path, released)
    yield upgrade
    for local in upgrade.machines.values():
        local.close()


@pytest.mark.parametrize("later", [0, 2 * DAY], ids=["its timer is not due", "it is"])
def test_a_request_whose_canceled_dependent_was_pruned_can_end(upgrade, later):
    scene = """
        ana, bo, cy = map(member, ("ana", "bo", "cy"))
        kept["first"] = ana.ask("bo", "build").id
        ana.cancel(ana.ask("cy", "test", after=[kept["first"]]).id)
        now += 2
        ana.tell("bo", "hello")
        assert list(ana.team.prune(now - 1, really=True))[-1].messages
        try:
            bo.reply("done", kept["first"])
            sys.exit("it can end")
        except Refused:
            pass
    """
    local = upgrade(scene, later)
    if not later:
        local.member("bo").reply("done", upgrade.kept["first"])
    assert (upgrade.state("first"), len(woken_with(local.member("ana")))) == ("timed_out" if later else "answered", 1)
    assert upgrade.faults() == []


def test_a_request_whose_worker_delegated_and_quit_times_out(upgrade):
    scene = """
        now -= 90 * 86400
        ana, bo, cy = map(member, ("ana", "bo", "cy"))
        kept["task"] = ana.ask("bo", "build", "task").id
        bo.recv(0)
        part = bo.ask("cy", "which port?")
        bo.close()
        cy.reply("8080", part.id)
        now += 90 * 86400
        assert ana.show(kept["task"]).receipts["bo"].state == "seen"
    """
    (told,) = woken_with(upgrade(scene).member("ana"))
    assert told.endswith("ended as timed_out: nobody worked on it for 20 minutes.")
    assert (upgrade.state("task"), upgrade.faults()) == ("timed_out", [])


@pytest.mark.parametrize("how", ['bo.tell("ana", "sorry: 8081", supersedes=answer.id)', "bo.cancel(answer.id)"])
def test_an_asker_whose_answer_was_withdrawn_is_woken_with_it(upgrade, how):
    scene = f"""
        ana, bo = map(member, ("ana", "bo"))
        answer = bo.reply("8080", ana.ask("bo", "which port?").id)
        {how}
        assert ana.recv(0) is None
        ana.close()
    """
    assert (woken_with(upgrade(scene).member("ana")), upgrade.faults()) == (["8080"], [])


def test_requests_to_a_machine_that_never_came_back_end_and_its_claims_lapse(upgrade):
    scene = """
        now -= 90 * 86400
        ana, bo = member("ana"), member("bo", "b", labels=["qa"])
        member("cy", "b"), bo.recv(0), link("ab")
        kept.update(any=ana.ask("@qa", "1", any=True).id, named=ana.ask("cy", "2").id)
        carry("ab"), bo.recv(0), bo.claim("/src/**"), carry("ab")
        with team("a").engine as tx:
            streams.detach_link(tx)
        now += 90 * 86400
        assert ana.recv(0) is None and ana.team.claims()
        ana.close(), teams.pop("b")
    """
    local = upgrade(scene)
    assert (upgrade.state("any"), upgrade.state("named"), local.team.claims()) == ("timed_out", "timed_out", [])
    assert (len(woken_with(local.member("ana"))), upgrade.faults()) == (2, [])


RESTORED = """
    ana, bo = member("ana"), member("bo", "b")
    link("ab")
    subprocess.run(["cp", "-a", "a", "backup"], check=True)
    for number in range(5):
        ana.tell("bo", "old")
    carry("ab"), bo.inbox(mark_read=True), carry("ab")
    ana.close(), teams.pop("a").close()
    subprocess.run("rm -r a; mv backup a", shell=True, check=True)
    kept["note"] = member("ana").tell("bo", "new").id
    bo.tell("ana", "hello")
    carry("ab")
    assert bo.inbox() == member("ana").inbox() == []
"""


def test_mail_that_a_restored_store_dropped_unsent_is_sent_again(upgrade):
    wire = Wire()
    wire.attach(upgrade(RESTORED, joined=False), family="a", id="c")  # as its link does, on finding it behind
    wire.attach(upgrade.machines["b"], id="b")
    wire.join("b", "c")
    assert (unread(wire.b.member("bo")), unread(wire.c.member("ana"))) == (["new"], ["hello"])
    assert (upgrade.state("note"), upgrade.faults()) == ("queued", [])


def test_the_mail_of_a_member_that_left_can_be_pruned_and_wakes_no_namesake(upgrade):
    scene = """
        ana, bo = map(member, ("ana", "bo"))
        open("log", "w").write("lines")
        ana.reply("a secret", bo.ask("ana", "password?").id)
        for number in range(3):
            ana.tell("bo", "log", attach=["log"])
        bo.leave()
    """
    local = upgrade(scene, later=90 * DAY)
    local.now += 2 * DAY
    local.member("ana").tell("ana", "newest")
    assert local.member("bo").recv(0, notes=True) is None
    assert list(local.team.prune(local.now - DAY, really=True))[-1].messages == 5
    assert (os.listdir(f"{local.team.root}/files"), upgrade.faults()) == ([], [])


def test_machines_that_disagreed_on_a_pause_are_all_paused_until_one_resumes(upgrade):
    scene = """
        member("ana"), member("bo", "b"), link("ab")
        team("b").pause(), team("b").pause(False), team("a").pause()
        carry("ab")
        assert team("a").is_paused() != team("b").is_paused()
    """
    wire = upgrade(scene)
    assert (wire.a.team.is_paused(), wire.b.team.is_paused()) == (True, True)
    wire.a.team.pause(False)
    wire.flush()
    assert (wire.b.team.is_paused(), upgrade.faults()) == (False, [])


def test_a_replaced_decision_that_had_returned_on_a_newcomer_goes_again(upgrade):
    scene = """
        ana, bo, last = member("ana"), member("bo", "b"), None
        link("ab")
        for author, reader, text in ((ana, bo, "MySQL"), (bo, ana, "SQLite"), (bo, ana, "Postgres")):
            last = author.tell("*", text, "decision", supersedes=last).id
            carry("ab"), reader.inbox(mark_read=True), carry("ab")
        now += 2
        list(team("b").prune(now - 1, really=True))
        link("abc")
        assert len(team("c").decisions()) == 2
    """
    wire = upgrade(scene)
    assert [[it.body for it in local.team.decisions()] for local in wire.machines.values()] == [["Postgres"]] * 3
    assert upgrade.faults() == []


COPIED = """
    ana, bo, cy = map(member, ("ana", "bo", "cy"))
    first, second = ana.ask("bo", "spec"), ana.ask("bo", "plan")
    for number in range(5):
        ana.ask("cy", "part", after=[first.id, second.id])
    bo.reply('the "spec"\\n' * 1000, first.id), bo.reply("the plan", second.id)
"""


def test_results_that_were_copied_into_each_dependent_are_handed_over(upgrade):
    local = upgrade(COPIED)
    assert [it.body for it in local.member("cy").recv(0).message.results] == ['the "spec"\n' * 1000, "the plan"]
    assert upgrade.faults() == []


def test_results_that_were_copied_into_each_dependent_are_kept_once(upgrade):
    assert upgrade(COPIED).team.engine.read(lambda tx: tx.db.run_text("SELECT count(*) FROM result")) == [(2,)]


def test_mail_that_was_parked_behind_a_shortened_file_flows(upgrade):
    scene = """
        ana, bo = member("ana"), member("bo", "b")
        link("ab")
        open("plan", "w").write("the whole plan")
        request = ana.ask("bo", "review", attach=["plan"])
        open(request.attachments[0].path, "w").write("short")
        kept.update(request=request.id, later=ana.ask("bo", "later").id)
        carry("ab")
        assert bo.inbox() == []
    """
    wire = upgrade(scene)
    assert (upgrade.state("request"), unread(wire.b.member("bo"))) == ("dead", ["later"])
    assert os.listdir(f"{wire.b.team.root}/files") == []
    dead, changed = sorted(upgrade.faults(), key=lambda it: not it.startswith("dead"))
    assert dead.startswith("dead · ") and "deleted or changed" in changed


@pytest.mark.parametrize("had_come", [(), (0,), (1,)], ids=["nothing", "the message", "the file"])
def test_a_file_that_was_on_its_way_arrives_whole(upgrade, had_come):
    scene = f"""
        ana, bo = member("ana"), member("bo", "b")
        link("ab")
        open("plan", "w").write("plan " * 60_000)
        ana.ask("bo", "review", attach=["plan"])
        carry("ab", {had_come})
    """
    (request,) = upgrade(scene).b.member("bo").inbox()
    assert (Path(request.attachments[0].path).read_text(), upgrade.faults()) == ("plan " * 60_000, [])


def test_a_file_that_was_deleted_is_marked_missing(upgrade):
    scene = """
        open("plan", "w").write("plan")
        os.unlink(member("ana").tell("ana", "x", attach=["plan", "plan"]).attachments[0].path)
    """
    local = upgrade(scene)
    (message,) = local.team.history()
    assert [it.missing for it in message.attachments] == ["it was deleted, or never came from its sender", None]
    assert upgrade.faults() == []


@pytest.mark.parametrize("removed", [False, True])
def test_a_moved_asker_that_was_never_told_of_an_ending_is_told(upgrade, removed):
    scene = f"""
        ana, bo = member("ana", "c"), member("bo", "b")
        link("abc")
        kept.update(ended=ana.ask("bo", "1").id, open=ana.ask("bo", "2").id)
        carry("abc"), teams.pop("c")
        moved = member("ana", join=False)
        moved.join(takeover=True)
        bo.resolve(kept["ended"], "cannot")
        carry("ab")
        for id in "ab" * {removed}:
            with team(id).engine as tx:
                streams.forget(tx, "c")
        carry("ab")
        assert moved.inbox() == []
    """
    wire = upgrade(scene)
    ana = wire.a.member("ana")
    if not removed:
        ana.cancel(upgrade.kept["open"])
    wire.flush()
    assert upgrade.kept["ended"] in [it.re for it in ana.inbox()]
    assert (upgrade.state("open", "b"), upgrade.faults()) == ("canceled", [])


def test_a_request_that_waits_for_another_starts_when_that_is_answered(upgrade):
    scene = """
        ana, bo, cy = map(member, ("ana", "bo", "cy"))
        kept["first"] = ana.ask("bo", "build").id
        kept["second"] = ana.ask("cy", "test", after=[kept["first"]]).id
    """
    local = upgrade(scene)
    assert upgrade.state("second") == "blocked"
    local.member("bo").reply("done", upgrade.kept["first"])
    assert (upgrade.state("second"), upgrade.faults()) == ("queued", [])


def test_a_part_of_the_mending_that_fails_is_logged_and_stops_no_other(upgrade, monkeypatch):
    monkeypatch.setattr(mending, "_review_blocked", lambda tx: 1 / 0)
    scene = """
        ana, bo = map(member, ("ana", "bo"))
        bo.cancel(bo.reply("8080", ana.ask("bo", "which port?").id).id)
    """
    local = upgrade(scene, logs=["mending the store failed in part: division by zero"])
    assert woken_with(local.member("ana")) == ["8080"]


def test_an_old_key_repeats_only_its_own_message(upgrade):
    local = upgrade('member("bo"), member("cy"); kept["first"] = member("ana").tell("bo", "x", id="k").id')
    ana = local.member("ana")
    assert ana.tell("Bo", "x", id="k").id == upgrade.kept["first"]
    with pytest.raises(Refused, match="was used for a different message"):
        ana.tell("cy", "x", id="k")


@pytest.mark.parametrize("then", ["team('a').pause(False)", "team('a').pause()"], ids=["resumed", "paused again"])
def test_a_pause_under_the_release_counts_towards_no_time_out(upgrade, then):
    local = upgrade(
        f"""
        member("bo")
        kept["task"] = member("ana").ask("bo", "Build it", "task").id
        team("a").pause()
        now += {3 * DAY}
        {then}
    """,
        later=3 * DAY + 5,
    )
    local.team.pause(False)
    assert upgrade.state("task") == "queued"
    local.now += DAY
    assert upgrade.state("task") == "timed_out"


def test_a_key_of_the_release_tells_messages_apart_after_its_own_is_pruned(upgrade):
    local = upgrade(
        """
        bo = member("bo")
        kept["note"] = member("ana").tell("bo", "One", id="k").id
        bo.inbox(mark_read=True)
    """,
        later=2 * DAY,
    )
    ana = local.member("ana")
    ana.tell("bo", "The newest")
    assert list(local.team.prune(local.now - DAY, really=True))[-1].messages == 1
    assert ana.tell("bo", "One", id="k").id == upgrade.kept["note"]
    with pytest.raises(Refused, match="different message"):
        ana.tell("bo", "Two", id="k")
    with pytest.raises(Refused, match="different message"):
        ana.tell("ana", "One", id="k")
