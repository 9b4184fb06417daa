"""Dismissing a need throws no work away."""

from rig.project import write


def test_a_dismissed_review_fails_its_task_and_keeps_the_branch(project):
    project.tie("--review", "human")
    ana, bo = project.member("ana"), project.worker("bo")
    task = ana.ask("bo", "Add", "task")
    bo.do(task, {"new.txt": "new"})
    project.reaches(task, "in_review")
    assert [it["kind"] for it in project.run("dismiss", "--all")] == ["review"]
    assert "ended as failed" in ana.wait(task.id, 0).body
    project.run("prune", "--older-than", "30d", "--yes")
    report = project.run("report")
    assert (report["needs_human"], report["code"]["unlanded"]) == ([], [f"team/t/task-{task.id}"])
    assert project.git("show", f"team/t/task-{task.id}:new.txt").strip() == "new"


def test_dismissed_edits_in_a_worktree_are_kept_on_a_branch_and_free_the_member(tied, ana, bo):
    write(bo.folder, {"b.txt": "mine"})
    task = ana.ask("bo", "Next", "task")
    assert bo.member.recv(0) is None
    assert tied.run("report")["needs_human"][0]["fix"].endswith("team dismiss bo")
    (dismissed,) = tied.run("dismiss", "bo")
    (branch,) = [branch for branch in tied.branches() if f"kept on {branch}," in dismissed["result"]]
    bo.take(task)
    assert (bo.read("b.txt"), tied.git("show", f"{branch}:b.txt").strip()) == ("bee\n", "mine")
