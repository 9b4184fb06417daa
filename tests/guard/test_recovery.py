"""Reminders, attempts and backoff."""

import pytest

from guard.rows import member, offer
from teammates.guard.recovery import after_failure, after_run, next_attempt, survives_crash
from teammates.protocol.states import ENDINGS


@pytest.mark.parametrize(
    ("awaits", "updated", "reminded", "verdict"),
    [
        (True, True, True, "reset"),
        (False, True, True, "keep"),
        (False, True, False, "keep"),
        (False, False, True, "unanswered"),
        (False, False, False, "remind"),
    ],
)
def test_what_becomes_of_a_request_that_a_run_left_open(awaits, updated, reminded, verdict):
    assert after_run(offer("active", updated=updated, reminded=reminded), awaits) == verdict


@pytest.mark.parametrize("failure", ["outage", "limit", "login", "other"])
def test_backoff_grows_to_a_quarter_hour_and_only_an_unknown_failure_costs_an_attempt(failure):
    found = [after_failure(member(failures=count, refusals=count), failure, True) for count in range(6)]
    assert found == [(backoff, failure == "other", False) for backoff in (15, 60, 300, 900, 900, 900)]


@pytest.mark.parametrize("again", [False, True])
def test_an_overflow_blocks_a_member_unless_it_starts_over_and_then_a_second_costs_an_attempt(again):
    assert after_failure(member(overflowed=again), "overflow", starts_over=True) == (0, again, False)
    assert after_failure(member(overflowed=again), "overflow", starts_over=False) == (0, False, True)


def test_the_same_member_gets_three_attempts_unless_the_request_is_anyones():
    assert [survives_crash(offer("active", attempt=it)) for it in (1, 2, 3)] == [True, True, False]
    assert not survives_crash(offer("active", pool="@qa"))


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_attempt_with_which_a_request_moves_on(ending):
    costly, free = dict.fromkeys(("dead", "timed_out"), (2, 3, None)), ("rejected", "failed", "canceled")
    expected = (1, 2, 3) if ending in free else costly.get(ending, (None,) * 3)
    assert tuple(next_attempt(offer("done", attempt=it), ending) for it in (1, 2, 3)) == expected
