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


def be_woken_by_clarify(ana, worker, cy, task):
    part = worker.ask("cy", "Do a part", "task")
    worker.run_ended()
    clarify = cy.reply("Which?", part.id, "clarify")
    assert ids(deliver(worker)) == [clarify.id]
    worker.reply("That", clarify.id)


def be_woken_by_job(ana, worker, cy, task):
    worker.run_ended(background=True)
    worker.run_started(by_human=False)


def answer_question_before_job_ends(ana, worker, cy, task):
    worker.run_ended(background=True)
    answer_urgent_question(ana, worker, cy, task)
    be_woken_by_job(ana, worker, cy, task)


def answer_question_after_job_ends(ana, worker, cy, task):
    be_woken_by_job(ana, worker, cy, task)
    answer_urgent_question(ana, worker, cy, task)


def ask_back_about_urgent_question(ana, worker, cy, task):
    question = ana.ask("bo", "Quick?", priority="urgent")
    deliver(worker)
    worker.reply("Which?", question.id, "clarify")


def ask_back_and_go_on_after_urgent_question(ana, worker, cy, task):
    question = ana.ask("bo", "Quick?", priority="urgent")
    deliver(worker)
    worker.reply("Which?", task.id, "clarify")
    worker.reply("Yes", question.id)


def be_handed_urgent_question(ana, worker, cy, task):
    ana.ask("bo", "Quick?", priority="urgent")
    assert worker.take_mail(True).deliveries


INTERRUPTIONS = [
    answer_urgent_question,
    answer_two_urgent_questions,
    answer_clarify,
    be_woken_by_update,
    be_woken_by_clarify,
    be_woken_by_job,
    answer_question_before_job_ends,
    answer_question_after_job_ends,
    ask_back_about_urgent_question,
    ask_back_and_go_on_after_urgent_question,
    be_handed_urgent_question,
]


@pytest.mark.parametrize("meanwhile", INTERRUPTIONS)
def test_what_a_run_does_next_belongs_to_the_request_that_it_has_gone_back_to(local, ana, worker, cy, task, meanwhile):
    meanwhile(ana, worker, cy, task)
    worker.usage(50_000, None)
    assert worker.last_served() == worker.ask("cy", "More of it", "task").parent == task.id
    assert local.team.show(task.id).spent.tokens == 50_000


def test_so_do_its_last_words(ana, worker, cy, task):
    worker.run_ended(text="I will begin soon")
    deliver(worker)
    answer_urgent_question(ana, worker, cy, task)
    worker.run_ended(text="It is in x.py")
    assert "It is in x.py" in ana.wait(task.id, 0).body


def test_the_end_of_a_run_belongs_to_the_request_that_it_closed_last(ana, worker, cy, task):
    answer_urgent_question(ana, worker, cy, task)
    worker.reply("Done", task.id)
    assert worker.last_served() == task.id
    question = ana.ask("bo", "And this?")
    deliver(worker)
    worker.reply("Yes", question.id)
    assert worker.last_served() == question.id


def test_an_answer_for_a_waiting_request_lets_the_run_finish_the_one_in_hand(ana, worker, cy, task):
    part = worker.ask("cy", "Do a part", "task")
    worker.run_ended()
    urgent = ana.ask("bo", "This first", "task", priority="urgent")
    deliver(worker)
    cy.reply("Done", part.id)
    deliver(worker)
    assert worker.last_served() == worker.ask("cy", "A part of this", "task").parent == urgent.id
    worker.reply("Done", urgent.id)
    assert worker.last_served() == task.id


def test_a_cancel_stops_the_run_that_mail_begins_which_came_too_late_for_the_last(ana, worker, task):
    urgent = ana.ask("bo", "This first", "task", priority="urgent")
    worker.take_mail(True)
    worker.run_ended([urgent.id], background=True)
    ana.cancel(urgent.id)
    assert (worker.is_stopping(), worker.last_served()) == (True, urgent.id)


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


def test_nor_does_it_take_the_run_over(local, ana, worker, cy, task):
    worker.ask("cy", "Do a part", "task")
    worker.run_ended()
    question = ana.ask("bo", "And this?")
    deliver(worker)
    ana.reply("No hurry", task.id, "update")
    deliver(worker)
    assert worker.last_served() == worker.ask("cy", "Do you know?").parent == question.id


def test_a_cancel_stops_a_run_that_is_answering_a_clarify_about_its_part(local, ana, worker, cy, task):
    part = worker.ask("cy", "Do a part", "task")
    worker.run_ended()
    cy.reply("Which?", part.id, "clarify")
    deliver(worker)
    ana.cancel(task.id)
    assert worker.is_stopping()
    with refused(local, "not_wanted"):
        worker.ask("cy", "More of it", "task")


def test_such_a_clarify_does_not_tie_that_parent_to_a_run_for_another_request(ana, worker, cy, task):
    part = worker.ask("cy", "Do a part", "task")
    worker.run_ended()
    ana.ask("bo", "And this?")
    deliver(worker)
    clarify = cy.reply("Which?", part.id, "clarify")
    deliver(worker)
    worker.reply("That", clarify.id)
    ana.cancel(task.id)
    assert not worker.is_stopping()


def test_a_task_may_send_a_part_after_a_question_that_interrupted_it_has_timed_out(local, ana, worker, cy, task):
    question = ana.ask("bo", "Quick?", priority="urgent", deadline="1m")
    deliver(worker)
    local.now += MINUTE
    worker.reply("Yes", question.id)
    assert worker.ask("cy", "Do a part", "task").parent == task.id


def test_a_run_that_is_told_of_a_blocked_part_is_for_its_parent(local, ana, worker, task):
    di = local.agent("di")
    worker.ask("di", "Do a part", "task")
    worker.run_ended()
    deliver(di)
    di.run_aborted()
    local.now += 3 * MINUTE
    assert "di is blocked" in deliver(worker)[0].text
    worker.usage(9000, None)
    ana.cancel(task.id)
    assert (worker.is_stopping(), ana.show(task.id).spent.tokens) == (True, 9000)


@pytest.mark.parametrize("is_retried", [False, True])
def test_no_part_is_sent_for_a_request_whose_deadline_has_just_passed(local, ana, worker, cy, task, is_retried):
    worker.ask("cy", "Do a part", "task")
    worker.run_ended()
    question = ana.ask("bo", "And this?", deadline="1m")
    deliver(worker)
    local.now += MINUTE
    if is_retried:
        ana.retry(question.id)
    fate = "and will come again" if is_retried else "as timed_out"
    with refused(local, "not_wanted", f"This is for {question.id}, which has ended {fate}, so nothing was sent."):
        worker.ask("cy", "Do you know?")
    deliver(worker)
    assert worker.ask("cy", "Something else").body == "Something else"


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


def test_a_run_that_a_job_has_begun_is_not_for_a_request_that_only_waits(ana, worker, cy, task):
    worker.run_ended(background=True)
    question = ana.ask("bo", "And this?")
    deliver(worker)
    worker.ask("cy", "Do you know?")
    be_woken_by_job(ana, worker, cy, task)
    assert worker.ask("cy", "A part", "task").parent == task.id
    ana.cancel(question.id)
    assert not worker.is_stopping()


def test_the_answer_to_a_clarify_takes_the_run_back_to_its_request(ana, worker, cy, task):
    urgent = ana.ask("bo", "This first", "task", priority="urgent")
    deliver(worker)
    ana.reply("That", worker.reply("Which?", urgent.id, "clarify").id)
    deliver(worker)
    assert worker.last_served() == worker.ask("cy", "A part", "task").parent == urgent.id


@pytest.mark.parametrize("kind", ["answer", "clarify"])
def test_so_does_news_of_a_part_if_the_request_in_hand_waits(local, ana, worker, cy, task, kind):
    part = worker.ask("cy", "Do a part", "task")
    local.now += 1
    ana.ask("bo", "This first", "task", priority="urgent")
    deliver(worker)
    worker.ask("ana", "A part of this", "task")
    cy.reply("Well", part.id, kind)
    deliver(worker)
    assert worker.ask("ana", "Do you know?").parent == task.id


def test_a_cap_that_is_reached_as_a_model_begins_to_wait_brings_no_reminder(local, worker, cy, task):
    local.team.budget(member="bo", tokens=100)
    worker.ask("cy", "Do a part", "task")
    worker.usage(200, None)
    assert worker.is_stopping()
    worker.run_ended()
    local.team.budget(member="bo", tokens=1000)
    assert task.id not in ids(deliver(worker))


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


def interrupt(worker, cy, background=False):
    """Have the run stopped for a question."""
    question = cy.ask("bo", "Quick?", priority="urgent")
    deliver(worker)
    cy.cancel(question.id)
    assert worker.is_stopping()
    worker.run_ended(background=background)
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


def test_such_a_task_goes_on_although_it_has_sent_a_part_away(worker, cy, task):
    worker.ask("cy", "Do one half, and I will do the other", "task")
    interrupt(worker, cy)
    assert ids(deliver(worker))[1:] == [task.id]


def test_such_a_task_goes_on_although_a_job_is_running(worker, cy, task):
    interrupt(worker, cy, background=True)
    assert ids(deliver(worker))[1:] == [task.id]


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
