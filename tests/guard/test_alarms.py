"""When each timer fires, and what it does. Every offer here last moved at 1000."""

import pytest

from guard.rows import agent, member, offer
from teammates.guard.alarms import Situation, alarm, claim_expiry
from teammates.guard.clock import Clock, first_due, has_been_away
from teammates.protocol.rows import Claim, Settings

NOW, QUIET, DAY, WEEK = 5000, 1200, 86_400, 604_800
ABSENT, SILENT = "nobody was there to take it for 24 hours", "nobody worked on it for 20 minutes"


def ring(it, now=NOW, **situation):
    return alarm(it, Situation(**situation), Clock(now))


@pytest.mark.parametrize(
    ("uncounted", "at"),
    [((), 110), (((100, 50),), 110), (((101, 50),), 111), (((200, 50),), 160), (((200, 50), (300, 7), (90, 9)), 167)],
)
def test_only_the_part_of_a_lull_since_the_start_puts_a_timer_off(uncounted, at):
    assert Clock(NOW, uncounted=uncounted).after(100, 10) == at


def test_during_a_pause_a_timer_is_not_due_and_no_further_off_than_its_length():
    assert NOW < Clock(NOW, paused=True).after(NOW - 5, 10) <= NOW + 10


CRASH = {"request": False, "sender": "guard", "kind": "update"}


@pytest.mark.parametrize(
    ("it", "due"),
    [
        (offer("active"), 1000 + QUIET),
        (offer("remind"), 1000 + QUIET),
        (offer("task"), 1000 + DAY),
        (offer("away"), 1120),
        (offer("active", deadline_at=1500), 1500),
        (offer("active", deadline_at=9000), 1000 + QUIET),
        (offer("after"), None),
        (offer("after", deadline_at=WEEK), WEEK),
        (offer("step", request=False), None),
        (offer("posted", request=False, progress="sent"), 1000 + DAY),
        (offer("run", **CRASH), 1120),
        (offer("next", **CRASH), None),
        (offer("run", **CRASH | {"sender": "bo"}), None),
        (offer("run", **CRASH | {"kind": "notice"}), None),
        (offer("done", progress="answered"), None),
        (offer("done", progress="answered", origin="b"), 1000 + DAY),
        (offer("done", progress="answered", origin="b", outcome="answered"), None),
        (offer("done", progress="seen", origin="b"), None),
    ],
)
def test_the_soonest_that_a_timer_could_fire(it, due):
    assert first_due(it) == due


@pytest.mark.parametrize(
    ("worker", "more", "start"),
    [
        (agent(status="waiting"), {}, 1000),
        (agent(status="waiting", ran_at=2000), {}, 2000),
        (agent(status="waiting", status_at=3000), {}, 3000),
        (agent(status="waiting"), {"replied_at": 4000}, 4000),
        (agent(status="waiting"), {"awaits": True}, NOW),
        (agent(status="working"), {}, NOW),
        (agent(status="blocked"), {}, NOW),
    ],
)
def test_a_worker_is_reminded_twenty_minutes_after_its_last_sign_of_work(worker, more, start):
    assert ring(offer("active"), worker=worker, **more) == (start + QUIET, "remind", SILENT)


def test_a_worker_that_was_reminded_is_not_reminded_again():
    why = "its worker was reminded, and then said nothing for 20 minutes"
    assert ring(offer("active", reminded=True), worker=agent()) == (1000 + QUIET, "unanswered", why)


def test_a_request_times_out_if_no_reminder_can_reach_its_worker():
    expected = (1000 + QUIET, "time_out", SILENT)
    assert ring(offer("active"), worker=member(status="working", status_at=3000)) == expected
    assert ring(offer("remind"), worker=agent()) == expected


@pytest.mark.parametrize(
    ("lane", "worker", "start"),
    [
        ("task", None, 1000),
        ("held", agent(), 1000),
        ("card", agent(), 1000),
        ("active", agent(human=True), 1000),
        ("active", agent(guest=True), 1000),
        ("task", agent(), NOW),
        ("next", agent(), NOW),
        ("task", agent(human=True), NOW),
        ("task", agent(auto="off", last_seen=2000), 1000),
        ("task", agent(wakes=False, last_seen=2000), 2000),
        ("task", member(last_seen=2000), 2000),
        ("task", member(last_seen=500), 1000),
    ],
)
def test_a_request_waits_a_day_from_when_someone_could_last_have_taken_it(lane, worker, start):
    assert ring(offer(lane), worker=worker) == (start + DAY, "time_out", ABSENT)


@pytest.mark.parametrize("lane", ["pool", "subpool"])
@pytest.mark.parametrize(("staffed_at", "start"), [(0, 1000), (3000, 3000)])
def test_a_labels_queue_waits_a_day_from_when_it_was_last_staffed(lane, staffed_at, start):
    assert ring(offer(lane), staffed_at=staffed_at) == (start + DAY, "time_out", ABSENT)


@pytest.mark.parametrize(("lane", "wait", "usual"), [("active", QUIET, "remind"), ("task", DAY, "time_out")])
@pytest.mark.parametrize(("ran_at", "start"), [(0, 1000), (2000, 2000)])
def test_a_worker_that_begins_and_ends_no_run_holds_a_request_for_seven_days(lane, wait, usual, ran_at, start):
    worker, limit = agent(status="working", ran_at=ran_at), start + WEEK
    at_the_limit, over = (ring(offer(lane), limit - wait + late, worker=worker) for late in (0, 1))
    assert at_the_limit == (limit, usual, SILENT if lane == "active" else ABSENT)
    assert over == (limit, "time_out", "its worker began and ended no run for 7 days")


@pytest.mark.parametrize(
    ("now", "deadline", "expires"), [(1500, 2200, True), (1500, 2201, False), (NOW, NOW, True), (NOW, NOW + 1, False)]
)
def test_a_deadline_wins_if_it_comes_first_or_has_passed(now, deadline, expires):
    expected = (deadline, "expire", "its deadline passed") if expires else (2200, "remind", SILENT)
    assert ring(offer("active", deadline_at=deadline), now, worker=agent()) == expected


def test_only_its_deadline_ends_a_request_that_comes_after_others():
    assert ring(offer("after", deadline_at=WEEK)) == (WEEK, "expire", "its deadline passed")


def test_a_share_that_has_ended_waits_a_day_for_its_outcome():
    assert ring(offer("done", deadline_at=1)) == (1000 + DAY, "assume_outcome", "")


@pytest.mark.parametrize(
    ("situation", "start"), [({}, 1000), ({"acknowledged_since": 2000}, 2000), ({"unreachable_since": 0}, NOW)]
)
def test_mail_is_buried_only_by_a_machine_that_is_there_and_does_not_take_it(situation, start):
    assert ring(offer("posted"), **situation) == (start + DAY, "doubt", "")
    why = "its recipient's machine did not take it in"
    assert ring(offer("posted", warned=True), **situation) == (start + DAY, "dead", why)


@pytest.mark.parametrize(("progress", "since", "start"), [("sent", 0, 1000), ("sent", 2000, 2000), ("seen", 2000, NOW)])
def test_a_reachable_machine_keeps_the_time_of_what_has_arrived_there(progress, since, start):
    assert ring(offer("away", progress="sent"), acknowledged_since=WEEK).at == 1000 + 2 * DAY
    assert ring(offer("away", progress=progress), acknowledged_since=since) == (start + DAY, "time_out", ABSENT)


LOST = ("time_out", "its worker was unreachable for 24 hours")
MOVES = ("move_on", "its worker was unreachable for 10 minutes")
POOLED = {"pool": "@qa", "warned": True}


@pytest.mark.parametrize(
    ("fields", "now", "staffed_at", "expected"),
    [
        ({}, NOW, 0, (2120, "warn", "")),
        ({"since": 3000}, NOW, 0, (3120, "warn", "")),
        ({}, 1999 + DAY, 0, (2120, "warn", "")),
        ({}, 2000 + DAY, 0, (2000 + DAY, *LOST)),
        ({"warned": True}, NOW, NOW, (2000 + DAY, *LOST)),
        (POOLED, 2200, 2200, (2320, *MOVES)),
        (POOLED, 2599, 2599, (2600, *MOVES)),
        (POOLED, NOW, NOW, (2600, *MOVES)),
        (POOLED, NOW, NOW - 1, (NOW + 120, *LOST)),
    ],
)
def test_an_unreachable_worker_brings_a_warning_and_then_an_end(fields, now, staffed_at, expected):
    assert ring(offer("away", **fields), now, unreachable_since=2000, staffed_at=staffed_at) == expected


@pytest.mark.parametrize(
    ("networked", "now", "timers_from", "away"),
    [(True, 130, 0, False), (True, 131, 130, True), (True, 131, 131, False), (False, 131, 0, False)],
)
def test_a_link_has_been_away_after_thirty_silent_seconds_until_it_is_given_time(networked, now, timers_from, away):
    assert has_been_away(Settings(networked=networked, link_ticked_at=100, timers_from=timers_from), now) is away


@pytest.mark.parametrize(
    ("holder", "start"), [(agent(run="team"), NOW), (agent(last_seen=2000), 2000), (member(run="team"), 1000)]
)
def test_a_claim_lasts_half_an_hour_from_its_holders_last_activity(holder, start):
    assert claim_expiry(Claim(created_at=1000), holder, Clock(NOW)) == start + 1800
