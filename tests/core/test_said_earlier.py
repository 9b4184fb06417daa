"""What a request brings when it comes again: the answers and updates that its workers were given, and nothing else."""

import pytest

from core.local import MINUTE, Wire, crash, deliver
from rig.ids import short
from teammates import Refused
from teammates.protocol.names import PERMISSION_THREAD


@pytest.fixture
def worker(local):
    return local.agent("bo", labels=["dev"])


@pytest.fixture
def task(ana, worker):
    task = ana.ask("@dev", "Build it", "task", any=True)
    deliver(worker)
    return task


def move_on(local, worker):
    """Return the next taker, and the lines of its frame that follow the task's own text."""
    cy = local.agent("cy", labels=["dev"])
    worker.run_failed("Overloaded.", failure="outage")
    (delivery,) = deliver(cy)
    return cy, after_body(delivery)


def after_body(delivery):
    return delivery.text.partition("| Build it\n")[2].partition("[end ")[0].splitlines()


def test_permissions_are_not_passed_on_and_crowd_no_answer_out(local, ana, worker, task):
    answer = ana.reply("Purple.", worker.ask("ana", "Which colour?").id)
    deliver(worker)
    for _ in range(5):
        question = worker.ask("human", "May I delete the build?", thread=PERMISSION_THREAD)
        local.human().as_typed().reply("yes", question.id)
    _, lines = move_on(local, worker)
    assert lines == ["| Earlier, bo asked: Which colour?", f"| ana answered ({short(answer.id)}): Purple."]


@pytest.mark.parametrize("whose", ["a bystander's", "its human's", "held"])
def test_an_answer_that_no_worker_may_read_is_not_passed_on(local, ana, worker, task, whose):
    di = local.member("di")
    asker = {"a bystander's": local.member("ed"), "its human's": worker.as_human(), "held": worker}[whose]
    question = asker.ask("di", "What is the secret?", parent=task.id)
    if whose == "held":
        worker.remove_peer("di")
    answer = di.reply("Swordfish.", question.id)
    cy, lines = move_on(local, worker)
    assert (lines, cy.may_read(answer.id)) == ([], False)


@pytest.mark.parametrize("was_read", [True, False])
def test_the_asker_s_update_follows_its_task_and_does_not_wake_the_last_worker(local, ana, worker, task, was_read):
    ana.cancel(ana.reply("Use port 1.", task.id, "update").id)
    update = ana.reply("Use port 8080.", task.id, "update")
    worker.reply("Half done.", task.id, "update")
    if was_read:
        deliver(worker)
    _, lines = move_on(local, worker)
    local.now += MINUTE
    assert (lines, deliver(worker)) == ([f"| Earlier, ana added ({short(update.id)}): Use port 8080."], [])


def test_an_update_that_is_still_on_its_way_comes_once(local, ana, worker):
    task = ana.ask("bo", "Build it", "task")
    deliver(worker)
    ana.reply("Use port 8080.", task.id, "update")
    crash(worker)
    assert "".join(delivery.text for delivery in deliver(local.agent("bo"))).count("Use port 8080.") == 1


def test_a_new_conversation_is_told_what_the_last_one_was(ana, worker, task):
    answer = ana.reply("Purple.", worker.reply("Which colour?", task.id, "clarify").id)
    deliver(worker)
    worker.new_session("another")
    (delivery,) = deliver(worker)
    assert after_body(delivery) == [
        "| Earlier, bo asked: Which colour?",
        f"| ana answered ({short(answer.id)}): Purple.",
    ]


def test_the_next_worker_can_read_a_long_answer_and_its_files(local, ana, worker, task, tmp_path):
    (tmp_path / "colours.txt").write_text("purple")
    answer = ana.reply("Purple. " * 200, worker.ask("ana", "Which colour?").id, attach=[tmp_path / "colours.txt"])
    deliver(worker)
    cy, lines = move_on(local, worker)
    assert lines[2] == f'Shortened: the whole is in team_inbox {{"id":"{short(answer.id)}"}}'
    assert answer.attachments[0].path in lines[3]
    assert cy.read(answer.id).body == answer.body
    assert not local.member("di").may_read(answer.id)


def test_prune_keeps_an_answer_until_its_task_has_ended(local, ana, worker, task):
    def prune():
        local.now += MINUTE
        ana.tell("ana", "The newest message is never pruned.")
        return list(local.team.prune(local.now - 1, really=True))[-1].messages

    ana.reply("Purple.", worker.ask("ana", "Which colour?").id)
    deliver(worker)
    assert prune() == 0
    worker.reply("Done.", task.id)
    ana.wait(task.id, 0)
    assert prune() == 4


def test_a_request_that_failed_and_was_superseded_is_not_retried(ana, worker, task):
    worker.reply("It cannot be done.", task.id, "fail")
    successor = ana.ask("bo", "Build less", "task", supersedes=task.id)
    with pytest.raises(Refused, match=f"{successor.id} has superseded {task.id}"):
        ana.retry(task.id)


def test_an_asker_who_has_moved_can_steer_its_worker(tmp_path):
    with Wire.of(tmp_path, 3) as wire:
        ana, bo = wire.a.member("ana"), wire.b.agent("bo")
        wire.flush()
        task, pooled = ana.ask("bo", "Build it", "task"), ana.ask("@qa", "Test it", "task", any=True)
        wire.flush()
        deliver(bo)
        ana = wire.move("ana")
        update = ana.reply("Use port 8080.", task.id, "update")
        wire.flush()
        assert [delivery.message.id for delivery in deliver(bo)] == [update.id]
        with pytest.raises(Refused, match="knows who has it"):
            ana.reply("Use port 8080.", pooled.id, "update")
        bo.reply("Done.", task.id)
        wire.flush()
        with pytest.raises(Refused, match="Nobody has"):
            ana.reply("Use port 80.", task.id, "update")
