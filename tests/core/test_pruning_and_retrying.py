"""Pruning changes nothing about what may be retried or repeated, and a retry leaves no earlier ending standing."""

from pathlib import Path

import pytest

from core.local import DAY, MINUTE, crash, deliver, woken_with
from core.probes import prune, refused
from teammates import Refused
from teammates.ui.needs import all_needs


def prune_a_month_later(local):
    """Let a month pass in a pause, so that no timer fires, and prune all that may go."""
    local.team.pause()
    local.now += 30 * DAY
    local.team.pause(False)
    with local.member("filler") as filler:
        filler.tell("filler", "The newest message always stays")
    prune(local, DAY)


def is_pruned(local, message):
    return message.id not in [it.id for it in local.team.history(None)]


@pytest.fixture
def dead_part(local, ana, bo):
    """A dead letter from bo, whose parent ana has then canceled."""
    task = ana.ask("bo", "Build it", "task")
    bo.recv(0)
    local.member("cy").close()
    part = bo.ask("cy", "A part", "task")
    for _ in range(3):
        cy = local.agent("cy")
        deliver(cy)
        crash(cy)
        local.team.roster()
    ana.cancel(task.id)
    woken_with(bo)
    assert local.state(part) == "dead"
    return part


def test_the_part_of_a_canceled_task_is_not_retried_once_that_is_pruned(local, bo, dead_part):
    prune_a_month_later(local)
    assert dead_part.parent not in [it.id for it in local.team.history(None)]
    with refused(local, "not_wanted"):
        bo.retry(dead_part.id)
    bo.retry()
    assert local.state(dead_part) == "canceled"


def test_the_cure_for_a_dead_letter_that_cannot_be_retried_is_to_cancel_it(local, dead_part):
    assert [need.cure_template for need in all_needs(local.team) if need.kind == "dead"] == ["{team} cancel {id}"]


def test_a_superseded_request_is_not_retried_once_its_successor_is_pruned(local, ana, bo, cy):
    old = ana.ask("bo", "The old way", "task")
    bo.reply("It broke", old.id, "fail")  # which stays unread, and so keeps the request
    new = ana.ask("cy", "The new way", "task", supersedes=old.id)
    ana.wait(cy.reply("Done", new.id).re, 0)
    prune_a_month_later(local)
    assert (is_pruned(local, old), is_pruned(local, new)) == (False, True)
    with refused(local, "not_wanted"):
        ana.retry(old.id)


def test_an_answers_file_stays_while_a_request_that_came_after_it_is_open_or_can_be_retried(local, ana, bo, cy):
    Path("result.txt").write_text("42")
    first = ana.ask("bo", "Make it", "task")
    second = ana.ask("cy", "Use it", "task", after=[first.id])
    (file,) = bo.reply("See the file", first.id, attach=["result.txt"]).attachments
    ana.wait(first.id, 0)
    prune_a_month_later(local)
    cy.reply("It broke", cy.recv(0).message.id, "fail")  # which stays unread, and so keeps the request
    prune_a_month_later(local)
    ana.retry(second.id)
    assert file.path in cy.recv(0).text
    assert Path(file.path).read_text() == "42"
    cy.reply("Used", second.id)
    ana.inbox(mark_read=True)
    prune_a_month_later(local)
    assert is_pruned(local, first) and not Path(file.path).exists()


def test_a_key_knows_its_files_after_its_message_is_pruned(local, ana, bo):
    Path("report.txt").write_text("one")
    first = ana.tell("bo", "The report", id="k", attach=["report.txt"])
    bo.inbox(mark_read=True)
    prune_a_month_later(local)
    assert is_pruned(local, first)
    assert ana.tell("bo", "The report", id="k", attach=["report.txt"]).id == first.id
    Path("report.txt").write_text("two")
    with pytest.raises(Refused, match="different message"):
        ana.tell("bo", "The report", id="k", attach=["report.txt"])


def test_a_worker_is_not_told_to_stop_a_request_that_has_come_again(local, ana):
    worker = local.agent("bo")
    task = ana.ask("bo", "Build it", "task", deadline="1m")
    deliver(worker)
    worker.reply("Under way", task.id, "update")
    worker.run_ended()
    local.now += MINUTE
    assert local.state(task) == "timed_out"
    ana.retry(task.id)
    assert [delivery.ids for delivery in deliver(worker)] == [[task.id]]


def test_an_asker_is_not_woken_by_an_ending_that_a_retry_has_undone(local, bo):
    asker = local.agent("ana")
    task = asker.ask("bo", "Build it", "task")
    bo.reply("It broke", bo.recv(0).message.id, "fail")
    local.human().retry(task.id)
    assert deliver(asker) == []
    answer = bo.reply("Done", bo.recv(0).message.id)
    (delivery,) = deliver(asker)
    assert (delivery.message.id, [note.kind for note in delivery.notes]) == (answer.id, ["fail", "update"])


def test_a_pools_request_is_stuck_if_all_who_are_there_have_rejected_it(local, ana):
    local.agent("cy", labels=["QA"]).close()
    bo = local.agent("bo", labels=["QA"])
    task = ana.ask("@QA", "Test it", "task", any=True)
    deliver(bo)
    assert all_needs(local.team) == []
    bo.reply("No", task.id, "reject")
    bo.run_ended()
    assert [(need.kind, need.id) for need in all_needs(local.team)] == [("stuck", task.id)]
