"""Looking back and pruning, with a clock that may be wrong, and what they cost."""

import contextlib
import json
import time
import tracemalloc

import pytest

from core.histories import inside
from core.local import HOUR, LocalTeam
from core.probes import effects, prune, refused, steps
from teammates import Member, TeamError, cli
from teammates.engine import pruning
from teammates.protocol import limits

DAY = 24 * HOUR


def note(ana, text):
    ana.mark_seen([ana.tell("ana", text).id])


def bodies(messages):
    return [it.body for it in messages]


@pytest.mark.parametrize("wrong", [1.0, 2_000_000_000.0])
def test_one_wrong_timestamp_neither_hides_nor_prunes_new_mail(local, ana, wrong):
    for text in ["before"] * 10 + ["wrong"] + ["after"] * 10:
        now = local.now
        local.now = wrong if text == "wrong" else now
        note(ana, text)
        local.now = now + 1
    expected = ["before"] * 10 + ["after"] * 10
    for _ in range(2):
        for found in (local.team.history(None, local.now - HOUR), local.team.messages(local.now - HOUR)):
            assert [it for it in bodies(found) if it != "wrong"] == expected
        assert [it.event for it in local.team.events(since=local.now - HOUR)].count("send") >= 20
        assert prune(local, 30 * DAY).messages == 0


def test_since_includes_its_moment_and_prune_keeps_it(local, ana):
    for text in "abcd":
        local.now += 10
        note(ana, text)
    since = local.now - 10
    assert bodies(local.team.history(None, since)) == bodies(local.team.messages(since)) == ["c", "d"]
    assert (local.team.count(since), local.team.count(), local.team.count(local.now + 1)) == (2, 4, 0)
    counted = list(local.team.prune(since))
    assert (counted, len(local.team.history())) == ([(2, 0, 0.5), (2, 7, 1), (2, 7, 1)], 4)
    with effects(local) as seen:
        assert list(local.team.prune(since, really=True)) == counted
    assert (bodies(local.team.history()), seen.synced, seen.rung) == (["c", "d"], True, set())
    assert {it.at for it in local.team.events()} == {since, local.now}


def test_the_newest_message_stays_so_that_numbers_go_on_rising(local, ana):
    note(ana, "a"), note(ana, "b")
    local.now += DAY
    last = local.team.last_event()
    assert (prune(local).messages, local.team.last_event(), ana.tell("ana", "c").number) == (1, last, 3)


def test_the_mail_of_one_who_left_is_pruned_with_its_files(local, ana, bo, tmp_path):
    (tmp_path / "log").write_text("x")
    ana.reply("secret", bo.ask("ana", "password?").id), ana.tell("bo", "log", attach=[tmp_path / "log"])
    bo.leave()
    local.now += 90 * DAY
    note(ana, "newest")
    assert (prune(local, 30 * DAY).messages, inside.folders(local.team)) == (3, [])


def test_prune_sweeps_the_files_of_a_killed_send_and_no_others(local, ana, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BATCH", 2)
    (tmp_path / "log").write_text("x")
    kept = ana.tell("ana", "log", attach=[tmp_path / "log"])
    for _ in range(4):
        inside.leave_copy(local.team, tmp_path / "log")
    list(local.team.prune(0))
    assert len(inside.folders(local.team)) == 5
    prune(local, DAY)
    assert inside.folders(local.team) == [kept.id]


def grows(tmp_path, fill, act):
    def cost(size):
        with contextlib.closing(LocalTeam(tmp_path / str(size))) as local:
            ana, bo = Member("ana", local.team), Member("bo", local.team)
            with local.team.engine:
                for number in range(size):
                    fill(local, ana, bo, number)
            ana.ask("bo", "needle"), act(local, ana)
            return steps(local, lambda: act(local, ana))

    return cost(600) / cost(60)


def test_members_who_have_left_cost_nothing(tmp_path):
    def fill(local, ana, bo, number):
        Member(f"ci-{number}", local.team).leave()

    assert grows(tmp_path, fill, lambda local, ana: (ana.tell("*", "x"), ana.roster(), ana.status())) < 1.1


@pytest.mark.parametrize("only", [{"actionable": True}, {"state": "queued"}, {"state": "dead"}])
def test_a_search_by_state_does_not_grow_with_the_history(tmp_path, only):
    def fill(local, ana, bo, number):
        ana.mark_seen([bo.reply("needle", ana.ask("bo", "needle").id).id])

    assert grows(tmp_path, fill, lambda local, ana: local.team.search("needle", **only)) < 1.5


def test_a_search_by_state_finds_each_state(local, ana, bo, cy):
    cy.remove_peer("ana")
    sent = {state: ana.ask("bo", "needle") for state in ("seen", "answered", "canceled", "queued")}
    sent |= {"held": ana.ask("cy", "needle"), "blocked": ana.ask("bo", "needle", after=[sent["queued"].id])}
    bo.recv(0), bo.reply("x", sent["answered"].id), ana.cancel(sent["canceled"].id)
    note = ana.tell("bo", "needle")
    for state, message in sent.items():
        expected = {message.id, note.id} if state == "queued" else {message.id}
        typed = state.encode().decode()  # as from a command line, it is not the same object as any in the source
        assert {it.id for it in local.team.search("needle", kind=None, state=typed) if it.sender == "ana"} == expected


def test_a_long_history_is_printed_in_bounded_memory(local, tmp_path):
    local.now = time.time()
    ana = Member("ana", local.team)
    with local.team.engine:
        for _ in range(1500):
            ana.tell("ana", "x" * 10_000)
    with open(tmp_path / "out", "w") as out, contextlib.redirect_stdout(out):
        tracemalloc.start()
        status = cli.run(["history", "--since", "1d", "--json"])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (status, len(json.loads((tmp_path / "out").read_text()))) == (0, 1500)
    assert peak < 7_500_000


def test_a_glob_that_is_costly_to_compare_is_refused_before_it_is_compared(local, ana):
    with refused(local, "limit"):
        ana.claim("/x/" + "*a" * 100 + "*" + "{b,c}" * 8 + "*.z")
    assert len(ana.claim("/x/" + "*a" * 20)) == 1
    with refused(local, "limit", f"{'/x/' + '*a' * 21!r} has more than 20 wildcards. Claim a folder."):
        ana.claim("/x/" + "*a" * 21)


def test_the_forms_of_one_claim_are_not_compared_with_each_other_but_with_others_within_a_budget(
    local, ana, bo, monkeypatch
):
    monkeypatch.setattr(limits, "GLOB_STEPS", 20_000)
    assert len(ana.claim("/x/" + "*a" * 10 + "{b,c}" * 8 + "/*.z")) == 256
    with refused(local, "limit", "These globs take too long to compare with the team's claims. Use simpler ones."):
        bo.claim("/x/" + "*a" * 10 + "d/*.z")
    with refused(local, "limit"):
        bo.claim("/y/" + "{b,c}" * 9)


def test_the_limits_on_the_number_of_claims(local, ana, monkeypatch):
    monkeypatch.setattr(limits, "CLAIMS_AT_ONCE", 2)
    monkeypatch.setattr(limits, "CLAIMS", 3)
    with refused(local, "limit", "At most 2 paths can be given at once. Use a folder, or *."):
        ana.claim("{a,b,c}.py")
    ana.claim("{a,b}.py"), ana.claim("b.py", "c.py")
    with refused(local, "limit", "A team may have 3 claims. Release some, or claim folders."):
        ana.claim("d.py")


@pytest.mark.parametrize(
    ("code", "room", "tried"),
    [("disk_full", 2, [16, 2, 4, 1, 2]), ("disk_full", 0, [16, 2, 1, 1]), ("io", 0, [16])],
)
def test_on_a_full_disk_prune_takes_smaller_batches_before_it_gives_up(local, ana, monkeypatch, code, room, tried):
    for _ in range(17):
        note(ana, "x")
    local.now += DAY
    sizes, real = [], pruning._messages

    def step(tx, job, batch):
        if not tx.db.reading or len(batch) > room:
            sizes.append(len(batch))
        if len(batch) > room:
            raise TeamError(code, "no room")
        return real(tx, job, batch)

    monkeypatch.setattr(limits, "BATCH", 16)
    monkeypatch.setattr(pruning, "_messages", step)
    with contextlib.nullcontext() if room else pytest.raises(TeamError, match="no room"):
        prune(local)
    assert (sizes[: 5 if room else None], len(local.team.history())) == (tried, 1 if room else 17)
