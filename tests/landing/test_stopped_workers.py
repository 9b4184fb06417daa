"""What becomes of a task from a pool whose agent is stopped on purpose, as at the end of `team work`."""

import pytest

from core.local import DAY, HOUR, MINUTE, crash, deliver
from demo.sandbox import until
from landing.stepped import stepped
from rig.project import write
from teammates.guard.scheduling import ASKING_REASON
from teammates.protocol.names import PERMISSION_THREAD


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
