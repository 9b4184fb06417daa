"""What becomes of a task from a pool whose agent is stopped on purpose, as at the end of `team work`."""

import pytest

from core.local import DAY, HOUR, MINUTE, crash, deliver
from demo.sandbox import until
from landing.stepped import stepped
from rig.project import write
from teammates.commands import plan_waiting
from teammates.guard.scheduling import ASKING_REASON
from teammates.protocol import limits
from teammates.protocol.names import PERMISSION_THREAD
from teammates.ui.needs import all_needs


@pytest.fixture
def project():
    with stepped() as project:
        project.tie()
        yield project


def start(project, name):
    folder = project.worker(name).folder
    return project.local.agent(name, labels=["dev"], folder=str(folder)), folder


def take(agent):
    """Its folder is switched first."""
    return until(lambda: deliver(agent), "a delivery")


def begin(project):
    """bo has half done a task."""
    bo, folder = start(project, "bo")
    task = project.human.ask("@dev", "Paint it", "task", any=True)
    take(bo)
    write(folder, {"half.txt": "begun"})
    return bo, task


def ask_and_get_an_answer(project, bo, task, meanwhile):
    question = bo.reply("Which colour?", task.id, "clarify")
    bo.run_ended()
    meanwhile(bo)
    project.human.reply("Purple.", question.id)


def holder_and_attempt(project, task):
    ((name, receipt),) = project.team.show(task.id).receipts.items()
    return name, receipt.attempt


def test_it_stays_with_its_worker_from_the_morning_to_the_next_night(project):
    bo, task = begin(project)
    ask_and_get_an_answer(project, bo, task, lambda bo: bo.close())
    for _ in range(16):
        project.later(HOUR)
    assert not project.code.can_move(kept=())
    bo, _ = start(project, "bo")
    assert take(bo)[0].message.body == "Purple."
    assert holder_and_attempt(project, task) == ("bo", 1)


def test_a_night_is_not_over_while_its_last_worker_asks_for_a_permission(project):
    bo, _ = begin(project)
    bo.ask("human", "May I use Bash?\n| make", thread=PERMISSION_THREAD)
    bo.blocked(ASKING_REASON)
    assert project.code.can_move(kept=())


def test_after_a_day_it_goes_back_to_its_pool_at_no_cost(project):
    bo, task = begin(project)
    bo.close()
    project.later(DAY + MINUTE)
    assert holder_and_attempt(project, task) == ("@dev", 1)


def test_another_member_takes_it_over_with_its_work(project):
    bo, task = begin(project)
    bo.close()
    cy, folder = start(project, "cy")
    project.later(MINUTE)
    assert (holder_and_attempt(project, task), project.code.can_move(kept=())) == (("bo", 1), True)
    project.later(MINUTE + 1)
    take(cy)
    assert (holder_and_attempt(project, task), (folder / "half.txt").read_text()) == (("cy", 1), "begun")


def test_the_next_worker_is_told_what_the_asker_has_answered(project):
    bo, task = begin(project)
    ask_and_get_an_answer(project, bo, task, lambda bo: None)
    take(bo)
    cy, _ = start(project, "cy")
    crash(bo)
    project.later(HOUR)
    (delivery,) = take(cy)
    assert "| Earlier, bo asked: Which colour?\n" in delivery.text
    assert "): Purple.\n" in delivery.text


def test_a_new_conversation_is_told_what_the_asker_has_answered(project):
    bo, task = begin(project)
    ask_and_get_an_answer(project, bo, task, meanwhile=lambda _: None)
    take(bo)
    bo.run_failed("too long", failure="overflow", starts_over=True)
    bo.new_session("another")
    assert "Purple." in take(bo)[0].text


def test_so_is_one_that_has_been_summarised(project):
    bo, task = begin(project)
    ask_and_get_an_answer(project, bo, task, meanwhile=lambda _: None)
    take(bo)
    bo.compacted()
    assert "Purple." in bo.riders(new_run=False)[1]


def fail_in_turn(project, agent, failures):
    """Its backoff is waited out before each."""
    for failure in failures:
        project.later(16 * MINUTE)
        take(agent)
        agent.run_failed("The provider says no.", failure=failure)


@pytest.mark.long_repeats
@pytest.mark.parametrize("failure", ["credit", "login", "model"])
def test_a_night_ends_once_its_last_worker_is_refused_three_times_and_goes_on_after_a_restart(project, failure):
    bo, task = begin(project)
    bo.run_failed("The provider says no.", failure=failure)
    fail_in_turn(project, bo, [failure])
    assert project.code.can_move(kept=["bo"])
    fail_in_turn(project, bo, [failure])
    assert not project.code.can_move(kept=["bo"])
    (obstacle,) = plan_waiting.obstacles(project.code, ["@dev"])
    assert "(The provider says no.), so the tasks wait. Mend the model's name, the login or key" in obstacle
    assert [need.cure("team")[:21] for need in all_needs(project.team)] == ["mend its model's name"]

    bo.close()
    bo, _ = start(project, "bo")
    take(bo)
    bo.run_failed("Overloaded.", failure="outage")
    assert (project.code.can_move(kept=["bo"]), holder_and_attempt(project, task)) == (True, ("@dev", 1))


def test_a_second_night_that_is_refused_ends_as_soon_as_the_first(project):
    bo, _ = begin(project)
    bo.run_failed("No such model.", failure="model")
    fail_in_turn(project, bo, ["model", "model"])
    bo.close()
    bo, _ = start(project, "bo")
    for seconds in (0, 16, 61):
        project.later(seconds)
        assert take(bo)
        bo.run_failed("No such model.", failure="model")
    assert not project.code.can_move(kept=["bo"])


@pytest.mark.long_repeats
@pytest.mark.parametrize("failures", [["outage"] * 3, ["limit"] * 3, ["model", "model", "outage", "model"]])
def test_a_night_waits_for_what_may_pass(project, failures):
    bo, _ = begin(project)
    bo.run_failed("Overloaded.", failure="outage")
    fail_in_turn(project, bo, failures)
    assert project.code.can_move(kept=["bo"])


def test_a_night_waits_for_one_worker_s_outage_although_another_is_refused(project):
    bo, _ = begin(project)
    bo.run_failed("No such model.", failure="model")
    fail_in_turn(project, bo, ["model", "model"])
    cy, _ = start(project, "cy")
    take(cy)
    cy.run_failed("Overloaded.", failure="outage")
    assert (project.code.can_move(kept=["bo", "cy"]), plan_waiting.obstacles(project.code, ["@dev"])) == (True, [])


@pytest.mark.long_repeats
@pytest.mark.parametrize("kind", ["clarify", "question"])
@pytest.mark.parametrize("trouble", ["stopped", "model error"])
def test_an_answer_follows_its_task_to_the_next_worker_and_does_not_wake_the_last(project, kind, trouble):
    bo, task = begin(project)
    question = bo.reply("Which colour?", task.id, "clarify") if kind == "clarify" else bo.ask("human", "Which colour?")
    bo.run_ended()
    answer = project.human.reply("Purple.", question.id)
    cy, _ = start(project, "cy")
    if trouble == "stopped":
        bo.close()
    else:
        take(bo)
        bo.run_failed("Overloaded.", [answer.id], "outage")
    project.later(3 * MINUTE)
    (delivery,) = take(cy)
    assert "| Earlier, bo asked: Which colour?\n" in delivery.text and "): Purple.\n" in delivery.text
    bo.close()
    bo, _ = start(project, "bo")
    question = project.human.ask("bo", "Are you there?")
    (delivery,) = take(bo)
    assert delivery.ids == [question.id, answer.id]


def test_a_night_waits_only_so_long_for_trouble_with_landing_to_pass(project):
    bo, task = begin(project)
    bo.reply("Done", task.id)
    bo.close()
    project.code.set_trouble("the remote is down")
    project.local.now += limits.TROUBLE_SECONDS - 1
    assert project.code.can_move(kept=())
    project.local.now += 1
    assert not project.code.can_move(kept=())


def test_a_night_is_not_over_while_a_worker_has_mail_that_is_about_to_wake_it(project):
    start(project, "bo")
    assert not project.code.can_move(kept=())
    project.human.ask("bo", "Which colour?")
    assert project.code.can_move(kept=())
