"""Nothing that a user or a worker has done is dropped, approved or brought back without a word."""

import json
import sys

import pytest

from rig.ids import short
from rig.project import SOON, write
from teammates import Refused


def refusal(project, *words, **options):
    return project.run(*words, status=3, **options)["error"]


def land(ana, worker, files):
    task = ana.ask(worker.name, "Work", "task")
    worker.do(task, files)
    return ana.wait(task.id, SOON)


@pytest.mark.long_repeats
@pytest.mark.parametrize("variable", ["TEAM_NAME", "TEAM_INSIDE", "TEAM_CHECK", None])
def test_a_worker_cannot_give_the_humans_approval(tied, ana, bo, variable):
    task = ana.ask("bo", "Change the rules", "task")
    bo.do(task, {"team.yaml": "check: 'true'\n"})
    tied.reaches(task, "in_review")
    (review,) = tied.run("pending")
    where = {"env": {variable: "bo"}} if variable else {"cwd": bo.folder}
    for words in ([review["id"], "ok"], ["ok"]):
        assert refusal(tied, "reply", *words, "--kind", "Approve", "--as", "human", **where)["code"] == "needs_human"
    tied.run("reply", review["id"], "ok", "--kind", "approve")
    assert ana.wait(task.id, SOON).change.landed


@pytest.mark.parametrize("is_editable", [False, True])
def test_a_setup_that_installs_a_copy_of_the_project_is_refused(project, is_editable):
    """The script writes what an installer records of a package that came from a folder."""
    script = f"""
import json, pathlib
record = pathlib.Path(".venv/lib/python3.11/site-packages/shop-1.dist-info/direct_url.json")
record.parent.mkdir(parents=True)
record.write_text(json.dumps({{"url": pathlib.Path.cwd().as_uri(), "dir_info": {{"editable": {is_editable}}}}}))
"""
    project.commit({"install.py": script})
    value = project.tie("--check", "true", "--setup", f"{sys.executable} install.py", status=0 if is_editable else 3)
    assert ("installs a copy of the project" in json.dumps(value)) != is_editable


def test_a_new_file_beside_those_that_the_setup_has_made_lands(tied, ana):
    tied.tie("--setup", "mkdir -p gen && echo made > gen/made.js")
    assert land(ana, tied.worker("bo"), {"gen/mine.js": "mine"}).change.files == ("gen/mine.js",)


def test_a_file_that_was_ignored_at_the_base_is_named_and_kept(tied, ana, bo):
    task = ana.ask("bo", "Track the build", "task")
    bo.take(task)
    write(bo.folder, {".gitignore": ".env\n", "build/core.js": "core"})
    assert "ignored when the task began, or the setup made them: build/core.js" in " ".join(
        tied.run("reply", task.id, "Done", "--as", "bo")["remarks"]
    )
    assert "build/core.js" in ana.recv(SOON).text
    bo.member.recv(0), bo.member.close(), tied.until_queue_ends()
    tied.run("remove", "bo")
    ana.close()
    kept = tied.run("delete", "t", "--yes")["cleared"]["kept_worktrees"]
    assert [(bo.folder.parent / ".left-out" / task.id / "build/core.js").read_text(), len(kept)] == ["core", 1]


def test_edits_after_an_answer_are_kept_and_both_their_member_and_the_human_are_told(tied, ana, bo):
    answer = land(ana, bo, {"one.txt": "1"})
    write(bo.folder, {"a.txt": "a typo mended"})
    ana.ask("bo", "Next", "task")
    assert f"after its answer to {short(answer.task)} do not land" in bo.take().text
    assert f"after its answer to {answer.task} do not land" in tied.told_human()[0]
    assert tied.landed("a.txt", answer.change.branch) == "a typo mended"


@pytest.mark.long_repeats
@pytest.mark.parametrize("undo", ["amend", "reset"])
def test_a_commit_that_the_user_has_dropped_does_not_come_back(project, undo):
    secret = project.commit({"creds.txt": "secret", "more.txt": "more"})
    project.tie()
    answer = land(project.member("ana"), project.worker("bo"), {"one.txt": "1"})
    if undo == "amend":
        project.git("rm", "-q", "creds.txt"), project.git("commit", "-q", "--amend", "-m", "Without it")
    else:
        project.git("reset", "-q", "--hard", "HEAD~1")
    assert "made again on your commit" in " ".join(project.tie()["remarks"])
    assert (project.landed("creds.txt"), project.landed("one.txt")) == (None, "1")
    assert secret not in project.git("rev-list", project.branch)
    assert f"Team-Task: {answer.task}" in project.git("log", "-1", project.branch)


def test_a_dropped_commit_that_the_teams_work_rests_on_goes_to_the_user(project):
    project.commit({"creds.txt": "secret"})
    project.tie()
    tip = land(project.member("ana"), project.worker("bo"), {"creds.txt": "another"}).change.commit
    project.git("reset", "-q", "--hard", "HEAD~1")
    assert "git rebase --onto HEAD" in " ".join(project.tie()["remarks"])
    assert project.tip == tip


def test_what_had_landed_on_a_deleted_team_branch_is_kept(tied, ana, bo):
    commit = land(ana, bo, {"one.txt": "1"}).change.commit
    tied.git("branch", "-D", tied.branch)
    assert f"kept on team/t/kept-{commit[:12]}" in " ".join(tied.tie()["remarks"])
    assert tied.landed("one.txt", f"team/t/kept-{commit[:12]}") == "1"


@pytest.mark.parametrize("words", [("plan", "plan.md"), ("join", "--worktree", "--as", "di")])
def test_the_only_team_is_not_given_the_work_of_another_repository(tied, words):
    other = tied.machine.folder("other")
    tied.git("init", "-q", cwd=other)
    write(other, {"plan.md": "- Do it\n"})
    assert refusal(tied, *words, cwd=other, env={"TEAM_CHANNEL": ""})["code"] == "other_repository"
    tied.run(*words, cwd=other)


def test_a_team_that_was_tied_in_a_worktree_of_the_users_outlasts_that(project):
    side = project.machine.root / "side"
    project.git("worktree", "add", "-q", side)
    write(project.root, {".env": "KEY=1"})
    project.tie("--copy", "./.env", cwd=side)
    project.git("worktree", "remove", side)
    assert project.worker("bo").read(".env") == "KEY=1"


def test_only_a_sibling_may_come_after_a_sub_task_that_has_not_landed(tied, ana, bo, cy):
    task = ana.ask("bo", "Whole", "task")
    bo.take(task)
    part = bo.member.ask("cy", "Part", "task")
    assert bo.member.ask("cy", "Next part", "task", after=[part.id]).parent == task.id
    with pytest.raises(Refused, match=f"--after {task.id} instead"):
        ana.ask("cy", "Later", "task", after=[part.id])


def test_a_task_with_work_cannot_be_resolved_as_if_that_had_landed(ana, bo):
    task = ana.ask("bo", "Work", "task")
    bo.take(task)
    write(bo.folder, {"one.txt": "1"})
    with pytest.raises(Refused, match="would not land"):
        bo.member.resolve(task.id, "Did it")
    write(bo.folder, {"one.txt": None})
    assert bo.member.resolve(task.id, "No need").receipts["bo"].state == "resolved"


def test_a_copy_of_a_copied_file_waits_for_the_human(tied, ana):
    write(tied.root, {".env": "KEY=secret\n"})
    tied.tie("--copy", ".env")
    bo = tied.worker("bo")
    task = ana.ask("bo", "Add an example", "task")
    bo.do(task, {".env.example": "KEY=secret\n"})
    tied.reaches(task, "in_review")
    assert "may hold secrets: .env.example" in tied.run("pending")[0]["body"]


def test_settings_that_would_do_nothing_are_remarked_on(project):
    hints = " ".join(project.tie("--copy", "absent", "--review", "nobody")["remarks"])
    assert "No untracked file matches absent" in hints and "nobody is not on the team" in hints


def test_the_markers_that_a_task_was_given_up_with_do_not_land_as_edits(tied, ana, bo, cy):
    task = ana.ask("bo", "Work", "task")
    bo.take(task)
    land(ana, cy, {"a.txt": "cy\n"})
    bo.answer(task, {"a.txt": "bo\n"})
    assert bo.take(task).message.change.conflicts == ("a.txt",)
    bo.answer(task, kind="fail")
    proposal = bo.member.land(f"{task.id} as it is")
    assert "markers of a conflict" in ana.show(proposal.re).change.problem
    assert tied.landed("a.txt") == "cy"
