"""What a person is shown of changes: in lists, the dashboard, Pi's panel, the report and the exports."""

import asyncio
import json
import shlex
import sys
from types import SimpleNamespace

from demo.sandbox import until
from rig.ids import short
from rig.person import typed
from rig.project import SOON, write
from teammates.api.codebase import Codebase
from teammates.harnesses.pi import cards, panels
from teammates.protocol.repository import Planned
from teammates.ui.needs import needs
from teammates.ui.top import Top
from views.piloting import shows


def printed(project, *words):
    done = project.machine.run(["team", *words], cwd=project.root)
    assert done.returncode == 0, done.stderr
    return done.stdout


def needs_of(project):
    with project.open() as team:
        return needs(team, team.roster(), team.tasks(ended=0))


def kinds_of_need(project):
    return [need.kind for need in needs_of(project)]


def send_item(project, text):
    return Codebase(project.open()).send_planned(None, "@dev", Planned("plan.md", 1, text), text, (), None)


def test_every_view_shows_a_change_and_a_redacted_export_names_no_file(project):
    project.commit({"tests/test_walrus.py": "old\n"})
    project.tie("--check", "! grep -r BAD --include='*.txt' .")
    ana, bo = project.member("ana"), project.worker("bo")
    task, idle, returned = (ana.ask("bo", text, "task") for text in ("Add", "Look", "Break"))
    bo.do(task, {"walrus.txt": "BAD"})
    project.reaches(task, "queued")
    bo.do(task, {"walrus.txt": "good\n", "tests/test_walrus.py": "new\n"})
    project.reaches(task, "answered")
    bo.do(idle, {})
    bo.do(returned, {"narwhal.txt": "BAD tusk"})
    project.reaches(returned, "queued")
    assert project.run("diff", returned.id, "--log")["log"] == "./narwhal.txt:BAD tusk\n"
    assert project.run("diff", idle.id, "--log", status=3)["error"]["message"].startswith("No check has run")
    branch = f"team/t/task-{returned.id}"
    facts = ["2 files +2 -1", "the check passed", "returned once", f"landed as {project.tip[:12]}", branch, "no change"]
    panel = json.dumps(panels.tasks(SimpleNamespace(team=ana.team, name="ana")))
    report = printed(project, "report", "--full")
    assert "changes tests" in printed(project, "report")
    exports = [printed(project, "export", "--format", format) for format in ("md", "html")]
    for text in (printed(project, "tasks"), panel, report, *exports):
        assert [fact for fact in [*facts, "the check failed"] if fact not in text] == []
    assert "tests/test_walrus.py" in report.partition("== Changes to existing tests (1) ==")[2]
    assert all("tusk" in text and "not sent; it has not reached ana" in text for text in exports)
    for format in ("md", "html", "json"):
        text = printed(project, "export", "--format", format, "--redact")
        assert branch in text
        assert [word for word in ("walrus", "narwhal", "tusk", str(project.machine.root)) if word in text] == []


def test_the_human_reviews_a_change_in_the_dashboard(project):
    project.tie("--review", "human", "--check", "echo Greetings: $(cat hello.txt)")
    ana, bo = project.member("ana"), project.worker("bo")
    task = ana.ask("bo", "Add a greeting to the front page", "task")
    proposal = bo.do(task, {"hello.txt": "hi\n"})
    project.reaches(task, "in_review")
    bo.member.close()
    (need,) = project.run("report")["needs_human"]
    assert need["kind"] == "review" and f"team diff {need['id']}" in need["fix"] and "--kind approve" in need["fix"]
    assert kinds_of_need(project) == ["review"]
    assert "proposed; it has not reached ana" in printed(project, "history")
    assert cards.receipt(ana.team.show(proposal.id)) == "proposed; it has not reached ana"
    bo = project.worker("bo")

    async def review():
        app = Top(project.open())
        async with app.run_test(size=(80, 24)) as pilot:
            await shows(app, "1 file +1 -0 · the check passed · asked of user", "proposed", "Approve")
            await pilot.press("d")
            await shows(app, "+hi")
            await pilot.press("escape", "l")
            await shows(app, "Greetings: hi")
            await pilot.press("escape", "x", *"More", "enter")
            assert "More" in bo.take(task).text
            bo.answer(task, {"hello.txt": "hi there\n"})
            await shows(app, "asked of user · returned once", "Needs you · 1")
            await pilot.press("home", "d")
            await shows(app, "+hi there", "Approve")
            await pilot.press("v", "enter")
            await shows(app, "approved by user · returned once · landed")

    asyncio.run(review())
    assert project.run("diff", task.id, "--log")["log"] == "Greetings: hi there\n"
    report = project.run("report")
    assert [it["id"] for it in report["finished"]] == [task.id]
    assert report["failed"] == []


def test_an_answer_from_a_checkout_says_that_its_work_is_not_committed(project):
    project.run("join", "--as", "bo")
    task = project.run("ask", "bo", "Add", "--kind", "task")["id"]
    write(project.root, {"new.txt": "new"})
    project.run("reply", task, "Done", "--as", "bo")
    for words in (["tasks"], ["report"], ["export"]):
        assert "with uncommitted work" in printed(project, *words)


def test_trouble_is_one_need(tied, ana, bo):
    tied.git("switch", tied.branch)
    bo.do(ana.ask("bo", "Add", "task"), {"new.txt": "new"})
    bo.member.close()
    until(tied.told_human, "the trouble")
    (need,) = needs_of(tied)
    assert need.kind == "halted" and "checked out" in need.what


def test_an_offline_member_whose_worktree_is_not_ready_is_one_need(tied, ana, bo):
    write(bo.folder, {"typo.txt": "fixed"})
    ana.ask("bo", "Next", "task")
    assert bo.member.recv(0) is None
    bo.member.close()
    (need,) = needs_of(tied)
    assert (need.kind, need.who) == ("blocked", "bo") and "typo.txt" in need.what
    assert str(bo.folder) in need.cure("team")


def test_work_that_no_task_asked_for_can_be_canceled_when_it_is_stuck(tied, bo):
    write(bo.folder, {"bad.txt": "BAD"})
    task = tied.open().show(bo.member.land("Mine").task)
    tied.reaches(task, "queued")
    bo.member.close()
    (need,) = needs_of(tied)
    assert need.kind == "stuck" and need.cure("team").endswith(f"team cancel {task.id}")
    tied.run("cancel", task.id)
    assert tied.run("report")["code"]["unlanded"] == [f"team/t/task-{task.id}"]


def test_a_plans_item_needs_a_worktree_and_a_change(tied):
    shell = tied.member("shell", labels=["dev"])
    shell.recv(0)
    item = send_item(tied, "Look")
    (need,) = needs_of(tied)
    assert need.kind == "stuck" and "nobody with a worktree" in need.what
    tied.worker("bo").do(item, {})
    assert kinds_of_need(tied) == ["unchanged"]


def test_a_failed_task_is_one_need_until_it_is_asked_again(tied, bo):
    tied.tie("--review", "human")
    item = send_item(tied, "Try")
    bo.do(item, {"new.txt": "new"})
    tied.reaches(item, "in_review")
    tied.run("reply", tied.run("pending")[0]["id"], "No", "--kind", "reject")
    (need,) = needs_of(tied)
    assert need.kind == "failed" and f"team/t/task-{item.id}" in need.what
    read, retry = need.cure("").removesuffix(")").split("(to try again:")
    assert "+new" in printed(tied, *shlex.split(read)) and shlex.split(retry) == ["retry", item.id]
    send_item(tied, "Try")
    assert "failed" not in kinds_of_need(tied)


def test_a_review_says_why_the_human_is_asked_and_the_workers_log_why_its_task_came_back(tied, ana, bo):
    task = ana.ask("bo", "Tidy up", "task")
    bo.do(task, {"team.yaml": "check: 'true'\n"})
    tied.reaches(task, "in_review")
    (need,) = needs_of(tied)
    assert need.what.startswith('it changes team.yaml · "Tidy up"')
    typed(tied.machine, "reply", need.id, "Leave that file alone", "--kind", "changes")
    assert f"{short(task.id)}  returned: user reviewed it, and asks for changes: Leave" in printed(tied, "logs", "bo")


def test_a_task_that_was_given_up_is_a_need_only_if_it_left_work(tied, ana, bo):
    untouched, begun = ana.ask("bo", "One", "task"), ana.ask("bo", "Two", "task")
    for task, files in ((untouched, {}), (begun, {"half.txt": "half"})):
        bo.take(task)
        bo.answer(task, files, "fail")
    assert [(need.kind, need.message.id) for need in needs_of(tied)] == [("failed", begun.id)]


def test_the_report_ends_with_the_merge_until_the_user_has_the_work(project):
    branch = "night;$(id)'s"
    project.tie("--branch", branch)
    ana, bo = project.member("ana"), project.worker("bo")
    project.commit({"users.txt": "1"})
    assert project.run("report")["code"]["merge"] is None
    task = ana.ask("bo", "Add", "task")
    bo.do(task, {"new.txt": "new"})
    ana.wait(task.id, SOON)
    assert shlex.split(printed(project, "report").splitlines()[-1]) == ["Merge:", "git", "merge", branch]
    project.git("merge", "--squash", branch)
    project.git("commit", "-m", "The night")
    code = project.run("report")["code"]
    assert (code["merge"], code["unlanded"], code["problem"]) == (None, [], None)


def test_with_a_remote_the_report_fetches_and_offers_a_pull_request(project):
    remote = project.machine.root / "remote.git"
    project.git("init", "-q", "--bare", str(remote))
    project.git("remote", "add", "origin", str(remote))
    project.tie("--remote", "origin")
    elsewhere = project.commit({"theirs.txt": "theirs"})
    project.git("push", "-q", "origin", f"HEAD:{project.branch}")
    project.git("reset", "--hard", "HEAD^")
    assert printed(project, "report").endswith(f"gh pr create --head {project.branch}\n")
    assert project.tip == elsewhere
    remote.rename(remote.with_name("gone"))
    code = project.run("report")["code"]
    assert "may be out of date" in code["problem"] and code["merge"] == f"git merge {project.branch}"


def test_a_team_with_no_repository_loads_nothing_of_git(project):
    project.run("join", "--as", "bo")
    project.run("ask", "bo", "Add", "--kind", "task")
    script = """
import sys
from teammates.commands.context import Context
from teammates.ui import report, top
from teammates.ui.dashboard import board
ctx = Context("cli")
report.report(ctx, None), board.Board(ctx.team).task_table()
print([name for name in sys.modules if name.startswith(("teammates.git", "teammates.repo"))])
"""
    assert project.machine.run([sys.executable, "-c", script]).stdout == "[]\n"
