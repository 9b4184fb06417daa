"""The guard's rules on both sides of each bound, and for names before and after the one that matters."""

from contextlib import nullcontext

import pytest

from guard.rows import agent, member, message, offer
from teammates.guard import addressing, caps, globs, lifecycle, permissions, recovery, scheduling
from teammates.guard.alarms import Situation, alarm
from teammates.guard.clock import Clock, first_due, has_been_away
from teammates.guard.permissions import Actor
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.rows import Claim, Settings

DAY = 86_400
OTHERS = ["ana", "zed"]  # on either side of bo


def refused_if(condition, text):
    return pytest.raises(Refused, match=text) if condition else nullcontext()


# Addresses and globs


@pytest.mark.parametrize(
    ("other", "is_peer"), [(member("user", human=True), True), (member("cy"), True), (member("di"), False)]
)
def test_a_member_with_chosen_peers_hears_them_and_people(other, is_peer):
    assert addressing.is_peer(member(everyone_is_peer=False, added="cy"), other) == is_peer


def test_only_the_first_hundred_characters_of_an_unknown_name_are_quoted_and_matched():
    name = "a" * 43
    text = addressing.unknown("a" * 500, [member(name)]).message
    assert text == f"There is no '{'a' * 100}' in this team. Did you mean {name}? Members: {name}."


@pytest.mark.parametrize("end", ["?" * 21, "{a,b}" * 9])
def test_a_refused_glob_is_quoted_up_to_a_hundred_characters(end):
    with pytest.raises(Refused, match=r"^'x{100}' has more than"):
        globs.forms("x" * 200 + end)


def test_braces_stand_for_each_of_their_alternatives():
    assert globs.forms("x.{c,h}") == ["x.c", "x.h"]


def test_a_negated_set_stands_for_every_other_printable_character_of_a_name():
    assert globs.forms("x[!!-}]") == ["x[!!-}]", "x ", "x~"]


def test_a_comparison_may_take_all_its_steps_and_no_more():
    comparer = globs.Comparer()
    comparer.spend(limits.GLOB_STEPS)
    with pytest.raises(Refused, match="too long to compare"):
        comparer.spend(1)


def test_a_move_with_two_destinations_must_name_one():
    with pytest.raises(Refused, match="cannot go from 'next' to None"):
        lifecycle.choose(("away", "posted"), None, "next")


# Timers


@pytest.mark.parametrize("lane", ["task", "pool", "held"])
@pytest.mark.parametrize(("beyond", "action"), [(0, "expire"), (1, "time_out")])
def test_a_deadline_ends_a_request_unless_another_timer_comes_first(lane, beyond, action):
    found = alarm(offer(lane, deadline_at=1000 + DAY + beyond), Situation(), Clock(5000))
    assert (found.at, found.action) == (1000 + DAY, action)


@pytest.mark.parametrize(("auto", "start"), [("on", 5000), ("digest", 1000), ("off", 1000)])
def test_time_in_a_queue_counts_unless_requests_wake_the_worker(auto, start):
    assert alarm(offer("task"), Situation(agent(auto=auto)), Clock(5000)).at == start + DAY


def test_a_sleep_that_began_before_a_timer_counts_from_the_timers_start():
    assert Clock(5000, uncounted=((130, 100),)).after(100, 10) == 140


@pytest.mark.parametrize(
    ("fields", "due"),
    [({}, 1000 + DAY), ({"origin": ""}, None), ({"outcome": "answered"}, None), ({"progress": "seen"}, None)],
)
def test_a_workers_machine_waits_a_day_for_an_outcome_from_another(fields, due):
    assert first_due(offer("done", **{"origin": "a", "progress": "answered"} | fields)) == due


@pytest.mark.parametrize(
    "unlike", [{}, {"sender": "ana"}, {"sender": "zed"}, {"kind": "notice"}, {"lane": "next"}, {"lane": "step"}]
)
def test_of_the_mail_that_has_arrived_only_news_of_a_crash_has_a_timer(unlike):
    news = {"lane": "run", "request": False, "sender": "guard", "kind": "update"}
    assert first_due(offer(**news | unlike)) == (None if unlike else 1120)


@pytest.mark.parametrize(("now", "timers_from", "away"), [(1030, 0, False), (1031, 1030, True), (1031, 1031, False)])
def test_a_link_was_away_after_thirty_silent_seconds_unless_it_has_had_time_since(now, timers_from, away):
    assert has_been_away(Settings(networked=True, link_ticked_at=1000, timers_from=timers_from), now) == away


@pytest.mark.parametrize("failure", ["outage", "limit", "login", "other"])
def test_every_failure_but_an_overflow_brings_a_backoff(failure):
    assert recovery.after_failure(agent(), failure, starts_over=False) == (15, failure == "other", False)


# Permissions


@pytest.mark.parametrize("other", OTHERS)
def test_what_is_anothers_is_not_for_an_agent_to_pass_on_wait_for_cancel_or_release(other):
    bo, theirs = Actor(member()), message(author=other)
    assert (bo.key, bo.is_person) == ("bo", False)
    assert not permissions.may_pass_on(bo, theirs, message("answer", "cy"))
    assert not permissions.may_release(bo, Claim(holder=other))
    with pytest.raises(Refused, match="or the human may wait for it"):
        permissions.check_may_wait(bo, theirs)
    with pytest.raises(Refused, match="or the human may cancel it"):
        permissions.check_may_overrule(bo, theirs, member(other), "cancel")


@pytest.mark.parametrize("author", ["bo", *OTHERS])
def test_a_request_from_another_machine_can_be_waited_for_only_in_its_askers_name(author):
    with refused_if(author != "bo", "not a request sent from here"):
        permissions.check_may_wait(Actor(member(), by_human=True), message(author=author, origin="a"))


def test_nobody_waits_for_a_note():
    with pytest.raises(Refused, match="not a request sent from here"):
        permissions.check_may_wait(Actor(member()), message("note", "bo"))


@pytest.mark.parametrize("verb", ["cancel", "retry", "supersede"])
@pytest.mark.parametrize("home", ["", "a"])
def test_an_asker_that_has_moved_here_may_call_its_request_off_but_not_retry_it(verb, home):
    asker = member("ana", machine=home)
    with refused_if(home or verb == "retry", f"Only there can anyone {verb} it"):
        permissions.check_may_overrule(Actor(asker), message(origin="a"), asker, verb)


@pytest.mark.parametrize("author", ["guard", *OTHERS])
def test_only_the_guards_notice_of_an_ending_cannot_be_withdrawn(author):
    with refused_if(author == "guard", "cannot be taken back"):
        permissions.check_may_withdraw(message("notice", author, re="r"))


# Scheduling


@pytest.mark.parametrize("why", ["may I?", "which file?"])
@pytest.mark.parametrize("status", ["blocked", "idle", "unknown"])
@pytest.mark.parametrize("gone", [False, True])
def test_a_member_elsewhere_is_stalled_while_it_says_that_it_is_blocked(why, status, gone):
    stall = scheduling.stall_of(member(machine="a", status=status, why=why, gone=gone))
    assert stall == (why if status == "blocked" and not gone else None)


def test_a_member_elsewhere_is_not_stalled_by_a_pause():
    status, why, _ = scheduling.status(agent(), {}, Settings(paused=True))
    assert (status, scheduling.stall_of(member(machine="a", status=status, why=why))) == ("blocked", None)


@pytest.mark.parametrize("auto", ["on", "digest", "off"])
def test_a_waiting_member_is_available_only_if_requests_wake_it(auto):
    assert scheduling.status(agent(labels="qa", auto=auto), {"active": 1}, Settings()) == (
        "waiting",
        None,
        auto == "on",
    )


@pytest.mark.parametrize(("run", "activity"), [("human", "working"), ("team", "on a request"), (None, "waiting")])
def test_an_older_request_is_not_what_a_humans_run_is_about(run, activity):
    assert scheduling.activity_of(agent(run=run, ran_at=2000), [offer("active")]) == activity


@pytest.mark.parametrize(
    ("fields", "lane"), [({}, "next"), ({"replaced": True}, "run"), ({"outcome": "canceled"}, "run")]
)
def test_an_answer_that_nobody_waits_for_rides_along(fields, lane):
    assert scheduling.lane_of(message("answer"), True, message(), offer("done", **fields), True) == lane


@pytest.mark.parametrize(("kind", "lane"), [("update", "early"), ("notice", "next")])
def test_only_an_update_waits_for_the_queued_request_that_it_is_about(kind, lane):
    assert scheduling.lane_of(message(kind), True, message(), offer("task"), False) == lane


def test_an_answer_to_an_unknown_request_wakes_its_reader():
    assert scheduling.lane_of(message("answer"), True, None, None, False) == "next"


@pytest.mark.parametrize("kind", ["note", "update"])
def test_a_note_or_a_workers_update_wakes_only_if_it_is_urgent(kind):
    woke = [it for it in ("low", "normal", "high", "urgent") if scheduling.wakes(message(kind, priority=it))]
    assert woke == ["urgent"]


@pytest.mark.parametrize(
    ("sender", "by_human", "spends"),
    [
        (agent(run="team"), False, True),
        (agent(run="team"), True, False),
        (agent(run="human"), False, False),
        (member(), False, False),
    ],
)
def test_the_brake_counts_only_what_a_model_sends_unattended(sender, by_human, spends):
    assert scheduling.spends_a_wake(message(by_human=by_human), sender, False) == spends


@pytest.mark.parametrize(("cap", "step"), [(2_000_000, "+500k"), (4_000_000, "+1m")])
def test_a_cap_on_tokens_is_raised_by_a_round_quarter(cap, step):
    assert caps.raising(Settings(tokens=cap, token_cap=cap)).endswith(f"--tokens {step}")
