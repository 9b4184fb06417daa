"""What reaches a model, and when."""

import pytest

from guard.rows import agent, member, message, offer
from teammates.guard import scheduling
from teammates.protocol.kinds import KINDS
from teammates.protocol.rows import Settings

RUNNING, PAUSED = Settings(), Settings(paused=True)
QUEUES = ["urgent", "question", "subtask", "task"]


def test_the_first_of_several_obstacles_is_named():
    lift = "`team budget --member bo --cost +1` raises it, and `team budget --member bo --cost none` lifts it"
    obstacles = [
        ({"blocked": "a dialog"}, "a dialog"),
        ({"halted": True}, "stopped by its human, until they type again"),
        ({"context_full": True}, "its context is full; compact it, or begin a new conversation"),
        ({"backoff_until": 1, "last_error": "503"}, "paused after a model error: 503"),
        ({"cost": 2.0, "cost_cap": 2.0}, f"has spent its budget of $2.00; {lift}"),
        ({}, "the team is paused; `team resume` starts it"),
    ]
    fields = {}
    for more, why in reversed(obstacles):
        fields |= more
        assert scheduling.obstacle(agent(**fields), PAUSED) == why


def test_neither_a_pause_stops_a_person_nor_a_cap_one_who_is_under_it():
    assert scheduling.obstacle(member(human=True), PAUSED) is None
    assert scheduling.obstacle(agent(cost=1.99, cost_cap=2), RUNNING) is None


@pytest.mark.parametrize(
    ("member", "lanes", "expected"),
    [
        (member(), "active", ("offline", None, False)),
        (member(run="team"), "", ("offline", None, False)),
        (member(run="team"), "active", ("working", None, False)),
        (member(run="team"), "remind", ("working", None, False)),
        (member(human=True), "", ("unknown", None, False)),
        (agent(blocked="x", run="team", labels="qa"), "", ("blocked", "x", False)),
        (agent(run="team", labels="qa"), "", ("working", None, False)),
        (agent(), "", ("idle", None, False)),
        (agent(labels="qa"), "step", ("idle", None, True)),
        (agent(labels="qa"), "task", ("idle", None, False)),
        (agent(labels="qa", auto="digest"), "", ("unknown", "auto is digest, so requests do not wake it", False)),
        (agent(labels="qa"), "active task", ("waiting", None, True)),
        (agent(labels="qa"), "active question", ("waiting", None, False)),
        (agent(labels="qa"), "remind", ("waiting", None, False)),
        (agent(wakes=False), "active", ("waiting", None, False)),
        (agent(wakes=False), "", ("unknown", "cannot be woken; it reads its mail when it asks for it", False)),
    ],
)
def test_a_members_status(member, lanes, expected):
    assert scheduling.status(member, dict.fromkeys(lanes.split(), 1), RUNNING) == expected


@pytest.mark.parametrize(
    ("run", "since", "activity"),
    [
        (None, None, "idle"),
        (None, 9, "waiting"),
        ("team", None, "working"),
        ("team", 9, "on a request"),
        ("human", 9, "working"),
        ("human", 10, "on a request"),
    ],
)
def test_a_humans_run_is_on_a_request_only_if_that_came_during_it(run, since, activity):
    active = [offer("active", since=since)] if since else []
    assert scheduling.activity_of(agent(run=run, ran_at=10), active) == activity


def test_replies_go_before_reminders_and_those_before_requests():
    def lanes(sizes, activity="idle", **fields):
        return scheduling.open_lanes(agent(**fields), activity, dict.fromkeys(sizes, 1))

    assert lanes(["task", "remind", "next"], auto="off") == ["next"]
    assert lanes(["task", "remind"], auto="off") == ["remind"]
    assert (lanes(["task", "step"]), lanes(["task"], auto="digest")) == (["task"], [])
    activities = ("on a request", "working", "waiting", "idle")
    assert [lanes(QUEUES, activity) for activity in activities] == [QUEUES[:count] for count in (1, 2, 3, 4)]


@pytest.mark.parametrize(
    ("sent", "named", "own_offer", "to_asker", "lane"),
    [
        (message("question", priority="urgent"), True, None, False, "urgent"),
        (message("question", parent="p"), True, None, False, "question"),
        (message("review", parent="p"), True, None, False, "subtask"),
        (message("task", priority="high"), True, None, False, "task"),
        (message("fyi", priority="urgent"), True, None, False, "card"),
        (message("note"), True, None, False, "step"),
        (message("note"), False, None, False, "run"),
        (message("note", priority="urgent"), False, None, False, "next"),
        (message("decision"), False, None, False, "next"),
        (message("answer"), True, offer("done", outcome="answered"), True, "next"),
        (message("answer"), True, offer("done", outcome="timed_out"), True, "next"),
        (message("answer"), True, offer("done", outcome="canceled"), True, "run"),
        (message("fail"), True, offer("done", outcome="superseded"), True, "run"),
        (message("reject"), True, offer("done", replaced=True), True, "run"),
        (message("notice"), True, offer("done", outcome="canceled"), True, "next"),
        (message("update"), True, offer("active"), True, "run"),
        (message("update", priority="urgent"), True, offer("active"), True, "next"),
        (message("update"), True, offer("active"), False, "next"),
        (message("update"), True, offer("task"), False, "early"),
        (message("update"), True, offer("done", outcome="answered"), False, "run"),
    ],
)
def test_where_a_message_waits(sent, named, own_offer, to_asker, lane):
    assert scheduling.lane_of(sent, named, own_offer and message(), own_offer, to_asker) == lane


def test_replies_to_what_a_person_typed_are_cards_but_their_update_reaches_the_worker():
    typed = message(by_human=True)
    found = [scheduling.lane_of(message("update"), True, typed, offer("active"), it) for it in (True, False)]
    assert found == ["card", "next"]


def test_a_strangers_mail_is_held_but_a_reply_only_from_one_who_was_removed():
    ana, closed, hostile = member("ana"), member(everyone_is_peer=False), member(removed="ana")
    assert [scheduling.is_held(message(), ana, it) for it in (member(), closed, hostile)] == [False, True, True]
    assert [scheduling.is_held(message(re="r"), ana, it) for it in (closed, hostile)] == [False, True]
    assert [scheduling.is_held(message(), it, closed) for it in (None, closed)] == [False, False]


@pytest.mark.parametrize(
    ("fields", "activity", "sizes", "rejected"),
    [
        ({"status": "idle"}, "idle", {}, []),
        ({"status": "idle"}, "idle", {"task": 1}, QUEUES[1:]),
        ({"status": "idle", "auto": "off"}, "idle", {"task": 1}, []),
        ({"status": "working"}, "working", {"task": 1}, []),
        ({"status": "working"}, "on a request", {}, QUEUES[1:]),
        ({"status": "waiting"}, "waiting", {}, ["task"]),
        ({"status": "blocked"}, "waiting", {}, []),
    ],
)
def test_what_a_busy_member_turns_down(fields, activity, sizes, rejected):
    assert [lane for lane in QUEUES if scheduling.is_too_busy(agent(**fields), lane, activity, sizes)] == rejected


def test_a_waiting_member_takes_only_sub_requests_from_a_pool():
    cases = [("idle", True, False), ("waiting", True, True), ("waiting", True, False), ("idle", False, True)]
    assert [scheduling.takes_from_pool(*it) for it in cases] == [True, True, False, False]


def test_which_kinds_wake_nobody():
    def quiet(from_asker=False, **fields):
        return {kind for kind in KINDS if not scheduling.wakes(message(kind, **fields), from_asker)}

    assert quiet() == quiet(priority="high") == {"note", "update", "fyi"}
    assert quiet(priority="urgent") == quiet(from_asker=True) == {"fyi"}


@pytest.mark.parametrize(
    ("sent", "sender", "from_asker", "counts"),
    [
        (message(), agent(run="team"), False, True),
        (message(), agent(run="human"), False, False),
        (message(), member(), False, False),
        (message(by_human=True), agent(), False, False),
        (message("answer"), agent(), False, False),
        (message("update"), agent(), False, False),
        (message("update"), agent(), True, True),
    ],
)
def test_the_brake_counts_only_what_an_unattended_model_sends_to_wake_another(sent, sender, from_asker, counts):
    assert scheduling.spends_a_wake(sent, sender, from_asker) is counts


def test_a_budget_of_no_wakes_is_not_taken_for_the_default():
    assert [scheduling.wake_budget(Settings(wakes=it)) for it in (None, 0, 7)] == [100, 0, 7]
