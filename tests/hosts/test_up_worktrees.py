"""`team up` and `team run` for members with worktrees."""

import contextlib
import shutil

import psutil
import pytest

from demo import harnesses, pi
from demo.model import DONE, call
from demo.sandbox import until
from rig.agents import Agent, reply, shell, worktree_of
from rig.pi import AgentTeam
from rig.project import CHECK, FILES, SOON, Project, write
from teammates.system import bells


@pytest.fixture
def project(model):
    """What `up` starts is nobody's child, so this ends with `team down`."""
    with contextlib.closing(Project(files=FILES | {"put.sh": 'echo "$2" > "$1"\n'})) as project:
        project.machine.env["TMUX_TMPDIR"] = project.machine.env["TMPDIR"]
        yield project
        project.run("down")


def states(done):
    return {member["name"]: member["state"] for member in done["members"]}


def labels(project):
    return {member.name: member.labels for member in project.open().roster() if member.worktree}


def pi_args(project, model):
    return pi.command(project.machine, model, "pi")[1:]


def test_up_ties_the_team_and_work_lands_through_a_review(project, model):
    words = ["up", "pi", "pi@review", "--headless", "--check", CHECK, "--", *pi_args(project, model)]
    assert states(project.run(*words)) == {"pi": "started", "pi-2": "started"}
    assert labels(project) == {"pi": ["dev"], "pi-2": ["review"]}
    assert states(project.run("up", "pi@review", "--headless")) == {"pi-2": "already running"}

    def play(request):
        if request.last_result:
            return "Sent."
        if "approve or changes" in request.news:
            return call("team_reply", id=request.ids[-1], body="Good.", kind="approve")
        write(worktree_of(project.machine, "t", "pi"), {"new.txt": "new"})
        return reply()

    model.always("pi", play)
    lead = project.member("lead")
    change = lead.wait(lead.ask("@dev", "Add a file.", "task", any=True).id, SOON).change
    assert (change.review, change.check, project.landed("new.txt")) == ("approved by pi-2", "passed", "new")
    assert project.git("status", "--porcelain", "--ignored") == ""


def test_a_bare_up_starts_the_members_of_the_team_file_and_new_keeps_the_check(project, model):
    args = [*pi_args(project, model), "--append-system-prompt", "Mind the gap;"]
    write(project.root, {"team.yaml": f"members:\n  ana:\n    systemPrompt: Be brief.\n    args: {args}\n"})
    project.tie("--check", CHECK)
    assert states(project.run("up", "--new")) == {"ana": "started"}
    model.script("pi", reply(), DONE)
    lead = project.member("lead")
    lead.wait(lead.ask("ana", "Are you there?", "question").id, SOON)
    system = model.wait("pi").system
    assert ("Be brief." in system, "Mind the gap;" in system) == (True, True)
    assert project.git("status", "--porcelain", "--ignored", cwd=project.open().profile("ana").folder) == ""
    assert project.tie()["check"] == CHECK


@pytest.mark.parametrize(
    ("words", "status", "problem"),
    [
        ([], 2, "There are no members to start"),
        (["pi", "cloud:2"], 2, "'cloud' is not a harness"),
        (["pi:two"], 2, "A count must be"),
        (["pi@review:2"], 2, "is not HARNESS[:COUNT][@LABEL]"),
        (["pi", "a.txt"], 3, "a.txt, line 1"),
        (["pi", "--check", "false"], 3, "Nothing was changed"),
        (["pi", "--as", "bo"], 3, "Only the human"),
    ],
)
def test_a_refusal_leaves_no_team_and_no_branch(project, words, status, problem):
    assert problem in project.run("up", *words, status=status)["error"]["message"]
    assert (project.branches(), list(project.machine.team_home.glob("*/team.db"))) == (["main"], [])


def test_a_member_is_started_in_its_worktree_from_anywhere_and_a_pi_elsewhere_is_told(project, model):
    project.tie()
    folder = project.worker("bo").folder
    shutil.rmtree(folder)
    with contextlib.closing(AgentTeam(project.machine, model, "t")) as agents:
        bo = Agent(agents, "pi-headless")
        assert (bo.process.cwd(), (folder / "a.txt").exists()) == (str(folder), True)
        bo.quit()
        assert "only edits there can land" in agents.rpc("bo").shows(f"has the worktree {folder}")
        assert agents.team.profile("bo").folder == str(folder)


def up_with_trust_in(project, model, name, folder, status=0):
    """Start a member whose harness has been told to trust only this folder."""
    project.machine.env |= getattr(harnesses, name)(project.machine, model, "bo", folder)
    args = ["--permission-mode", "default"] if name == "claude" else []
    return project.run("up", name, "--", *args, status=status)


@pytest.mark.long_repeats
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_new_worktree_is_trusted_as_the_checkout_is_and_has_its_allow_rules(project, model, name):
    write(project.root, {".claude/settings.local.json": '{"permissions": {"allow": ["Bash(sh:*)"]}}'})
    project.machine.env["TEAM_NOTIFY"] = "true"
    assert states(up_with_trust_in(project, model, name, project.root)) == {name: "started"}
    hosts = [psutil.Process(int(bells.process_of(bell))) for bell in bells.living(project.open().root)]
    assert {host.environ().get("TEAM_NOTIFY") for host in hosts} == {"true"}
    model.script("bo", shell(name, "sh put.sh new.txt new"), reply(), DONE)
    lead = project.member("lead")
    assert lead.wait(lead.ask(name, "Add a file.", "task").id, SOON).change.files == ("new.txt",)


@pytest.mark.long_repeats
@pytest.mark.parametrize(
    ("name", "status", "advice"),
    [
        ("claude", 0, "say in its pane whether to trust"),
        ("codex", 1, "Run `codex` once in {checkout} and trust it"),
    ],
)
def test_up_says_what_to_do_for_a_harness_that_does_not_trust_its_worktree(project, model, name, status, advice):
    [member] = up_with_trust_in(project, model, name, project.machine.folder("elsewhere"), status)["members"]
    worktree = worktree_of(project.machine, "t", name)
    assert advice.format(checkout=project.root, worktree=worktree) in f"{member['state']} {member['advice']}"
    assert "online" not in [event.event for event in project.open().events()]
    assert worktree.is_dir()
    if name == "claude":
        [need] = project.run("report")["needs_human"]
        assert ("trust its folder" in need["what"], need["fix"]) == (True, "team open claude")
        project.run("down")
        assert project.run("report")["needs_human"] == []


def test_up_uses_the_only_team_for_folders(project, model):
    args = pi_args(project, model)
    project.run("join", "--as", "lead")
    del project.machine.env["TEAM_CHANNEL"]
    write(project.machine.root, {"one/persona.yaml": f"args: {args}\n"})
    done = project.run("up", "one", "--headless", cwd=project.machine.root)
    project.machine.env["TEAM_CHANNEL"] = "t"
    assert (done["team"], states(done), labels(project)) == ("t", {"one": "started"}, {})


def test_a_persona_s_file_gives_a_member_with_a_worktree(project, model):
    write(project.machine.root, {"tester.yaml": f"description: Tests\nargs: {pi_args(project, model)}\n"})
    assert states(project.run("up", "../tester.yaml", "--headless")) == {"tester": "started"}
    assert (labels(project), project.open().profile("tester").about) == ({"tester": ["dev"]}, "Tests")


@pytest.mark.long
def test_an_agent_file_gives_a_member_whose_tool_list_outlasts_a_restart(project, model):
    agent = "---\ndescription: Reads\ntools: read\nmodel: m2\n---\nOnly read.\n"
    write(project.root, {".pi/agents/reader.md": agent})
    harnesses.make_default(project.machine, model, "pi", project.root)
    assert states(project.run("up", ".pi/agents/reader.md", "--headless")) == {"reader": "started"}
    (project.root / ".pi/agents/reader.md").unlink()
    assert states(project.run("restart", "reader")) == {"reader": "started"}
    model.script("pi", reply(), DONE)
    project.run("ask", "reader", "Who are you?", "--wait", "60")
    first = model.requests("pi")[0]
    assert [name for name in first.tools if not name.startswith("team_")] == ["read"]
    assert (first.model, "Only read." in first.system) == ("m2", True)


def test_run_names_a_member_with_a_worktree_after_its_harness(project, model):
    argv = ["team", "run", "pi", "--worktree", "--headless", "--", *pi_args(project, model)]
    refused = project.machine.run(argv, cwd=project.root)
    assert (refused.returncode, "team repo" in refused.stderr) == (3, True), refused.stderr
    assert list(project.machine.team_home.glob("*/team.db")) == []
    project.tie()
    team = project.open()
    for name in ("pi", "pi-2"):
        project.machine.spawn(argv, cwd=project.root)
        until(lambda name=name: ("online", name) in [(event.event, event.member) for event in team.events()], name)
    assert list(labels(project)) == ["pi", "pi-2"]
