"""Which run is stopped when a request is called off, and what that costs the worker's other requests."""

import pytest

from core.local import MINUTE, deliver, ids
from core.probes import refused


@pytest.fixture
def worker(local):
    return local.agent("bo")


def answer_urgent_question(ana, worker, cy, task):
    question = ana.ask("bo", "Quick?", priority="urgent")
    assert ids(deliver(worker)) == [question.id]
    worker.reply("Yes", question.id)


def answer_two_urgent_questions(ana, worker, cy, task):
    for _ in range(2):
        answer_urgent_question(ana, worker, cy, task)


def answer_clarify(ana, worker, cy, task):
    part = worker.ask("cy", "Do a part", "task")
    clarify = cy.reply("Which?", part.id, "clarify")
    assert ids(deliver(worker)) == [clarify.id]
    worker.reply("That", clarify.id)


def be_woken_by_update(ana, worker, cy, task):
    worker.reply("Under way", task.id, "update")
    worker.run_ended()
    update = ana.reply("Also the docs", task.id, "update")
    assert ids(deliver(worker)) == [update.id]


INTERRUPTIONS = [answer_urgent_question, answer_two_urgent_questions, answer_clarify, be_woken_by_update]


@pytest.mark.parametrize("meanwhile", INTERRUPTIONS)
def test_a_cancel_stops_a_run_that_has_gone_back_to_the_request(local, ana, worker, cy, task, meanwhile):
    meanwhile(ana, worker, cy, task)
    assert not worker.is_stopping()
    ana.cancel(task.id)
    assert worker.is_stopping()
    with refused(local, "not_wanted"):
        worker.ask("cy", "More of it", "task")


@pytest.mark.parametrize("meanwhile", INTERRUPTIONS)
def test_so_does_its_limit(local, ana, worker, cy, meanwhile):
    task = ana.ask("bo", "Build it", "task", limit="5m")
    deliver(worker)
    meanwhile(ana, worker, cy, task)
    local.now += 5 * MINUTE
    assert (local.state(task), worker.is_stopping()) == ("timed_out", True)


def test_an_update_to_another_request_does_not_hide_a_run_from_a_cancel(local, ana, worker, cy, task):
    worker.ask("cy", "Do a part", "task")
    worker.run_ended()
    urgent = ana.ask("bo", "This first", "task", priority="urgent")
    deliver(worker)
    ana.reply("No hurry", task.id, "update")
    deliver(worker)
    ana.cancel(urgent.id)
    assert worker.is_stopping()


def test_a_cancel_stops_the_run_for_an_earlier_try(local, ana, worker, cy):
    task = ana.ask("bo", "Build it", "task", deadline="1m")
    deliver(worker)
    local.now += MINUTE
    ana.retry(task.id)
    ana.cancel(task.id)
    assert worker.is_stopping()
    worker.run_ended()
    assert "ended as canceled" in deliver(worker)[-1].text


def test_a_run_for_a_question_goes_on_when_a_request_that_only_waits_is_canceled(ana, worker, cy, task):
    worker.ask("cy", "Do a part", "task")
    worker.run_ended()
    question = ana.ask("bo", "And this?")
    deliver(worker)
    worker.reply("Yes", question.id)
    ana.cancel(task.id)
    assert not worker.is_stopping()


def test_an_update_on_a_request_that_only_waits_does_not_make_the_run_its_own(local, ana, worker, cy, task):
    worker.ask("cy", "Do a part", "task")
    worker.run_ended()
    local.now += 1
    ana.ask("bo", "This first", "task", priority="urgent")
    deliver(worker)
    local.now += 1
    worker.reply("Still waiting", task.id, "update")
    ana.cancel(task.id)
    assert not worker.is_stopping()


def test_a_cancel_stops_a_run_that_the_end_of_a_job_has_begun(ana, worker, task):
    worker.run_ended(background=True)
    worker.run_started(by_human=False)
    ana.cancel(task.id)
    assert worker.is_stopping()


def test_a_run_for_a_try_that_has_timed_out_is_told_to_stop_although_there_is_another(local, ana, worker):
    task = ana.ask("bo", "Build it", "task", deadline="1m")
    deliver(worker)
    local.now += MINUTE
    ana.retry(task.id)
    assert [it.message.kind for it in deliver(worker)] == ["notice"]


def test_a_script_that_has_read_of_a_cancel_may_ask_whatever_other_mail_it_has(ana, bo, cy):
    task = ana.ask("bo", "Build it", "task")
    bo.recv(0)
    ana.cancel(task.id)
    bo.inbox(mark_read=True)
    cy.reply("Yes", bo.ask("cy", "One thing").id)
    assert bo.ask("cy", "Another").parent is None


def interrupt(worker, cy):
    """Have the run stopped for a question."""
    question = cy.ask("bo", "Quick?", priority="urgent")
    deliver(worker)
    cy.cancel(question.id)
    assert worker.is_stopping()
    worker.run_ended()
    return question


@pytest.mark.parametrize("has_updated", [False, True])
def test_runs_that_are_stopped_for_other_requests_cost_a_task_nothing(local, worker, cy, task, has_updated):
    if has_updated:
        worker.reply("Under way", task.id, "update")
    for _ in range(3):
        question = interrupt(worker, cy)
        notice, again = deliver(worker)
        assert (notice.message.re, again.message.id, again.attempt) == (question.id, task.id, 1)
    worker.run_ended()
    assert ["reminder" in it.text for it in deliver(worker)] == [True]


def test_such_a_task_goes_on_although_another_request_waits(worker, cy, task):
    waiting = cy.ask("bo", "And this?", priority="urgent")
    deliver(worker)
    worker.reply("Which?", waiting.id, "clarify")
    interrupt(worker, cy)
    assert ids(deliver(worker))[1:] == [task.id]


def test_its_worker_is_told_if_it_is_canceled_meanwhile(ana, worker, cy, task):
    question = interrupt(worker, cy)
    ana.cancel(task.id)
    assert [it.message.re for it in deliver(worker)] == [question.id, task.id]


def test_a_person_may_ask_for_anything_after_a_request_to_them_is_canceled(local, ana, cy):
    human = local.human()
    question = ana.ask("human", "Which?")
    human.recv(0)
    ana.cancel(question.id)
    assert human.ask("cy", "Something else").parent is None


@pytest.mark.parametrize("has_another", [False, True])
def test_a_script_can_send_no_part_of_a_canceled_task_until_it_has_been_told(local, ana, bo, cy, has_another):
    if has_another:
        ana.ask("bo", "An earlier one", "task")
        bo.recv(0)
        bo.ask("cy", "A part of that", "task")
    task = ana.ask("bo", "Build it", "task", priority="urgent")
    bo.recv(0)
    ana.cancel(task.id)
    with refused(local, "not_wanted"):
        bo.ask("cy", "A part", "task")
    assert bo.recv(0).message.kind == "notice"
    assert bo.ask("cy", "Something else", "task").parent != task.id
