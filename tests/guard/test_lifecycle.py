"""The life cycle's table, as a graph."""

from typing import get_args

import pytest

from teammates.guard.lifecycle import ROWS, TABLE, Effect, Event, choose, move
from teammates.protocol.errors import Refused
from teammates.protocol.states import ENDINGS, OPEN, STATES, Lane

LANES, EVENTS = (None, *get_args(Lane)), get_args(Event)
ALLOWED = {
    None: "defer brake pool post arrive hold refuse",
    "next": "start read work propose ride hand fetch see finish give_up close obey",
    "remind": "start read work propose requeue finish give_up close obey",
    **dict.fromkeys(("urgent", "question", "subtask", "task"), "start read work propose finish give_up close obey"),
    "step": "hand fetch see finish give_up close obey",
    "run": "hasten hand fetch see finish give_up close obey",
    "active": "read work remind suspend propose requeue finish give_up close obey",
    "suspended": "read work remind resume propose requeue finish give_up close obey",
    "checking": "propose review land return finish give_up close obey",
    "in_review": "propose review approve recall return finish give_up close obey",
    "landing": "recheck finish give_up close obey",
    "handed": "fetch see requeue finish give_up close obey",
    "early": "hasten fetch see finish give_up close obey",
    "card": "read work propose fetch see finish give_up close obey",
    "held": "allow finish give_up close obey",
    **dict.fromkeys(("braked", "after", "pool", "subpool"), "launch give_up close"),
    "away": "hear close",
    "posted": "see hear close",
    "done": "see reopen close obey",
}


def reachable(start):
    found, todo = set(), [start]
    while todo:
        lane = todo.pop()
        fresh = {to for (left, _), it in TABLE.items() if left == lane for to in it.lanes} - found
        found |= fresh
        todo += fresh
    return found


def events_with(effect):
    return {event for (_, event), it in TABLE.items() if effect in it.effects}


@pytest.mark.parametrize("lane", OPEN)
def test_every_lane_can_be_reached_and_can_reach_done(lane):
    assert lane in reachable(None) and "done" in reachable(lane)


@pytest.mark.parametrize("lane", LANES)
def test_a_missing_row_is_a_refusal_that_names_both(lane):
    for event in EVENTS:
        if event in ALLOWED[lane].split():
            assert move(lane, event) is TABLE[lane, event]
            continue
        with pytest.raises(Refused) as caught:
            move(lane, event)
        assert caught.value.code == "bad_move"
        assert caught.value.message == f"The event {event!r} cannot happen to a message in the lane {lane!r}."


def test_no_row_hides_another():
    assert sum(len(row[0]) for row in ROWS) == len(TABLE)


def test_the_table_uses_every_event_and_effect_and_no_unknown_name():
    assert {event for _, event in TABLE} == set(EVENTS)
    assert {effect for it in TABLE.values() for effect in it.effects} == set(get_args(Effect))
    assert {lane for it in TABLE.values() for lane in it.lanes} == set(LANES)
    assert {state for it in TABLE.values() for state in it.states} == set(STATES)


def test_only_reopening_what_was_merely_seen_leaves_done():
    leaving = {event: it for (lane, event), it in TABLE.items() if lane == "done" and it.lanes != ("done",)}
    assert leaving == {"reopen": (("handed",), (), frozenset())}


def test_every_ending_leads_to_done():
    assert {it.lanes for it in TABLE.values() if set(it.states) & set(ENDINGS)} == {("done",)}


def test_only_the_askers_side_commits_and_syncs_an_outcome():
    assert events_with("outcome") == {"close", "obey"}
    assert events_with("conclude") == {"close"}
    assert events_with("sync") == {"close", "land"}  # the store must know before the team's branch moves
    assert events_with("free") == {"finish", "give_up", "close", "obey"}


def test_a_recipient_is_rung_when_something_comes_to_wait_for_it():
    assert events_with("ring") == {"arrive", "hold", "allow", "remind", "hasten", "requeue", "propose", "return"}


def test_the_asker_is_told_of_each_step_that_the_recipient_takes():
    steps = {"arrive", "hold", "allow", "refuse", "start", "read", "work", "hand", "fetch", "see", "requeue", "give_up"}
    steps |= {"propose", "review", "approve", "recall", "return"}
    assert events_with("report") == steps
    assert {event for (lane, event), it in TABLE.items() if "report" not in it.effects}.isdisjoint(steps)


def test_only_moves_that_no_reader_would_notice_are_not_logged():
    silent = {(event, lane == "done") for (lane, event), it in TABLE.items() if "log" not in it.effects}
    while_open = {(event, False) for event in ("launch", "hasten", "ride", "resume", "land", "recheck")}
    assert silent == while_open | {("reopen", True), ("obey", True)}


def test_a_move_leads_to_its_only_choice_or_to_the_given_one_or_stays():
    assert [choose((), None, "x"), choose(("a",), None, "x"), choose(("a", "b"), "b", "x")] == ["x", "a", "b"]


@pytest.mark.parametrize(("allowed", "given"), [(("a", "b"), None), (("a",), "b"), ((), "a")])
def test_a_choice_that_is_missing_or_not_in_the_row_is_refused(allowed, given):
    with pytest.raises(Refused) as caught:
        choose(allowed, given, "x")
    assert caught.value.code == "bad_move"
    assert caught.value.message == f"A message cannot go from 'x' to {given!r} in this way."
