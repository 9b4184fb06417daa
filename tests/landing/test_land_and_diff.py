"""`team land`, `team diff`, and answers that come in ways other than the usual one."""

import os
from pathlib import Path

import pytest

from landing.steps import begin, finish, kept, land
from rig.project import SOON, write
from teammates import Refused


def test_a_shell_member_needs_only_the_team_command(tied, ana, cy):
    folder = Path(tied.run("join", "--worktree", "--as", "sh")["folder"])

    def team(*words):
        return tied.run(*words, "--as", "sh", cwd=folder)

    task = ana.ask("sh", "Whole", "task")
    assert team("recv", "--timeout", str(SOON))["message"]["id"] == task.id
    part = team("ask", "cy", "Part", "--kind", "task")
    cy.take()
    cy.member.reply("Done", part["id"])
    team("recv", "--timeout", str(SOON))
    write(folder, {"new.txt": "BAD"})
    team("reply", task.id, "Done")
    assert "return 1 of 3" in team("recv", "--timeout", str(SOON))["text"]
    write(folder, {"new.txt": "good"})
    team("reply", task.id, "Mended")
    assert ana.wait(task.id, SOON).change.files == ("new.txt",)


def test_land_exits_with_5_on_a_return_and_may_be_run_again(tied, bo):
    write(bo.folder, {"new.txt": "BAD"})
    tied.run("land", "--wait", str(SOON), cwd=bo.folder, status=5)
    write(bo.folder, {"new.txt": "good"})
    tied.run("land", "--wait", str(SOON), cwd=bo.folder)
    with pytest.raises(Refused, match="no edits"):
        bo.member.land()
    write(bo.folder, {"more.txt": "more"})
    assert tied.run("land", "--wait", str(SOON), cwd=bo.folder)["change"]["files"] == ["more.txt"]
    assert (tied.landed("new.txt"), tied.landed("more.txt")) == ("good", "more")


def test_a_second_land_replaces_one_that_still_waits(tied, bo):
    tied.tie("--review", "human")
    write(bo.folder, {"one.txt": "1"})
    first = bo.member.land("One")
    write(bo.folder, {"two.txt": "2"})
    second = bo.member.land("Two")
    assert (second.task, second.change.files) == (first.task, ("one.txt", "two.txt"))
    write(bo.folder, {"three.txt": "3"})
    late = tied.machine.run(["team", "land", "--wait", "0.1"], cwd=bo.folder)
    assert late.returncode != 0 and "still proposed" in late.stderr


def test_edits_that_are_set_aside_are_kept_and_free_the_member(tied, ana, bo):
    write(bo.folder, {"b.txt": "mine"})
    task = ana.ask("bo", "Next", "task")
    assert bo.member.recv(0) is None
    assert tied.run("land", "--set-aside", cwd=bo.folder)["branch"] in tied.branches()
    bo.take(task)
    assert (bo.read("b.txt"), kept(tied, "b.txt")) == ("bee\n", ["mine"])


def test_land_does_not_take_the_work_of_an_open_task(ana, bo):
    task = begin(ana, bo)
    write(bo.folder, {"new.txt": "new"})
    with pytest.raises(Refused, match=f"Reply to {task.id} instead"):
        bo.member.land()
    with pytest.raises(Refused, match="has no worktree"):
        ana.land()


@pytest.mark.parametrize("ending", ["canceled", "superseded", "failed"])
def test_land_takes_the_work_of_an_ended_task_only_if_that_is_named_and_was_not_called_off(tied, ana, bo, ending):
    task = begin(ana, bo)
    write(bo.folder, {"half.txt": "half"})
    if ending == "canceled":
        ana.cancel(task.id)
    elif ending == "superseded":
        ana.ask("bo", "This instead", "task", supersedes=task.id)
    else:
        bo.answer(task, kind="fail")
    with pytest.raises(Refused, match=f"work of {task.id}, which has ended as {ending}"):
        bo.member.land("Fix a typo")
    if ending == "failed":
        assert bo.member.land(f"Half of {task.id}").change.files == ("half.txt",)
        return
    with pytest.raises(Refused, match="stays on"):
        bo.member.land(f"Half of {task.id}")
    while bo.member.recv(0) and bo.read("half.txt"):
        pass
    assert (tied.landed("half.txt"), tied.landed("half.txt", f"team/t/task-{task.id}")) == (None, "half")


def test_a_members_own_branch_takes_in_landed_work_beside_its_edits(ana, bo, cy):
    write(bo.folder, {"mine.txt": "mine"})
    land(ana, cy, {"cy.txt": "cy"})
    bo.member.recv(0)
    assert (bo.read("mine.txt"), bo.read("cy.txt")) == ("mine", "cy")
    assert bo.member.land().change.files == ("mine.txt",)


def test_diff_shows_a_task_at_each_stage(tied, ana, bo):
    def added():
        lines = tied.run("diff", task.id)["diff"].splitlines()
        return [line for line in lines if line.startswith("+") and not line.startswith("+++")]

    task = ana.ask("bo", "Do it", "task")
    assert "not about a task that has been begun" in tied.machine.run(["team", "diff", task.id]).stderr
    bo.take(task)
    write(bo.folder, {"new.txt": "BAD"})
    assert added() == ["+BAD"]
    bo.answer(task)
    bo.take(task)
    write(bo.folder, {"new.txt": "good"})
    assert added() == ["+good"]
    tied.tie("--review", "human")
    bo.answer(task)
    tied.reaches(task, "in_review")
    write(bo.folder, {"new.txt": "later"})
    (review,) = tied.run("pending")
    assert added() == ["+good"]
    assert "new.txt | 1 +" in tied.run("diff", review["id"], "--stat")["diff"]
    tied.run("reply", review["id"], "Fine", "--kind", "approve")
    ana.wait(task.id, SOON)
    assert added() == ["+good"]


def test_a_task_that_is_answered_out_of_turn_gets_no_other_tasks_work(ana, bo):
    first = begin(ana, bo)
    second = ana.ask("bo", "Second", "task")
    with pytest.raises(Refused, match=f"holds the task {first.id}"):
        bo.answer(second, {"one.txt": "1"})
    assert finish(ana, bo, first).files == ("one.txt",)
    assert finish(ana, bo, second, {"two.txt": "2"}).files == ("two.txt",)


def test_an_answer_from_a_folder_that_is_not_ours_says_what_its_commit_lacks(tied, ana):
    def where_after(work):
        task = ana.ask("di", "Do it", "task")
        tied.run("recv", "--as", "di")
        work()
        tied.run("reply", task.id, "Done", "--as", "di")
        where = ana.wait(task.id, SOON).where
        return where.uncommitted, where.no_new_commit

    tied.run("join", "--as", "di")
    tied.git("config", "status.showUntrackedFiles", "no")
    os.utime(tied.root / ".git/logs/HEAD", (0, 0))
    assert where_after(lambda: write(tied.root, {"new.txt": "new"})) == (True, True)
    assert where_after(lambda: tied.commit({})) == (False, False)
