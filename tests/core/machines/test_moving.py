"""A name that moves to another machine: its mail follows, and it hears how its requests end."""

import pytest

from core.local import DAY, MINUTE, deliver, ids, logged, unread, was_rung, woken_with
from teammates import Refused
from teammates.engine.machines import meeting, reaching
from teammates.engine.members import roster
from teammates.protocol import limits
from teammates.protocol.states import TOLD_ALREADY
from teammates.protocol.team_records import presence_of


@pytest.fixture
def asked(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush()
    assert bo.recv(0).message.id == request.id
    wire.flush()
    return request


def homes(wire, name):
    """Where each machine thinks that a name is."""
    profiles = {id: local.team.profile(name) for id, local in wire.machines.items()}
    return "".join(id if it.local else it.machine for id, it in profiles.items())


def resolved(request):
    return f'The question {request.id} from ana to bo ended as resolved: bo said "cannot".'


@pytest.mark.parametrize("new_home", "bc")
@pytest.mark.parametrize("order", ["die move end", "die end move", "end die move", "move end die", "move end"])
def test_an_asker_that_moves_is_told_once_of_an_ending_with_no_reply(wire, bo, asked, order, new_home):
    for step in order.split():
        if step == "die":
            wire.part("a")
        elif step == "move":
            moved = wire.move("ana", new_home)
        else:
            bo.resolve(asked.id, "cannot")
    wire.flush()
    assert woken_with(moved) == [resolved(asked)]
    assert moved.wait(asked.id, 0).body == resolved(asked)
    wire.later(2 * DAY)
    assert woken_with(moved) == []


def test_an_askers_machine_that_returns_does_not_tell_it_again(wire, bo, asked):
    wire.part("a")
    moved = wire.move("ana", "c")
    bo.resolve(asked.id, "cannot")
    wire.flush()
    assert woken_with(moved) == [resolved(asked)]
    wire.join(*"abc")
    assert (woken_with(moved), wire.a.state(asked), homes(wire, "ana")) == ([], "resolved", "ccc")


@pytest.mark.parametrize("absence", [0, 2 * DAY])
def test_an_ending_waits_for_an_asker_whose_machine_is_away_to_turn_up_elsewhere(wire, bo, asked, absence):
    wire.part("a")
    bo.resolve(asked.id, "cannot")
    wire.later(absence)
    assert [it.kind for it in wire.b.team.thread(asked.id)] == ["question"]
    assert woken_with(wire.move("ana", "c")) == [resolved(asked)]


def test_a_moved_asker_waits_for_the_answer_at_its_new_machine(wire, bo, asked):
    wire.part("a")
    moved = wire.move("ana", "c")
    with pytest.raises(TimeoutError):
        moved.wait(asked.id, 0)
    answer = bo.reply("y")
    wire.flush()
    assert (moved.wait(asked.id, 0).id, woken_with(moved)) == (answer.id, [])
    with pytest.raises(Refused, match="has already ended"):
        moved.cancel(asked.id)


@pytest.mark.parametrize("old_machine", ["dead", "alive"])
@pytest.mark.parametrize("new_home", "bc")
def test_a_moved_asker_cancels_at_its_new_machine(wire, bo, asked, new_home, old_machine):
    if old_machine == "dead":
        wire.part("a")
    moved = wire.move("ana", new_home)
    moved.cancel(asked.id)
    wire.flush()
    stop = f"The question {asked.id} from ana to bo ended as canceled: ana canceled it. Stop working on it."
    assert (woken_with(bo), woken_with(moved)) == ([stop], [])
    assert moved.wait(asked.id, 0).body.endswith("ended as canceled: ana canceled it.")
    wire.join(*"abc")
    assert (wire.a.state(asked), wire.b.state(asked), woken_with(moved)) == ("canceled", "canceled", [])


@pytest.mark.parametrize("ends", ["before", "after"])
def test_the_workers_machine_adopts_a_moved_askers_request_when_its_machine_is_removed(wire, bo, asked, ends):
    wire.part("a")
    moved = wire.move("ana", "c")
    if ends == "before":
        bo.resolve(asked.id, "cannot")
    wire.remove("a", "b", "c")
    if ends == "after":
        assert (wire.b.state(asked), unread(bo), unread(moved)) == ("seen", ["x"], [])
        bo.resolve(asked.id, "cannot")
    wire.flush()
    assert (woken_with(moved), wire.b.state(asked)) == ([resolved(asked)], "resolved")


def test_an_adopted_request_still_times_out(wire, bo, asked):
    wire.part("a")
    moved = wire.move("ana", "c")
    wire.remove("a", "b")
    bo.close()
    wire.later(20 * MINUTE)
    why = "timed_out: nobody worked on it for 20 minutes"
    assert woken_with(moved) == [f"The question {asked.id} from ana to bo ended as {why}."]


def test_adopted_work_for_anyone_goes_to_another_when_its_worker_leaves(wire, ana):
    bo = wire.b.agent("bo", labels=["qa"])
    wire.flush()
    request = ana.ask("@qa", "x", any=True)
    wire.flush()
    wire.part("a")
    wire.move("ana", "c")
    wire.remove("a", "b", "c")
    cy = wire.b.agent("cy", labels=["qa"])
    bo.leave()
    assert ids(deliver(cy)) == [request.id]


def test_an_unread_answer_follows_its_asker_from_the_workers_machine(wire, bo, asked):
    answer = bo.reply("y")
    wire.flush()
    wire.part("a")
    moved = wire.move("ana", "c")
    assert (moved.recv(0).message.id, moved.recv(0)) == (answer.id, None)


@pytest.mark.parametrize("order", ["die move", "move die"])
def test_an_unread_answer_whose_machine_died_is_quoted_to_its_moved_asker(wire, ana, bo, asked, order):
    bo.reply("y")
    note = bo.tell("ana", "a note")
    wire.flush()
    wire.part("b", *("ac" if order == "die move" else "c"))
    moved = wire.c.member("ana", join=False)
    moved.join(takeover=True)
    wire.carry("c", "a")
    wire.part("b")
    wire.flush()
    assert {(it.sender, it.kind, it.re, it.body) for it in moved.inbox()} == {
        ("guard", "notice", asked.id, "Before you moved, this answer came from bo:\n\ny"),
        ("guard", "update", note.id, "Before you moved, this note came from bo:\n\na note"),
    }
    wire.later(2 * DAY)
    assert (len(moved.inbox()), len(woken_with(moved))) == (2, 1)


@pytest.mark.parametrize("then", ["returns", "is removed", "stays away"])
def test_a_moved_asker_is_not_told_of_an_ending_just_because_its_worker_has_moved_too(wire, asked, then):
    wire.part("a")
    ana, bo = wire.move("ana", "c"), wire.move("bo", "c")
    assert woken_with(ana) == []
    if then == "returns":
        wire.join("a", "b", "c")
        bo.recv(0), bo.reply("y"), wire.flush()
    else:
        wire.remove("a", "b", "c") if then == "is removed" else wire.later(DAY)
        wire.flush()
    (told,) = woken_with(ana)
    assert told == "y" if then == "returns" else "ended as superseded" in told


def test_an_unread_answer_is_quoted_after_a_day_if_its_machine_never_hears_of_the_move(wire, ana, bo, asked):
    bo.reply("y")
    wire.flush()
    wire.part("b", "c")
    moved = wire.move("ana", "c")
    wire.later(DAY - 1)
    assert unread(moved) == []
    wire.later(1)
    assert woken_with(moved) == ["Before you moved, this answer came from bo:\n\ny"]


def test_a_request_that_arrives_after_its_asker_has_moved_is_copied_to_it(wire, ana, bo):
    wire.part("a")
    request = ana.ask("bo", "x", deadline=100)
    moved = wire.move("ana", "c")
    wire.c.now += 1000
    wire.carry("a", "b")
    wire.flush()
    assert (moved.show(request.id).body, moved.show(request.id).deadline_at) == ("x", wire.c.now + 100)


def test_a_request_is_taken_by_the_machine_that_had_only_its_askers_copy(wire, ana, bo, tmp_path):
    (tmp_path / "plan").write_text("the plan")
    request = ana.ask("bo", "x", attach=["plan"])
    wire.flush()
    moved = wire.move("ana", "c")
    assert moved.show(request.id).attachments == ()
    worker = wire.move("bo", "c")
    with open(worker.recv(0).message.attachments[0].path) as file:
        assert file.read() == "the plan"
    worker.reply("y")
    wire.flush()
    assert (woken_with(moved), wire.a.state(request)) == (["y"], "answered")


@pytest.mark.parametrize(("old", "new"), ["ab", "ba", "bc"])
def test_open_mail_follows_a_name_in_its_order_at_no_attempt(wire, ana, old, new):
    wire.machines[old].member("bo")
    wire.flush()
    sent = [ana.tell("bo", "1"), ana.ask("bo", "2", "task"), ana.tell("bo", "3"), ana.ask("bo", "4")]
    wire.flush()
    moved = wire.move("bo", new)
    assert (unread(moved), unread(ana), homes(wire, "bo")) == (["1", "2", "3", "4"], [], new * 3)
    assert [(it.state, it.attempt) for one in sent for it in ana.show(one.id).receipts.values()] == [("queued", 1)] * 4


def test_a_request_that_waits_for_another_goes_on_waiting_when_its_worker_moves(wire, ana, bo):
    first = ana.ask("bo", "1")
    second = ana.ask("bo", "2", after=[first.id])
    assert (unread(wire.move("bo", "c")), wire.a.state(second)) == (["1"], "blocked")


def test_the_old_holder_of_a_name_is_woken_and_its_claims_are_released(wire):
    old = wire.b.agent("bo")
    old.claim("/src/**")
    wire.flush()
    was_rung(old)
    wire.move("bo", "c")
    assert (was_rung(old), [local.team.claims() for local in wire.machines.values()]) == (True, [[]] * 3)
    assert logged(wire.b, "takeover") == ["by another machine"]
    assert logged(wire.b, "release") == ["/src/**: its holder moved to another machine"]


def test_other_machines_log_a_member_joining_and_leaving_once(wire, ana, bo):
    bo.join(about="builds")
    bo.leave()
    wire.flush()
    assert [it.event for it in wire.c.team.events() if it.member == "bo"] == ["join", "leave"]


def test_mail_from_a_member_that_has_left_is_good_on_a_machine_that_meets_its_own_later(wire, ana, bo):
    ana.tell("bo", "MySQL", "decision")
    ana.leave()
    wire.join("a", "b", wire.add())
    assert ([it.body for it in wire.d.team.decisions()], [it.name for it in wire.d.team.roster()]) == (
        ["MySQL"],
        ["bo"],
    )


def test_two_machines_that_took_one_name_apart_agree_and_keep_the_losers_mail(wire, bo):
    wire.part("a")
    for id in "ac":
        wire.machines[id].member("cy").tell("bo", f"from {id}")
    wire.join(*"abc")
    assert (len(set(homes(wire, "cy"))), sorted(unread(bo))) == (1, ["from a", "from c"])


@pytest.mark.parametrize(("absence", "home"), [(10 * MINUTE - 1, "c"), (10 * MINUTE, "b")])
def test_a_machine_that_never_heard_it_had_lost_a_name_gets_it_back_from_an_absent_winner(wire, ana, bo, absence, home):
    wire.part("b")
    wire.move("bo", "c")
    wire.part("c")
    ana.tell("bo", "x")
    wire.later(absence)
    wire.join("a", "b")
    assert (homes(wire, "bo")[:2], unread(bo)) == (home + "b", ["x"] * (home == "b"))


def test_a_machine_that_never_heard_it_had_lost_a_name_gets_it_back_from_a_winner_that_left(wire, ana, bo):
    wire.part("b")
    wire.move("bo", "c").leave()
    wire.flush()
    wire.join("a", "b")
    assert wire.a.team.profile("bo").machine == "b"


def test_the_name_of_a_removed_machine_is_taken_even_where_that_is_still_remembered(wire, ana, bo):
    for id in "cb":
        wire.move("bo", id)
    wire.part("b")
    wire.remove("b", "a")
    wire.a.member("bo")
    wire.flush()
    assert wire.c.team.profile("bo").machine == "a"


def test_people_with_one_login_are_numbered_and_an_agent_keeps_its_name(wire):
    wire.part("a")
    wire.a.member("user")
    wire.b.human(), wire.c.human()
    wire.join(*"abc")
    rosters = [sorted((it.name, bool(it.human)) for it in local.team.roster()) for local in wire.machines.values()]
    assert rosters == [[("user", False), ("user-2", True), ("user-3", True)]] * 3


def test_another_machine_cannot_fill_the_roster_past_its_limit(wire, ana, bo, monkeypatch):
    wire.c.member("cy")
    monkeypatch.setattr(limits, "MEMBERS", 2)
    wire.carry("c", "a")
    assert [it.name for it in wire.a.team.roster()] == ["ana", "bo"]
    assert set(logged(wire.a, "dropped")) == {"a record from c: A team may have 2 members."}


def test_a_person_never_moves_to_a_machine_that_is_no_copy_of_theirs(wire):
    wire.a.human()
    wire.flush()
    card = wire.a.team.engine.read(lambda tx: presence_of(roster.human(tx)))._replace(epoch=9)
    for target in "ab":
        wire.post("c", target, card)
    assert homes(wire, "user") == "aaa"


def test_a_request_that_was_offered_twice_is_adopted_once(wire, ana, bo, asked):
    for id in "cb":
        bo = wire.move("bo", id)
    wire.part("a")
    moved = wire.move("ana", "c")
    wire.remove("a", "b", "c")
    bo.resolve(asked.id, "cannot")
    wire.flush()
    assert (woken_with(moved), wire.b.state(asked)) == ([resolved(asked)], "resolved")
    assert len(wire.b.team.engine.read(lambda tx: tx.offers(tx.message(asked.id)))) == 1


def test_an_unread_answer_follows_its_asker_although_its_machine_has_started_anew(wire, bo, asked):
    bo.reply("y"), wire.flush(), wire.part("b")
    with wire.a.team.engine as tx:
        meeting.meet(tx, "b", "another store", "b")
        reaching.set_reachable(tx, "b", True)
    assert woken_with(wire.move("ana", "c")) == ["Before you moved, this answer came from bo:\n\ny"]


def test_an_answer_that_went_to_where_its_asker_was_is_passed_on_if_its_machine_dies(wire, bo, asked):
    wire.part("b", "c")
    moved = wire.move("ana", "c")
    bo.reply("y"), wire.flush()
    assert woken_with(moved) == []
    wire.part("b"), wire.flush()
    assert woken_with(moved) == ["Before you moved, this answer came from bo:\n\ny"]


def test_an_adopted_request_follows_its_worker(wire, bo, asked):
    wire.part("a")
    wire.move("ana", "c")
    wire.remove("a", "b")
    assert wire.move("bo", "c").recv(0).message.id == asked.id


def test_a_request_ends_although_its_machine_was_away_and_never_hears_where_its_worker_went(wire, ana, asked):
    wire.part("a")
    wire.move("bo", "c")
    wire.b.now += DAY
    wire.b.team.roster()
    wire.join("a", "b")
    assert wire.a.state(asked) == "superseded"


def test_a_quoted_note_rides_along_on_a_machine_that_has_the_note_for_another(wire, ana, bo):
    wire.c.member("cy"), wire.flush()
    bo.tell("ana,cy", "x"), wire.flush(), wire.part("b")
    moved = wire.move("ana", "c")
    assert moved.recv(0, notes=True).message.body == "Before you moved, this note came from bo:\n\nx"


def test_a_machine_that_cannot_hear_a_takers_new_home_does_not_count_on_it_for_ever(wire, ana):
    cy = wire.b.agent("cy", labels=["qa"])
    cy.run_started(by_human=True)
    wire.flush()
    request = ana.ask("@qa", "x", any=True)
    wire.part("a", "c")
    wire.move("cy", "c")
    assert wire.a.status("cy") == "offline"
    wire.later(DAY + MINUTE)
    assert wire.a.state(request) == "timed_out"


def test_an_answer_that_crosses_a_moved_askers_cancel_wakes_nobody(wire, bo, asked):
    moved = wire.move("ana", "c")
    wire.part("c")
    moved.cancel(asked.id)
    bo.reply("too late", asked.id)
    wire.join("a", "b", "c")
    assert woken_with(moved) == []
    assert unread(moved) == ["too late"]


def test_an_asker_can_wait_for_a_request_that_ended_before_it_moved(wire, bo, asked):
    bo.reply("done", asked.id)
    wire.flush()
    moved = wire.move("ana", "c")
    assert moved.wait(asked.id, 0).body == "done"
    assert moved.recv(0) is None
    with pytest.raises(Refused, match="no message"):
        wire.c.member("cy").wait(asked.id, 0)


@pytest.mark.parametrize("new_home", "bc")
def test_the_requests_of_an_asker_who_moves_and_then_leaves_are_canceled(wire, bo, asked, new_home):
    wire.move("ana", new_home).leave()
    wire.flush()
    assert (wire.a.state(asked), wire.b.state(asked)) == ("canceled", "canceled")
    assert ["ana left the team" in text for text in woken_with(bo)] == [True]


def test_a_moved_asker_who_leaves_and_returns_unseen_is_told_that_its_request_was_canceled(wire, asked):
    moved = wire.move("ana", "c")
    wire.part("c")
    moved.leave(), moved.join()
    wire.join("a", "b", "c")
    assert moved.wait(asked.id, 0).body.endswith("ended as canceled: ana left the team.")


@pytest.mark.parametrize("held_as", ["a member", "a peer who has yet to join"])
@pytest.mark.parametrize("asks", ["before", "after"])
def test_a_request_fails_at_once_if_its_worker_went_unseen_to_a_machine_that_is_removed(wire, ana, bo, held_as, asks):
    if held_as == "a member":
        wire.b.member("cy")
    else:
        bo.attach("cy")
    wire.flush()
    wire.part("a", "c")
    wire.move("cy", "c")
    if asks == "before":
        request = ana.ask("cy", "x")
        wire.flush()
    wire.part("c")
    wire.remove("c", "b")
    if asks == "after":
        request = ana.ask("cy", "x")
    wire.flush()
    assert wire.a.state(request) == "failed"


def test_mail_follows_a_name_that_is_reserved_here_after_its_holder_has_left_elsewhere(wire, ana, bo):
    bo.leave()
    wire.pick_up("b")
    wire.b.member("bo")
    ana.tell("bo", "x")
    wire.drop_off()
    ana.attach("bo")
    wire.flush()
    assert unread(wire.a.member("bo")) == ["x"]


def test_a_request_that_both_its_machine_and_one_that_has_adopted_it_send_after_its_worker_runs_once(wire, bo, asked):
    wire.part("a", "b")
    wire.move("ana", "b")
    wire.remove("a", "b")
    moved = wire.move("bo", "c")
    assert (moved.recv(0).message.id, logged(wire.c, "dropped")) == (asked.id, [])
    moved.reply("y")
    wire.flush()
    assert (moved.recv(0), wire.b.state(asked)) == (None, "answered")


def test_a_request_that_is_adopted_follows_its_worker_to_a_machine_that_has_it_and_still_reaches_its_origin(wire):
    ana, _, cy = wire.a.member("ana"), wire.b.member("bo"), wire.c.member("cy")
    wire.flush()
    asked = ana.ask("bo,cy", "x")
    wire.flush()
    wire.move("ana", "c")
    wire.remove("a", "b")
    moved = wire.move("bo", "c")
    assert (moved.recv(0).message.id, cy.recv(0).message.id, logged(wire.c, "dropped")) == (asked.id, asked.id, [])


def test_an_ending_that_has_been_told_in_an_absent_machines_place_can_be_pruned(wire, bo, asked):
    wire.part("a")
    ana = wire.move("ana", "c")
    bo.resolve(asked.id, "cannot"), wire.flush()
    assert woken_with(ana) == [resolved(asked)]
    wire.later(DAY), wire.later(DAY)
    bo.tell("bo", "The newest message always stays")
    list(wire.b.team.prune(wire.b.now - 1, really=True))
    assert [it.kind for it in wire.b.team.history()] == ["note"]


def test_a_machine_that_an_answer_has_passed_through_forgets_it_once_it_is_read(wire, bo, asked):
    wire.move("ana", "c")
    answer = bo.reply("y")
    wire.flush()
    assert woken_with(wire.move("ana", "a")) == ["y"]
    wire.flush()
    assert wire.c.team.show(answer.id).receipts["ana"].reason == TOLD_ALREADY
