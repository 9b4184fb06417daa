"""A machine that returns catches up before it delivers, and machines that are in step agree."""

from types import SimpleNamespace

import pytest

from core.local import DAY, HOUR, MINUTE, deliver, ids, logged, synced, was_rung, woken_with
from teammates import Refused
from teammates.engine import pausing
from teammates.engine.machines import meeting, reaching, streams
from teammates.net.envelopes import Credential, Echo, Envelope
from teammates.net.exchange import Exchange
from teammates.protocol import limits
from teammates.protocol.team_records import Paused, Retired


@pytest.fixture
def bo(wire, ana):
    bo = wire.b.agent("bo")
    wire.flush()
    return bo


def go_on_the_network(wire, id):
    """From now on the machine expects its link to tick. Returns how to put it to sleep."""
    local = wire.machines[id]
    local.set_engines(slept=lambda: 1000)
    with synced(local) as tx:
        streams.switch(tx, True)
    for _ in range(limits.CATCH_UP_SECONDS // 5):
        wire.later(5)
        with local.team.engine as tx:
            streams.tick(tx)

    def sleep(seconds):
        local.now += seconds
        local.set_engines(slept=lambda: 1000 + seconds)

    return sleep


def decisions(local):
    return [it.body for it in local.team.decisions()]


def test_work_that_was_canceled_during_a_partition_never_reaches_the_model(wire, ana, bo):
    wire.part("b")
    task, kept = ana.ask("bo", "x", "task"), ana.ask("bo", "y", "task")
    ana.cancel(task.id)
    wire.reach("b", "a")
    while wire.carry("a", "b", most_bytes=1):
        assert deliver(bo) == []
    assert not was_rung(bo)
    with wire.b.team.engine as tx:
        reaching.caught_up(tx, "a")
    assert (was_rung(bo), ids(deliver(bo)), wire.b.state(task)) == (True, [kept.id], "canceled")
    assert logged(wire.b, "caught_up") == ["a", "c", "a"]


def test_only_the_mail_of_the_machine_that_is_behind_waits(wire, ana, bo):
    cy, di = wire.c.member("cy"), wire.b.member("di")
    wire.part("a", "b")
    wire.reach("b", "a")
    ana.tell("bo", "behind", priority="urgent")
    others = [it.tell("bo", "in step", priority="urgent").id for it in (di, cy)]
    wire.flush()
    assert ids(deliver(bo)) == others


@pytest.mark.parametrize("absence", ["partition", "restart", "silent link", "sleep"])
def test_mail_waits_fifteen_seconds_for_a_machine_that_does_not_answer(wire, ana, bo, absence):
    request = ana.ask("bo", "x")
    wire.flush()
    if absence == "partition":
        wire.part("b")
        wire.reach("b", "a")
    elif absence == "restart":
        wire.attach(wire.b, id="b")
    elif absence == "sleep":
        go_on_the_network(wire, "b")(5)
    else:
        go_on_the_network(wire, "b")
        wire.b.now += 31
    assert (deliver(bo), wire.b.team.until_due()) == ([], 15)
    wire.b.now += 14
    assert deliver(bo) == []
    wire.b.now += 1
    assert ids(deliver(bo)) == [request.id]


@pytest.mark.parametrize("silence", [10, 11])
def test_mail_waits_once_the_link_has_been_silent_for_as_long_as_makes_a_machine_unreachable(wire, ana, bo, silence):
    go_on_the_network(wire, "b")
    request = ana.ask("bo", "x")
    wire.flush()
    wire.b.now += silence
    assert (ids(deliver(bo)), wire.b.status("ana") == "unreachable") == ([request.id] * (silence == 10), silence == 11)


def test_a_stored_backlog_is_over_when_nothing_has_come_for_three_seconds(wire, ana, bo):
    wire.part("b")
    first = ana.ask("bo", "x")
    wire.carry("a", "b")
    wire.b.now += 2
    ana.cancel(first.id)
    second = ana.ask("bo", "y")
    assert deliver(bo) == []
    wire.carry("a", "b")
    wire.b.now += 2
    wire.drop_off()  # a repeat is no news
    assert deliver(bo) == []
    wire.b.now += 1
    assert ids(deliver(bo)) == [second.id]


def test_a_backlog_that_is_still_coming_lengthens_the_wait_and_never_shortens_it(wire, ana, bo):
    wire.part("b")
    wire.reach("b", "a")
    for seconds, left in ((1, 14), (13, 3)):
        wire.b.now += seconds
        ana.ask("bo", "x")
        wire.carry("a", "b")
        assert wire.b.team.until_due() == left


def test_a_wait_ends_when_the_clock_is_set_back(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush()
    wire.attach(wire.b, id="b")
    wire.b.now -= HOUR
    assert ids(deliver(bo)) == [request.id]


@pytest.mark.parametrize("stays_on", [False, True])
def test_nothing_waits_for_a_network_that_has_been_turned_off(wire, ana, bo, stays_on):
    request = ana.ask("bo", "x")
    wire.flush()
    with wire.b.team.engine as tx:
        streams.switch(tx, True)
        streams.switch(tx, stays_on)
        streams.unregister_link(tx)
        assert tx.settings.link is None
    assert (ids(deliver(bo)), wire.b.status("ana")) == ([] if stays_on else [request.id], "unreachable")


@pytest.mark.parametrize("answered", [False, True])
def test_timers_wait_for_the_answers_that_may_be_on_their_way(wire, ana, bo, answered):
    sleep = go_on_the_network(wire, "a")
    request = ana.ask("bo", "x", deadline=HOUR)
    wire.flush()
    bo.reply("in time", request.id)
    sleep(DAY)
    assert wire.a.state(request) == "queued"
    wire.a.now += 14
    assert wire.a.state(request) == "queued"
    if answered:
        wire.carry("b", "a")
    wire.a.now += 1
    assert wire.a.state(request) == ("answered" if answered else "timed_out")


def test_a_cancel_that_is_parked_behind_files_goes_with_its_request(wire, ana, bo, tmp_path):
    (tmp_path / "file").write_text("x")
    task = ana.ask("bo", "x", "task", attach=["file"])
    ana.tell("bo", "between them", attach=["file"])
    assert wire.pick_up("a", 1, most_bytes=1)
    ana.cancel(task.id)
    wire.flush(stream_kinds=[0])
    wire.drop_off(-1 - [it[2] for it in wire.in_flight[::-1]].index(1))
    assert (deliver(bo), wire.b.state(task), bo.inbox()) == ([], "canceled", [])
    wire.flush()
    assert [it.body for it in bo.inbox()] == ["between them"]


def test_the_link_lets_mail_through_once_it_has_all_that_a_fresh_answer_spoke_of(wire, ana, bo):
    stores = {id: local.team.engine.read(streams.settings).store for id, local in wire.machines.items()}
    quiet = SimpleNamespace(stores=False, ready=lambda machine: False)
    wire.attach(wire.b, id="b")
    exchange = Exchange(Credential("b", "b", stores["b"], 1), wire.b.team.engine, quiet)
    exchange.step(0)
    first = ana.ask("bo", "x")
    ana.tell("bo", "y")
    end = next(
        it.written for it in wire.a.team.engine.read(streams.streams) if (it.machine, it.stream_kind) == ("b", 0)
    )
    exchange.received(Credential("a", "a", stores["a"], 1), Envelope(stores["b"], 1, Echo(1, 1, 0), (0, 0), end), 1)
    for expected in ([], [first.id]):
        wire.carry("a", "b", most_bytes=1)
        exchange.step(1)
        assert ids(deliver(bo)) == expected


# Pausing


@pytest.mark.parametrize("last_word", [False, True])
@pytest.mark.parametrize(("earlier", "later"), ["ab", "ba"])
def test_the_later_word_on_pausing_holds_everywhere(wire, earlier, later, last_word):
    wire.part(earlier)
    for paused in (True, False, last_word, not last_word):
        wire.machines[earlier].team.pause(paused)
    wire.later(1)
    wire.machines[later].team.pause(last_word)
    wire.join(*"abc")
    assert [local.team.is_paused() for local in wire.machines.values()] == [last_word] * 3


def test_of_two_words_at_one_moment_that_of_the_higher_machine_holds(wire):
    wire.a.team.pause(False)
    wire.b.team.pause(True)
    wire.flush()
    assert {it.team.engine.read(pausing.current) for it in wire.machines.values()} == {(True, wire.a.now * 100, "b")}


def test_a_machine_whose_clock_is_behind_can_still_resume(wire):
    wire.a.now += 1e12
    wire.a.team.pause()
    wire.flush()
    wire.b.team.pause(False)
    wire.flush()
    assert {it.team.engine.read(pausing.current) for it in wire.machines.values()} == {(False, 2**39 + 1, "b")}


def test_a_pause_is_passed_on_to_machines_out_of_reach_and_to_newcomers(wire):
    wire.part("a", "c")
    with synced(wire.a) as tx:
        pausing.pause(tx, True)
    wire.join("c", wire.add())
    assert [logged(local, "pause") for local in wire.machines.values()] == [[None]] * 4


def test_resuming_elsewhere_wakes_a_worker(wire, ana, bo):
    wire.a.team.pause()
    request = ana.ask("bo", "x")
    wire.flush()
    assert (deliver(bo), wire.a.status("bo")) == ([], "blocked")
    wire.c.team.pause(False)
    wire.flush()
    assert (was_rung(bo), wire.a.status("bo"), logged(wire.b, "resume")) == (True, "idle", [None])
    assert ids(deliver(bo)) == [request.id]


@pytest.mark.parametrize("length", [10, HOUR])
def test_the_whole_of_a_pause_is_left_out_of_an_absence_and_no_more(wire, ana, bo, length):
    ana.ask("bo", "x")
    wire.flush()
    wire.part("b")
    wire.later(MINUTE)
    for paused in (True, True, False, False):
        wire.a.team.pause(paused)
        wire.later(length if paused else 29)
    wire.later(1)
    assert woken_with(ana) == []
    wire.later(1)
    assert len(woken_with(ana)) == 1


def test_a_pause_from_before_counters_changes_nothing(wire):
    wire.post("a", "b", Paused(True))
    assert not wire.b.team.is_paused()


# Decisions


def test_a_replaced_decision_stays_replaced_for_a_newcomer_after_a_prune(wire, ana):
    bo = wire.b.member("bo")
    wire.flush()
    last = None
    for author, reader, text in ((ana, bo, "MySQL"), (bo, ana, "SQLite"), (bo, ana, "Postgres")):
        last = author.tell("*", text, "decision", supersedes=last and last.id)
        wire.flush()
        reader.inbox(mark_read=True)
        wire.later(DAY)
    assert list(wire.b.team.prune(wire.b.now, really=True))[-1].messages == 2
    wire.join("a", "b", wire.add())
    assert [decisions(local) for local in wire.machines.values()] == [["Postgres"]] * 4


def test_word_of_a_replaced_decision_is_passed_on_once(wire, ana, bo):
    old = ana.tell("*", "MySQL", "decision")
    wire.flush()
    wire.part("a")
    for _ in range(2):
        wire.post("c", "b", Retired((old.id,)))
    assert wire.waiting("b", "a") == [("Retired", [[old.id]])]
    assert [decisions(local) for local in wire.machines.values()] == [["MySQL"], [], []]


def test_a_newcomer_is_told_of_every_decision_and_by_each_machine_of_its_own_members(wire, ana, bo):
    for member in (ana, bo):
        member.claim(f"/{member.name}/**")
        member.tell("*", f"by {member.name}", "decision")
    wire.flush()
    with synced(wire.a) as tx:
        meeting.meet(tx, "z", "store", "z")
    assert [name for name, _ in wire.waiting("a", "z")] == ["Presence", "Claimed", "Mail", "Decided"]
    wire.join("a", wire.add())
    assert ([it.holder for it in wire.d.team.claims()], decisions(wire.d)) == (["ana"], ["by ana", "by bo"])
    assert [it.name for it in wire.d.team.roster()] == ["ana"]
    wire.join("b", "d")
    assert (decisions(wire.d), logged(wire.d, "dropped")) == (["by ana", "by bo"], [])


def test_a_newcomer_hears_of_a_machine_that_is_away_until_that_speaks_for_itself(wire, ana, bo):
    bo.claim("/kept/**", "/released/**")
    wire.flush()
    wire.part("b")
    bo.release("/released/**")
    wire.join("a", wire.add())
    di = wire.d.member("di")
    assert (wire.d.status("bo"), len(wire.d.team.claims())) == ("unreachable", 2)
    with pytest.raises(Refused, match="bo is a member on b"):
        wire.d.member("bo")
    request = di.ask("bo", "x")
    wire.join("b", "d")
    assert (ids(deliver(bo)), [it.glob for it in wire.d.team.claims()]) == ([request.id], ["/kept/**"])


def test_hearsay_brings_back_no_machine_that_was_removed_here(wire, ana, bo):
    wire.part("b")
    wire.remove("b", "c")
    wire.join("a", wire.add())
    wire.join("c", "d")
    assert [it.id for it in wire.c.team.engine.read(lambda tx: tx.machines())] == ["a", "d"]


# Starting a link


def test_a_link_is_started_at_most_every_five_seconds_unless_that_is_allowed(wire, monkeypatch):
    started = []
    monkeypatch.setattr("teammates.engine.background.start_link", lambda root: started.append(wire.a.now - then))
    then = wire.a.now
    wire.a.set_engines(starts_link=True)
    for seconds in (0, 5, 1, 1):
        wire.a.now += seconds
        with wire.a.team.engine as tx:
            streams.switch(tx, True)
    with wire.a.team.engine as tx:
        streams.allow_start(tx)
    assert started == [0, 6, 7]
