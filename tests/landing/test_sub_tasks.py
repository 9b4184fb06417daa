"""Sub-tasks and reviews begin at their asker's folder as it is."""

import pytest

from landing.steps import begin, finish
from rig.project import SOON, write
from teammates import Refused


@pytest.fixture
def whole(ana, bo):
    task = begin(ana, bo, "Whole")
    write(bo.folder, {"half.txt": "half"})
    return task


@pytest.fixture
def di(tied):
    return tied.worker("di")


def test_several_parts_land_in_one_commit_with_their_parent(tied, ana, bo, cy, di, whole):
    start = tied.tip
    first, second = begin(bo.member, cy), begin(bo.member, di)
    cy.answer(first, {"cy.txt": "cy"})
    di.answer(second, {"di.txt": "di"})
    assert "+cy" in tied.run("diff", first.id)["diff"] and "half" not in tied.run("diff", first.id)["diff"]
    assert finish(ana, bo, whole, {"bo.txt": "bo"}).files == ("bo.txt", "cy.txt", "di.txt", "half.txt")
    assert tied.git("rev-parse", f"{tied.branch}^") == start


def test_a_part_begins_on_the_part_that_it_comes_after(ana, bo, cy, di, whole):
    first = begin(bo.member, cy)
    second = bo.member.ask("di", "Then", "task", after=[first.id])
    cy.answer(first, {"part.txt": "cy"})
    di.take(second)
    assert (di.read("half.txt"), di.read("part.txt")) == ("half", "cy")
    di.answer(second, {"part.txt": "di"})
    finish(ana, bo, whole)
    assert bo.read("part.txt") == "di"


def test_parts_of_parts_land_too(ana, bo, cy, di, whole):
    part = begin(bo.member, cy)
    write(cy.folder, {"cy.txt": "cy"})
    inner = begin(cy.member, di)
    di.answer(inner, {"di.txt": di.read("half.txt") + di.read("cy.txt")})
    cy.take()
    cy.answer(part)
    bo.take()
    assert finish(ana, bo, whole).files == ("cy.txt", "di.txt", "half.txt")
    assert ana.show(inner.id).change.landed


@pytest.mark.long_repeats
@pytest.mark.parametrize("learns_by", ["delivery", "waiting", "answering"])
def test_a_parts_conflict_is_its_parents_to_resolve(tied, ana, bo, cy, whole, learns_by):
    part = begin(bo.member, cy)
    write(bo.folder, {"b.txt": "bo\n"})
    cy.answer(part, {"b.txt": "cy\n"})
    if learns_by == "delivery":
        assert "Resolve the conflicts" in bo.take().text
    elif learns_by == "waiting":
        assert bo.member.wait(part.id, SOON).change.conflicts == ("b.txt",)
    else:
        with pytest.raises(Refused, match=r"conflicts in b\.txt"):
            bo.answer(whole)
    assert "<<<<<<<" in bo.read("b.txt")
    assert "markers" in bo.answer(whole).change.problem
    while bo.take().message.id != whole.id:
        pass
    finish(ana, bo, whole, {"b.txt": "bo\ncy\n"})
    assert tied.landed("b.txt") == "bo\ncy"


def test_a_part_that_is_given_up_lands_nothing(ana, bo, cy, whole):
    part = begin(bo.member, cy)
    cy.answer(part, {"cy.txt": "cy"}, "reject")
    bo.take()
    assert finish(ana, bo, whole).files == ("half.txt",)


def test_a_member_may_have_its_half_done_work_reviewed(tied, ana, bo, cy, whole):
    review = bo.member.ask("cy", "Is this right?", "review")
    write(bo.folder, {"later.txt": "later"})
    cy.take(review)
    assert (cy.read("half.txt"), cy.read("later.txt")) == ("half", None)
    assert tied.git("branch", "--show-current", cwd=cy.folder) == ""
    cy.answer(review, {"half.txt": "cy"}, "changes")
    assert bo.take().message.kind == "changes"
    finish(ana, bo, whole)
    assert tied.landed("half.txt") == "half"


def test_during_a_question_only_work_on_files_is_a_part_of_the_task_in_the_folder(ana, bo, cy):
    task = ana.ask("bo", "Work", "task")
    bo.take(task)
    bo.member.ask("cy", "Do a part", "task")
    question = ana.ask("bo", "Quick?", priority="urgent")
    assert bo.member.recv(SOON).message.id == question.id
    assert bo.member.ask("ana", "Which?").parent == question.id
    assert bo.member.ask("cy", "Another part", "task").parent == task.id
