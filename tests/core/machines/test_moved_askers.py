"""An asker who has moved has no receipts, yet must not take a request for ended while any of it goes on."""

import pytest

from core.local import MINUTE, woken_with
from teammates import Refused


def is_open(asker, request):
    try:
        asker.wait(request.id, 0)
    except TimeoutError:
        return True
    return False


@pytest.mark.parametrize("ending", ["fail", "deadline"])
def test_a_request_that_is_tried_again_can_be_waited_for_and_canceled(wire, ana, bo, ending):
    request = ana.ask("bo", "x", deadline=MINUTE)
    wire.flush()
    moved = wire.move("ana")
    bo.reply("no", request.id, "fail") if ending == "fail" else wire.later(MINUTE)
    wire.flush()
    assert not is_open(moved, request)
    wire.a.human().retry(request.id), wire.flush()
    assert is_open(moved, request)
    moved.cancel(request.id), wire.flush()
    assert (wire.a.state(request), woken_with(bo)) == ("canceled", [])


@pytest.mark.parametrize("is_heard_last", [False, True])
def test_a_reject_after_which_a_pool_goes_on_neither_wakes_nor_ends_anything(wire, ana, bo, is_heard_last):
    first = wire.b.agent("p", labels=["qa"])
    wire.flush()
    request = ana.ask("@qa", "x", any=True)
    wire.flush(), wire.b.agent("q", labels=["qa"])
    moved = wire.move("ana")
    first.reply("no", request.id, "reject")
    if is_heard_last:
        wire.carry("b", "a"), wire.carry("a", "c")
    wire.flush()
    assert (woken_with(moved), is_open(moved, request)) == ([], True)
    moved.cancel(request.id), wire.flush()
    assert wire.a.state(request, "q") == "canceled"


def test_an_answer_and_its_quotation_are_one_ending_although_both_are_read(wire, ana, bo):
    wire.c.member("cy"), wire.flush()
    request = ana.ask("bo,cy", "x")
    wire.flush(), bo.reply("y", request.id, attach=[__file__]), wire.flush(), wire.part("b")
    moved = wire.move("ana")
    assert len(woken_with(moved)) == 1
    wire.join("a", "b", "c")
    assert (woken_with(moved), is_open(moved, request)) == (["y"], True)
    moved.cancel(request.id), wire.flush()
    assert wire.a.state(request, "cy") == "canceled"


def test_the_next_answer_wakes_an_asker_at_the_machine_that_has_quoted_the_first(wire, ana, bo):
    cy = wire.a.member("cy")
    request = ana.ask("bo,cy", "x")
    wire.flush(), wire.move("ana"), bo.reply("y", request.id), wire.flush(), wire.part("b"), wire.move("ana", "a")
    moved = wire.move("ana")
    assert len(woken_with(moved)) == 1
    cy.reply("z", request.id), wire.flush()
    assert woken_with(moved) == ["z"]


def test_a_second_failure_in_the_same_words_as_one_that_was_quoted_is_told_too(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush(), bo.reply("no", request.id, "fail"), wire.flush(), wire.part("b")
    moved = wire.move("ana")
    assert len(woken_with(moved)) == 1
    wire.join("a", "b", "c"), wire.a.human().retry(request.id), wire.flush()
    bo.reply("no", request.id, "fail"), wire.flush()
    assert woken_with(moved) == ["no"]


def test_a_failed_request_that_it_has_superseded_is_not_tried_again(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush()
    moved = wire.move("ana")
    bo.reply("no", request.id, "fail"), wire.flush()
    moved.ask("bo", "y", supersedes=request.id), wire.flush()
    with pytest.raises(Refused):
        wire.a.human().retry(request.id)
    assert woken_with(moved) == ["no"]
    assert (wire.a.state(request), set(woken_with(bo))) == ("superseded", {"y"})
