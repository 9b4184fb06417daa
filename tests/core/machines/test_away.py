"""A machine that cannot be reached: who is told and when, what moves on, and what ends."""

import pytest

from core.local import DAY, HOUR, MINUTE, Wire, deliver, ids, logged, unread, woken_with
from teammates.engine.machines import meeting, reaching, removing, streams
from teammates.engine.queries import stuck_mail
from teammates.engine.queries.stuck_mail import StuckMail


@pytest.fixture
def wire(tmp_path):
    with Wire.of(tmp_path, 2) as wire:
        yield wire


@pytest.fixture
def bo(wire):
    bo = wire.b.agent("bo", labels=["qa"])
    wire.flush()
    return bo


def unreachable(request, then="Wait, or cancel it"):
    return f"bo cannot be reached, and the question {request.id} is still open. {then}."


def ended(request, how):
    return f"The question {request.id} from ana to bo ended as {how}."


def found(local):
    return local.team.engine.read(stuck_mail.find)


def test_the_asker_is_woken_once_after_two_minutes_without_the_workers_machine(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.later(0)
    wire.later(HOUR)
    wire.part("b")
    wire.later(2 * MINUTE - 1)
    assert (unread(ana), wire.a.status("bo")) == ([], "unreachable")
    wire.later(1)
    update = ana.recv(0).message
    assert (update.body, update.kind, update.priority) == (unreachable(request), "update", "urgent")
    wire.later(HOUR)
    assert (unread(ana), unread(wire.a.human()), wire.a.state(request)) == ([], [], "queued")
    assert logged(wire.a, "machine") == ["met b", "b is reachable", "b is unreachable"]


def test_a_request_to_a_machine_that_is_away_counts_from_its_sending(wire, ana, bo):
    wire.part("b")
    wire.later(HOUR)
    request = ana.ask("bo", "x")
    wire.later(2 * MINUTE - 1)
    assert unread(ana) == []
    wire.later(1)
    assert woken_with(ana) == [unreachable(request)]


def test_each_absence_is_told_but_not_a_short_one(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush()
    told = []
    for seconds in (2 * MINUTE, 2 * MINUTE - 1, 2 * MINUTE):
        wire.part("b")
        wire.later(seconds)
        told.append(woken_with(ana))
        wire.join("a", "b")
        wire.later(MINUTE)
    assert told == [[unreachable(request)], [], [unreachable(request)]]


def test_a_request_times_out_after_a_day_and_its_worker_hears_so_on_returning(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush()
    wire.part("b")
    wire.later(2 * MINUTE)
    woken_with(ana)
    wire.later(DAY - 2 * MINUTE - 1)
    assert wire.a.state(request) == "queued"
    wire.later(1)
    assert woken_with(ana) == [ended(request, "timed_out: its worker was unreachable for 24 hours")]
    wire.join("a", "b")
    assert (wire.a.state(request), wire.b.state(request), deliver(bo)) == ("timed_out", "timed_out", [])


def test_a_machine_that_is_there_keeps_the_time_of_what_it_has(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush()
    wire.later(3 * DAY)
    assert (wire.a.state(request), unread(ana)) == ("queued", [])


def test_a_request_that_a_reachable_machine_never_takes_in_times_out_after_a_day(wire, ana, bo):
    wire.part("b")
    request = ana.ask("bo", "x")
    wire.later(MINUTE)
    wire.reach("a", "b")
    wire.later(DAY - 1)
    assert wire.a.state(request) == "sent"
    wire.later(1)
    assert woken_with(ana) == [ended(request, "timed_out: nobody was there to take it for 24 hours")]


def test_work_for_anyone_moves_on_after_ten_minutes_and_its_first_worker_is_stopped(wire, ana, bo):
    request = ana.ask("@qa", "x", any=True)
    wire.flush()
    assert ids(deliver(bo)) == [request.id]
    cy = wire.a.agent("cy", labels=["qa"])
    wire.flush()
    wire.part("b")
    wire.later(2 * MINUTE)
    assert unread(ana) == [unreachable(request, "It moves on after 10 minutes, if another member can take it")]
    wire.later(8 * MINUTE - 1)
    assert deliver(cy) == []
    wire.later(1)
    assert (ids(deliver(cy)), woken_with(ana)) == ([request.id], [])
    assert wire.a.team.show(request.id).receipts["cy"].attempt == 1
    wire.join("a", "b")
    why = "timed_out: its worker was unreachable for 10 minutes"
    assert [it.message.body for it in deliver(bo)] == [f"{ended(request, why)} Stop working on it."]


def test_work_for_anyone_stays_until_someone_else_can_take_it(wire, ana, bo):
    request = ana.ask("@qa", "x", any=True)
    wire.flush()
    wire.part("b")
    wire.later(HOUR)
    assert wire.a.state(request, "bo") == "queued"
    cy = wire.a.agent("cy", labels=["qa"])
    wire.later(2 * MINUTE - 1)
    assert deliver(cy) == []
    wire.later(1)
    assert ids(deliver(cy)) == [request.id]


def test_work_for_anyone_times_out_after_a_day_if_there_is_nobody_else(wire, ana, bo):
    request = ana.ask("@qa", "x", any=True)
    wire.flush()
    wire.part("b")
    wire.later(DAY - 1)
    assert wire.a.state(request) == "queued"
    wire.later(1)
    assert woken_with(ana) == [ended(request, "timed_out: its worker was unreachable for 24 hours")]


def test_work_for_anyone_goes_to_a_member_as_soon_as_its_machine_is_back(wire, ana, bo):
    wire.part("b")
    request = ana.ask("@qa", "x", any=True)
    assert wire.waiting("a", "b") == []
    wire.join("a", "b")
    assert ids(deliver(bo)) == [request.id]


def test_claims_lapse_after_half_an_hour_and_stand_again_on_return(wire, ana, bo):
    bo.run_started(by_human=True)
    bo.claim("/src/**")
    wire.flush()
    wire.part("b")
    wire.later(30 * MINUTE - 1)
    assert ([it.glob for it in wire.a.team.claims()], ana.check_edit("/src/x")[0]) == (["/src/**"], "warn")
    wire.later(1)
    assert (wire.a.team.claims(), ana.check_edit("/src/x")) == ([], ("free", ""))
    wire.join("a", "b")
    assert [it.glob for it in wire.a.team.claims()] == ["/src/**"]


def test_a_note_waits_for_an_absent_machine_for_ever(wire, ana, bo):
    wire.part("b")
    note = ana.tell("bo", "x")
    wire.later(90 * DAY)
    assert (wire.a.state(note), unread(ana)) == ("sent", [])
    wire.join("a", "b")
    assert unread(bo) == ["x"]


def test_a_note_that_left_and_was_never_taken_in_is_a_dead_letter_after_a_day(wire, ana, bo):
    note = ana.tell("bo", "x")
    wire.carry("a", "b")
    wire.later(DAY - 1, stream_kinds=())
    assert wire.a.state(note) == "sent"
    wire.later(1, stream_kinds=())
    assert wire.a.state(note) == "sent"  # its receipt may be about to come
    wire.later(120, stream_kinds=())
    why = "its recipient's machine did not take it in"
    assert unread(wire.a.human()) == [f"The note {note.id} is a dead letter: {why}."]


def test_a_note_that_is_still_on_its_way_is_no_dead_letter(wire, ana, bo):
    note = ana.tell("bo", "x")
    wire.later(2 * DAY, stream_kinds=())
    assert wire.a.state(note) == "sent"


def test_the_workers_machine_keeps_the_deadline_without_the_askers(wire, ana, bo):
    request = ana.ask("bo", "x", deadline=100)
    wire.flush()
    wire.part("a")
    wire.b.now += 99
    assert wire.b.state(request) == "queued"
    wire.b.now += 1
    assert (deliver(bo), wire.b.state(request)) == ([], "timed_out")
    wire.join("a", "b")
    assert woken_with(ana) == [ended(request, "timed_out: its deadline passed")]


def test_a_deadline_on_the_workers_machine_ends_work_for_anyone_for_good(wire, ana, bo):
    request = ana.ask("@qa", "x", any=True, deadline=100)
    cy = wire.a.agent("cy", labels=["qa"])
    wire.flush()
    wire.b.now += 100
    wire.flush()
    assert (wire.a.state(request), deliver(cy)) == ("timed_out", [])


def test_the_askers_machine_keeps_the_deadline_without_the_workers(wire, ana, bo):
    wire.part("b")
    request = ana.ask("bo", "x", deadline=100)
    wire.later(99)
    assert unread(ana) == []
    wire.later(1)
    assert woken_with(ana) == [ended(request, "timed_out: its deadline passed")]


def test_an_asker_on_another_machine_hears_of_a_blocked_worker_after_two_minutes(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush()
    deliver(bo)
    bo.blocked("may I?")
    wire.later(2 * MINUTE - 1)
    assert (unread(wire.b.human()), unread(wire.a.human()), unread(ana)) == (['bo is blocked: "may I?".'], [], [])
    wire.later(1)
    assert woken_with(ana) == [
        f'bo is blocked ("may I?"), and the question {request.id} is still open. Wait, or cancel it.'
    ]


def test_removing_a_machine_fails_what_waits_on_it_and_frees_its_names_and_claims(wire, ana, bo):
    request, note = ana.ask("bo", "x"), ana.tell("bo", "y")
    bo.claim("/src/**")
    wire.flush()
    ana.claim("/docs/**")
    wire.remove("b", "a")
    assert woken_with(ana) == [ended(request, "failed: the machine b was removed")]
    assert (wire.a.state(note), [it.holder for it in wire.a.team.claims()]) == ("failed", ["ana"])
    assert [it.name for it in wire.a.team.roster()] == ["ana"]
    assert wire.a.team.engine.read(streams.streams) == wire.a.team.engine.read(lambda tx: tx.machines()) == []
    assert logged(wire.a, "machine")[-2:] == ["b is unreachable", "the machine b was removed"]
    assert wire.a.member("bo").status().me.local


def test_removing_the_askers_machine_stops_the_worker(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush()
    deliver(bo)
    wire.remove("a", "b")
    look = bo.take_mail(injects_while_running=True)
    assert (look.stop, wire.b.state(request)) == (True, "canceled")
    assert f"{ended(request, 'canceled: the machine a was removed')} Stop working on it." in [
        it.body for it in bo.inbox(all=True)
    ]


def test_a_machine_with_a_new_store_starts_over(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush()
    with wire.a.team.engine as tx:
        meeting.meet(tx, "b", "another store", "laptop")
    assert woken_with(ana) == [ended(request, "failed: the machine b started a new team")]
    assert [(it.name, it.store) for it in wire.a.team.engine.read(lambda tx: tx.machines())] == [
        ("laptop", "another store")
    ]


def test_a_machine_that_is_met_again_only_changes_its_name(wire, ana, bo):
    store = wire.b.team.engine.read(streams.settings).store
    wire.flush()
    with wire.a.team.engine as tx:
        meeting.meet(tx, "b", store, "laptop")
        for unknown in (removing.remove, reaching.caught_up):
            unknown(tx, "z")
        reaching.set_reachable(tx, "z", True)
    assert (wire.a.team.profile("bo").machine, wire.waiting("a", "b")) == ("laptop", [])


def test_only_a_live_links_word_says_that_a_machine_is_in_reach(wire):
    assert wire.a.team.engine.read(reaching.out_of_reach) == ["b"]
    bell = wire.a.team.new_bell()
    with wire.a.team.engine as tx:
        streams.register_link(tx, "a", bell.name)
        assert reaching.out_of_reach(tx) == ["b"]
        reaching.set_reachable(tx, "b", True)
        assert reaching.out_of_reach(tx) == []


# What the doctor is told


def test_mail_that_waits_for_the_network_to_be_turned_on_is_a_hint(wire, ana, bo):
    assert found(wire.a) == []
    for what in ("1 message", "2 messages"):
        ana.tell("bo", "x")
        assert found(wire.a) == [StuckMail(f"the network is off, and holds up {what} for b", "{team} net start", False)]


@pytest.mark.parametrize("state", ["left", "not left", "away"])
def test_mail_that_left_half_a_minute_ago_and_reached_nobody_is_a_fault(wire, ana, bo, state):
    with wire.a.team.engine as tx:
        streams.switch(tx, True)
    note = ana.tell("bo", "x")
    if state != "not left":
        wire.carry("a", "b")
    if state == "away":
        wire.part("b")
    for _ in range(3):
        wire.a.now += 10
        with wire.a.team.engine as tx:
            streams.tick(tx)
    assert found(wire.a) == []
    wire.a.now += 1
    text = f"1 message for b left 31s ago, but reached no member there; the first is {note.id}"
    fix = "run `team doctor` on b; if the name has moved, cancel and resend"
    assert found(wire.a) == [StuckMail(text, fix, True)] * (state == "left")


def test_an_idle_agent_that_does_not_take_its_mail_is_a_fault_on_its_own_machine(wire, ana, bo):
    wire.later(MINUTE)
    request = ana.ask("bo", "x")
    wire.flush()
    wire.later(30)
    assert found(wire.b) == []
    wire.later(1)
    text = f"bo is idle, yet has not taken {request.id} for 31s"
    assert found(wire.b) == [StuckMail(text, "look at the terminal of bo, or start it again", True)]
    assert found(wire.a) == []
    bo.run_started(by_human=True)
    wire.later(MINUTE)
    assert found(wire.b) == []
    bo.run_ended()
    wire.later(30)
    assert found(wire.b) == []


def test_a_warning_that_was_not_read_goes_when_the_machine_is_back(wire, ana, bo):
    ana.ask("bo", "x")
    wire.flush()
    wire.part("b")
    wire.later(2 * MINUTE)
    wire.join("a", "b")
    assert woken_with(ana) == []


def test_a_script_may_leave_its_mail_for_twenty_minutes(wire, ana):
    assert wire.a.member("cy").recv(0) is None
    request = ana.ask("cy", "x")
    wire.later(20 * MINUTE)
    assert found(wire.a) == []
    wire.later(1)
    assert [it[0] for it in found(wire.a)] == [f"cy is idle, yet has not taken {request.id} for 20m 1s"]


def test_a_machine_that_comes_and_goes_with_no_worker_keeps_no_queue_waiting(wire, ana):
    wire.b.member("cy", labels=["qa"]), wire.flush()
    request = ana.ask("@qa", "x", any=True)
    wire.later(DAY - MINUTE), wire.part("b"), wire.later(MINUTE)
    assert wire.a.state(request) == "timed_out"


def test_the_deadline_of_a_request_that_its_worker_never_began_is_kept_there(wire, ana, bo):
    request = ana.ask("bo", "x", deadline=60)
    wire.flush()
    wire.b.now += 60
    wire.b.team.roster(), wire.flush()
    assert wire.a.state(request) == "timed_out"
