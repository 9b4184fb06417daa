"""Mail that waits: for a human, for a blocked worker, for a model call to ride with, or for the machine to wake."""

import pytest

from core.local import DAY, MINUTE, crash, deliver, unread, woken_with
from core.probes import turn
from rig.ids import short

# The brake, and strangers


@pytest.mark.parametrize("names", [("ana", "zed"), ("zed", "ana")])
def test_the_human_is_told_once_of_each_sender_that_is_braked(local, bo, names):
    local.team.budget(wakes=1)
    for agent in map(local.agent, names):
        assert [local.state(agent.ask("bo", "x")) for _ in range(3)] == ["queued", "held", "held"]
    assert [text.split()[0] for text in unread(local.human())] == list(names)


def test_a_budget_of_nothing_holds_the_first_wake_and_no_note(local, bo):
    local.team.budget(wakes=0)
    ana = local.agent("ana")
    assert (local.state(ana.ask("bo", "x")), local.state(ana.tell("bo", "y"))) == ("held", "queued")


def test_a_prompt_lets_through_only_what_the_brake_holds_of_that_agent(local, bo, cy):
    local.team.budget(wakes=1)
    agents = [local.agent(name) for name in ("ana", "max", "zed")]
    braked = [[agent.ask("bo", text) for text in "xy"][1] for agent in agents]
    cy.remove_peer("max")
    unwanted = agents[1].tell("cy", "x")
    agents[1].run_started(by_human=True)
    assert [local.state(it) for it in (*braked, unwanted)] == ["held", "queued", "held", "held"]


def test_held_mail_cannot_be_marked_as_seen(local, ana, bo):
    bo.remove_peer("ana")
    note = ana.tell("bo", "x")
    bo.mark_seen([note.id])
    assert local.state(note) == "held"


# Blocked workers


def at_work(local, asker, name="bo", to=None):
    worker = local.agent(name, labels=["qa"])
    request = asker.ask(to or name, "x", any=bool(to))
    deliver(worker)
    return worker, request


def test_the_asker_of_pooled_work_that_has_begun_is_woken_when_its_worker_is_blocked(local, ana):
    bo, request = at_work(local, ana, to="@qa")
    bo.blocked("may I?")
    turn(local, 2 * MINUTE)
    warning = f'bo is blocked ("may I?"), and the question {request.id} is still open. Wait, or cancel it.'
    assert woken_with(ana) == [warning]


def test_more_work_for_a_blocked_worker_does_not_put_the_warning_off(local, ana, cy):
    bo, _ = at_work(local, ana)
    bo.blocked("may I?")
    turn(local, MINUTE)
    cy.ask("bo", "y")
    turn(local, MINUTE)
    assert len(woken_with(ana)) == 1


@pytest.mark.parametrize("name", ["bo", "zed"])
def test_a_worker_that_is_back_takes_back_the_warning_and_not_its_own_update(local, ana, name):
    worker, request = at_work(local, ana, name)
    worker.send(None, "look at this", "update", re=request.id, priority="urgent")
    worker.blocked("may I?")
    turn(local, 2 * MINUTE)
    assert len(unread(ana)) == 2
    worker.blocked(None)
    assert unread(ana) == ["look at this"]


def test_news_of_a_crash_stays_when_a_warning_is_taken_back(local, ana):
    crash(at_work(local, ana)[0])
    local.team.roster()
    turn(local, 2 * MINUTE)
    (news,) = unread(ana)
    bo = local.agent("bo")
    bo.blocked("may I?")
    turn(local, 2 * MINUTE)
    bo.blocked(None)
    assert unread(ana) == [news]


def test_a_warning_that_is_on_its_way_to_the_model_is_not_taken_back(local):
    ana = local.agent("ana")
    bo, _ = at_work(local, ana)
    bo.blocked("may I?")
    turn(local, 2 * MINUTE)
    (warning,) = ana.take_mail(injects_while_running=True).deliveries
    bo.blocked(None)
    assert local.state(warning.message) == "delivered"


@pytest.mark.parametrize("auto", ["on", "digest", "off"])
def test_a_block_holds_up_a_queued_request_only_if_that_would_have_woken_the_worker(local, ana, auto):
    bo = local.agent("bo")
    bo.auto(auto)
    ana.ask("bo", "x")
    bo.blocked("may I?")
    assert unread(local.human()) == (['bo is blocked: "may I?".'] if auto == "on" else [])


def test_a_block_holds_up_a_pool_whose_other_taker_is_offline(local, ana):
    local.member("cy", labels=["qa"])
    local.agent("bo", labels=["qa"]).blocked("may I?")
    ana.ask("@qa", "x", any=True)
    assert unread(local.human()) == ['bo is blocked: "may I?".']


def test_the_human_hears_of_a_failing_model_until_a_run_ends_well(local, ana):
    bo, _ = at_work(local, ana)
    bo.run_failed("down", failure="outage")
    turn(local, 15)
    assert len(unread(local.human())) == 1
    deliver(bo)
    bo.run_ended()
    assert unread(local.human()) == []


@pytest.mark.parametrize("mail", ["question", "note"])
def test_only_mail_that_should_have_woken_a_member_is_stuck(local, ana, mail):
    ana.send(local.agent("bo").name, "y", mail)
    turn(local, 10 * MINUTE)
    assert bool(local.team.stuck_mail()) == (mail == "question")


# Riding along


@pytest.mark.parametrize(("mark_seen", "state"), [(True, "seen"), (False, "queued")])
def test_a_script_on_digest_is_shown_a_request_as_it_is_a_note(local, ana, bo, mark_seen, state):
    bo.auto("digest")
    request = ana.ask("bo", "x")
    assert bo.recv(0, notes=True, mark_seen=mark_seen).message.id == request.id
    assert local.state(request) == state


def test_a_digest_counts_the_requests_that_did_not_fit(local, ana):
    bo = local.agent("bo")
    bo.auto("digest")
    for _ in range(5):
        ana.ask("bo", "x" * 600)
    shown, text = bo.riders(new_run=True)
    assert f"{5 - len(shown)} more" in text


def test_decisions_and_open_requests_are_told_to_a_new_conversation_and_not_with_later_news(local, ana, cy):
    ana.tell("cy", "We use SQLite", "decision")
    bo = local.agent("bo")
    request = bo.ask("cy", "x")
    _, first = bo.riders(new_run=True)
    local.member("di")
    _, later = bo.riders(new_run=True)
    assert [("SQLite" in text, short(request.id) in text) for text in (first, later)] == [(True, True), (False, False)]
    assert "di" in later


def test_a_script_is_told_each_decision_once_and_nothing_of_its_own_requests(local, ana, bo, cy):
    request = bo.ask("cy", "x")
    for to, text in (("cy", "SQLite"), ("bo", "Python"), ("cy", "Linux")):
        local.now += 1
        ana.tell(to, text, "decision")
    text = bo.recv(0).text
    assert [text.count(it) for it in ("SQLite", "Python", "Linux", request.id)] == [1, 1, 1, 0]


# Sleep


@pytest.mark.parametrize(
    ("boot", "slept", "state"),
    [("m", 3, "queued"), ("m", 2, "timed_out"), ("a", 3, "timed_out"), ("z", 3, "timed_out")],
)
def test_a_sleep_of_over_two_seconds_within_one_boot_is_not_counted(local, ana, bo, monkeypatch, boot, slept, state):
    monkeypatch.setattr("teammates.system.sleep.boot", lambda: "m")
    local.set_engines(slept=lambda: -1000)
    request = ana.ask("bo", "x")
    monkeypatch.setattr("teammates.system.sleep.boot", lambda: boot)
    local.set_engines(slept=lambda: -1000 + slept)
    local.now += DAY
    assert local.state(request) == state
