"""The mail that a restored or cloned machine sends again, or had not read."""

import pytest

from core.local import LocalTeam, Wire, logged, unread, woken_with
from core.machines.by_hand import hear, take_over, written
from teammates.protocol.records import CallOff, Mail, Progress, Target

TWICE = "its recipient has it from another copy of the same machine"


@pytest.fixture
def wire(tmp_path):
    with Wire.of(tmp_path, 2) as wire:
        yield wire


def copy_of_a(wire, backup, id="z"):
    return wire.machines[wire.attach(LocalTeam(backup, wire.a.now), "a", id)]


def offered_again(request, name):
    return Mail(request._replace(receipts={}), (Target(name, 2),))


@pytest.mark.parametrize("id", ["0", "z"])
def test_a_copy_hears_how_its_mail_fares_before_and_after_its_original_is_removed(wire, ana, bo, id):
    cy = wire.b.member("cy")
    wire.flush()
    note, early, late = ana.tell("bo,cy", "1"), ana.ask("bo", "2"), ana.tell("cy", "3")
    wire.flush()
    wire.part("a")
    copy = copy_of_a(wire, wire.back_up("a"), id)
    wire.join("b", id)
    bo.resolve(early.id, "cannot"), wire.flush()
    assert copy.state(early) == "resolved"
    wire.remove("a", "b")
    bo.inbox(mark_read=True), cy.inbox(mark_read=True), wire.flush()
    assert (copy.state(note, "bo"), copy.state(note, "cy"), wire.b.team.show(late.id).origin) == ("seen", "seen", id)


def test_a_copy_sends_the_cancel_of_a_moved_asker_that_had_not_left(wire, ana, bo):
    wire.join("a", "b", wire.add())
    request = wire.c.member("cy").ask("bo", "x")
    wire.flush()
    moved = take_over(wire.a, "cy")
    wire.flush()
    moved.cancel(request.id)
    copy_of_a(wire, wire.back_up("a"))
    assert [it for id in "bc" for it in written(wire, "z", id, CallOff)][:1] == [
        (request.id, "canceled", "cy canceled it")
    ]


def test_a_request_that_is_being_worked_on_is_not_taken_again_under_another_number(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush(), bo.recv(0), wire.flush()
    hear(wire.b, "a", offered_again(request, "bo"))
    assert written(wire, "b", "a", Progress) == [(request.id, "bo", 2, "superseded", None, 1, TWICE, True, 0)]


@pytest.mark.parametrize("name", ["al", "cy"])
def test_a_request_follows_one_worker_to_a_machine_where_another_has_it(wire, ana, bo, name):
    wire.a.member(name)
    ana.ask(f"bo,{name}", "x"), wire.flush()
    moved = take_over(wire.b, name)
    wire.flush()
    assert (unread(moved), unread(bo)) == (["x"], ["x"])


def test_a_clone_that_offers_the_original_its_own_request_is_told_once_to_let_go(wire, ana):
    cy = wire.a.member("cy")
    request = ana.ask("cy", "x")
    copy_of_a(wire, wire.back_up("a"))
    wire.join("a", "z")
    hear(wire.a, "z", offered_again(request, "cy"))
    assert written(wire, "a", "z", Progress) == [(request.id, "cy", 2, "superseded", None, 1, TWICE, True, 0)]
    assert unread(cy) == ["x"]


@pytest.mark.parametrize("kind", ["answer", "fail"])
def test_a_copy_hears_of_the_cancel_and_not_of_the_reply_that_came_too_late(wire, ana, bo, kind):
    request = ana.ask("bo", "x")
    wire.flush()
    backup = wire.back_up("a")
    ana.cancel(request.id), bo.send("ana", "y", kind, re=request.id)
    wire.flush(), wire.part("a")
    copy = copy_of_a(wire, backup)
    wire.join("b", "z")
    assert copy.state(request) == "canceled"


@pytest.mark.parametrize("name", ["bo", "zed"])
def test_a_copy_hears_of_an_ending_that_its_moved_asker_was_told_of(wire, ana, name):
    worker = wire.b.member(name)
    wire.flush()
    request = ana.ask(name, "x")
    wire.flush(), wire.part("a")
    take_over(wire.b, "ana")
    worker.resolve(request.id, "cannot")
    copy = copy_of_a(wire, wire.back_up("a"))
    wire.join("b", "z")
    assert copy.state(request) == "resolved"


@pytest.mark.parametrize(("was_read", "is_away", "offers"), [(True, True, 1), (True, False, 0), (False, True, 0)])
def test_an_answer_is_offered_anew_only_if_it_was_read_on_a_lost_original(wire, ana, bo, was_read, is_away, offers):
    request = ana.ask("bo", "x")
    wire.flush()
    backup = wire.back_up("a")
    answer = bo.reply("y", request.id)
    wire.flush()
    if was_read:
        woken_with(ana), wire.flush()
    if is_away:
        wire.part("a")
    copy_of_a(wire, backup)
    wire.reach("b", "z"), wire.carry("z", "b")
    assert len(written(wire, "b", "a", Mail)) == offers
    assert (bo.show(answer.id).receipts["ana"].attempt, logged(wire.b, "dropped")) == (1, [])


def test_a_copy_puts_back_the_notes_of_an_absent_machine_but_not_its_requests(wire, ana, bo):
    bo.tell("ana", "1"), bo.ask("ana", "2"), bo.tell("ana", "3"), wire.flush()
    copy = copy_of_a(wire, wire.back_up("a"))
    copy.now += 15
    assert unread(copy.member("ana")) == ["1", "3"]


def test_a_copy_does_not_put_back_what_a_machine_in_reach_knows_to_have_been_read(wire, ana, bo):
    bo.tell("ana", "x"), wire.flush()
    backup = wire.back_up("a")
    ana.inbox(mark_read=True), wire.flush(), wire.part("a")
    copy = copy_of_a(wire, backup)
    wire.join("b", "z")
    assert unread(copy.member("ana")) == []


def test_a_clone_does_not_pass_on_an_unread_answer_that_its_original_has_too(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush(), bo.reply("y", request.id), wire.flush(), wire.part("b")
    copy_of_a(wire, wire.back_up("a"))
    wire.join("a", "z")
    wire.later(15)
    assert unread(ana) == ["y"]
