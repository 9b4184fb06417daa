"""An answer is a proposal: it lands, or it comes back to its worker."""

import time

import pytest

from rig.ids import short
from rig.project import SOON
from teammates import Refused, Team


def test_a_task_lands_as_one_commit_and_only_then_is_answered(tied, ana, bo):
    start = tied.tip
    task = ana.ask("bo", "Add a greeting", "task")
    assert f"Work in {bo.folder}. Git is done for you" in bo.take(task).text
    assert tied.git("branch", "--show-current", cwd=bo.folder) == f"team/t/task-{task.id}"
    proposal = bo.answer(task, {"hello.txt": "hi\n", "b.txt": None})
    assert (proposal.change.files, proposal.change.landed) == (("b.txt", "hello.txt"), False)
    answer = ana.wait(task.id, SOON)
    assert (answer.id, answer.change.landed, answer.change.commit) == (proposal.id, True, tied.tip)
    assert (answer.change.base, answer.change.check) == (start, "passed")
    assert tied.git("log", "--format=%an|%s|%P", f"{start}..{tied.branch}") == f"bo|Add a greeting|{start}"
    assert f"Team-Task: {task.id}" in tied.git("log", "-1", tied.branch)
    assert (tied.landed("hello.txt"), tied.landed("b.txt"), tied.git("status", "--porcelain")) == ("hi", None, "")
    assert tied.run("show", task.id)["change"]["files"] == ["b.txt", "hello.txt"]


def test_a_task_with_no_change_is_answered_at_once(tied, ana, bo):
    task = ana.ask("bo", "Look around", "task")
    bo.do(task, {"build/out": "ignored"})
    assert ana.wait(task.id, 0).change.is_empty
    assert tied.run("show", task.id)["change"] is None


def test_the_next_task_begins_on_what_has_landed_and_is_told_of_it(tied, ana, bo):
    first = ana.ask("bo", "First", "task")
    second = ana.ask("bo", "Second", "task", after=[first.id])
    bo.do(first, {"one.txt": "1"})
    assert f"Your task {short(first.id)} has landed" in bo.take(second).text
    assert bo.read("one.txt") == "1"


def test_a_conflict_comes_back_with_markers_and_names_the_other_task(tied, ana, bo, cy):
    first, second = ana.ask("bo", "First", "task"), ana.ask("cy", "Second", "task")
    cy.take(second)
    bo.do(first, {"a.txt": "one\nbo\nthree\n"})
    tied.reaches(first, "answered")
    cy.answer(second, {"a.txt": "one\ncy\nthree\n"})
    text = cy.take(second).text
    assert f"It conflicts in a.txt with the task {short(first.id)} of bo" in text
    assert "<<<<<<<" in cy.read("a.txt")
    cy.answer(second)
    assert "markers of a conflict are still in a.txt" in cy.take(second).text
    cy.answer(second, {"a.txt": "one\nbo\ncy\nthree\n"})
    assert ana.wait(second.id, SOON).change.returns == 2
    assert tied.landed("a.txt") == "one\nbo\ncy\nthree"


def test_a_failing_change_returns_three_times_and_then_fails_with_its_branch_kept(tied, ana, bo):
    start = tied.tip
    task = ana.ask("bo", "Try", "task")
    bo.do(task, {"bad.txt": "BAD"})
    for number in (1, 2, 3):
        text = bo.take(task).text
        assert f"return {number} of 3" in text and "./bad.txt" in text
        bo.answer(task)
    notice = ana.wait(task.id, SOON)
    assert "ended as failed" in notice.body
    assert (tied.tip, tied.landed("bad.txt", f"team/t/task-{task.id}")) == (start, "BAD")
    ana.retry(task.id)
    bo.do(task, {"more.txt": "1"})
    assert "return 1 of 3" in bo.take(task).text and bo.read("bad.txt") == "BAD"


def test_a_task_that_passes_its_limit_keeps_its_branch_and_a_retry_goes_on_from_there(tied, ana, bo):
    task = ana.ask("bo", "Try", "task", limit="5m")
    bo.take(task)
    (bo.folder / "half.txt").write_text("half")
    with Team("t", clock=lambda: time.time() + 301) as later:
        assert later.show(task.id).receipts["bo"].reason.endswith(f"on the branch team/t/task-{task.id}")
    assert "Stop working on it" in bo.take().text
    bo.do(ana.ask("bo", "Something else", "task"), {"other.txt": "1"})
    assert tied.landed("half.txt", f"team/t/task-{task.id}") == "half"
    ana.retry(task.id)
    bo.take(task)
    assert bo.read("half.txt") == "half"


def test_a_worker_takes_its_next_task_while_one_is_checked_and_the_folder_follows(tied, ana, bo):
    first, second = ana.ask("bo", "First", "task"), ana.ask("bo", "Second", "task")
    tied.tie("--review", "human")
    bo.do(first, {"one.txt": "1"})
    bo.take(second)
    assert bo.read("one.txt") is None
    bo.answer(second, {"two.txt": "2"})
    tied.reaches(first, "in_review"), tied.reaches(second, "in_review")
    reviews = {it["parent"]: it["id"] for it in tied.run("pending")}
    tied.run("reply", reviews[first.id], "Say more", "--kind", "changes")
    tied.run("reply", reviews[second.id], "Fine", "--kind", "approve")
    assert "Say more" in bo.take(first).text
    assert bo.read("one.txt") == "1"
    assert ana.wait(second.id, SOON).change.review == "approved by user"


def test_a_reviewer_gets_exactly_the_proposed_commit_and_must_give_a_verdict(tied, ana, bo):
    tied.tie("--review", "@review")
    di = tied.worker("di", ["review"])
    task = ana.ask("bo", "Add it", "task")
    proposal = bo.do(task, {"new.txt": "new"})
    review = di.take().message
    assert (review.kind, review.sender) == ("review", "guard")
    assert tied.git("rev-parse", "HEAD", cwd=di.folder) == proposal.change.commit
    with pytest.raises(Refused, match="approve or changes"):
        di.answer(review)
    di.answer(review, {"notes.txt": "mine"}, "approve")
    assert ana.wait(task.id, SOON).change.landed
    assert (tied.landed("new.txt"), tied.landed("notes.txt")) == ("new", None)
    di.member.recv(0)
    assert tied.landed("notes.txt", f"team/t/review-{review.id}") == "mine"


def test_a_sub_task_begins_at_its_parents_folder_and_lands_with_it(tied, ana, bo, cy):
    task = ana.ask("bo", "Whole", "task")
    bo.take(task)
    (bo.folder / "half.txt").write_text("half")
    part = bo.member.ask("cy", "Part", "task")
    with pytest.raises(Refused, match="still open"):
        bo.answer(task)
    cy.take(part)
    assert cy.read("half.txt") == "half"
    cy.answer(part, {"part.txt": "part"})
    assert "merged into your folder" in bo.take().text
    assert (bo.read("part.txt"), tied.landed("part.txt")) == ("part", None)
    bo.answer(task)
    assert ana.wait(task.id, SOON).change.files == ("half.txt", "part.txt")
    assert ana.show(part.id).change.landed


def test_a_task_that_waits_for_a_human_frees_its_worker_and_gets_its_folder_back(tied, ana, bo):
    first, second = ana.ask("bo", "First", "task"), ana.ask("bo", "Second", "task")
    bo.take(first)
    (bo.folder / "one.txt").write_text("1")
    question = bo.member.ask("human", "Which?")
    bo.take(second)
    assert bo.read("one.txt") is None
    tied.run("reply", question.id, "That one")
    bo.answer(second, {"two.txt": "2"})
    tied.reaches(second, "answered")
    tied.until_queue_ends()
    text = bo.take().text
    assert (f"Your folder holds the work of {short(first.id)}" in text, "that you are editing" in text) == (True, False)
    assert (bo.read("one.txt"), bo.read("two.txt")) == ("1", None)
    bo.answer(first)
    assert ana.wait(first.id, SOON).change.files == ("one.txt",)


def test_a_task_that_moves_brings_its_half_done_work(tied, ana, bo, cy):
    task = ana.ask("@dev", "Shared", "task", any=True)
    bo.take(task)
    (bo.folder / "half.txt").write_text("half")
    bo.crash()
    tied.run("roster")
    cy.take(task)
    assert cy.read("half.txt") == "half"


def test_edits_that_no_task_asked_for_hold_tasks_up_until_they_land(tied, ana, bo):
    (bo.folder / "typo.txt").write_text("fixed")
    task = ana.ask("bo", "Next", "task")
    assert bo.member.recv(0) is None
    assert "typo.txt" in tied.open().profile("bo").why
    assert "typo.txt" in tied.told_human()[0]
    landed = tied.run("land", "Fix a typo", "--wait", str(SOON), cwd=bo.folder)
    assert (landed["change"]["landed"], tied.git("log", "-1", "--format=%s", tied.branch)) == (True, "Fix a typo")
    bo.take(task)


def test_the_queue_ends_when_it_is_idle_and_deletes_landed_branches(tied, ana, bo):
    task = ana.ask("bo", "Add", "task")
    bo.do(task, {"new.txt": "new"})
    bo.member.recv(0)
    ana.wait(task.id, SOON)
    assert "+new" in tied.run("diff", task.id)["diff"]
    tied.until_queue_ends()
    assert tied.branches() == ["main", "team/t/main", "team/t/member-bo"]
