"""After `team setup claude`, a plainly started Claude Code joins from inside its conversation."""

import re

import pytest

from demo import harnesses
from demo.sandbox import command_of
from demo.script import WAIT_SECONDS
from rig import claude
from rig.agents import Agent, reply, shell
from rig.tmux import Terminal


def test_setting_up_writes_one_folder_which_is_renewed_and_removed(sandbox):
    path = sandbox.home / ".claude/skills/team"
    assert sandbox.team("setup", "claude") == {"harness": "claude", "path": str(path), "installed": True}
    assert "Already set up" in sandbox.run(["team", "setup", "claude"]).stdout
    (path / "hooks/claude/mod.js").write_text("// of an earlier version")
    sandbox.team("setup", "claude")
    assert "export function register" in (path / "hooks/claude/mod.js").read_text()
    sandbox.team("setup", "claude", "--remove")
    assert not (sandbox.home / ".claude").exists()


def test_a_folder_that_has_been_moved_to_the_user_s_dotfiles_is_renewed_and_removed_there(sandbox):
    link = sandbox.home / ".claude/skills/team"
    sandbox.team("setup", "claude")
    folder = link.rename(sandbox.root / "dotfiles")
    link.symlink_to(folder)
    (folder / "hooks/claude/mod.js").write_text("// of an earlier version")
    sandbox.team("setup", "claude")
    assert (link.is_symlink(), "register" in (folder / "hooks/claude/mod.js").read_text()) == (True, True)
    sandbox.team("setup", "claude", "--remove")
    assert (link.is_symlink(), folder.exists()) == (False, False)


def test_setting_up_says_if_a_setting_will_keep_the_mod_out_and_changes_no_setting(sandbox):
    settings = sandbox.folder("elsewhere") / "settings.json"
    settings.write_text('{"disableAllHooks": true}')
    env = {"CLAUDE_CONFIG_DIR": str(settings.parent)}
    assert "But disableAllHooks in your own" in sandbox.run(["team", "setup", "claude"], env=env).stdout
    assert (settings.parent / "skills/team").is_dir()
    sandbox.team("setup", "claude", "--remove", env=env)
    assert (list(settings.parent.iterdir()), settings.read_text()) == ([settings], '{"disableAllHooks": true}')


@pytest.mark.parametrize("words", [[], ["--remove"]])
def test_a_skill_of_the_user_s_with_that_name_is_left_alone(sandbox, words):
    skill = sandbox.folder("home/.claude/skills/team") / "SKILL.md"
    skill.write_text("Mine.")
    assert sandbox.team("setup", "claude", *words, status=3)["error"]["code"] == "not_ours"
    assert list(skill.parent.iterdir()) == [skill]


def hosts_of(terminal):
    children = terminal.process.children(recursive=True)
    return [child for child in children if any(word.startswith("teammates.") for word in command_of(child))]


# With it, the mail that waited is submitted behind the turn of the join, and taken before we hear of that turn's end.
SLOW_MOD = """
export function register(on) {
  const slowly = async ($, e, next) => {
    await new Promise((resolve) => $.clock.after(200, resolve));
    return next(e);
  };
  on("turn.start", slowly);
  on("turn.complete", slowly);
}
"""


@pytest.mark.parametrize("has_policy", [False, pytest.param(True, marks=pytest.mark.long)])
def test_it_does_nothing_until_it_joins_and_is_then_woken(agents, sandbox, model, has_policy):
    def prompt(text):
        terminal.paste(text)
        terminal.wait(text)
        terminal.press("Enter")

    folder = sandbox.folder("bo")
    env = harnesses.claude(sandbox, model, "bo", folder)
    sandbox.team("setup", "claude")
    argv = ["claude", "--permission-mode=default", "--allowedTools=Bash(sh:*)"]
    argv += claude.add_mod(sandbox, "slow", SLOW_MOD)
    if has_policy:
        argv = [*claude.with_policy(sandbox), *argv]
    terminal = Terminal(sandbox, argv, cwd=folder, env=env | {"TEAM_TOKEN": "", "TEAM_URL": ""})
    terminal.wait("❯")
    model.script("bo", "Hello to you.")
    prompt("Mind the walnut.")
    terminal.wait("Hello to you.")
    alone = model.wait("bo")
    assert (hosts_of(terminal), re.findall("team_|team[:-]join|hook was skipped", str(alone.body))) == ([], [])

    agents.member("bo").close()
    ana = agents.member("ana")
    early = ana.ask("bo", "Are you there yet?")
    model.script("bo", "I have joined.", reply())
    prompt("/team-join local bo")
    agents.reaches(early, "answered")
    agents.becomes("bo", "idle")
    terminal.wait("[bo]")
    first = model.wait("bo", early.body)
    assert "Mind the walnut." in first.text and first.tool("team_reply") in first.tools

    last = agents.team.last_event()
    [host] = hosts_of(terminal)
    host.kill()
    agents.event("online", "bo", after=last)
    (folder / "look.sh").write_text("echo $TEAM_NAME@$TEAM_CHANNEL ${TEAM_TOKEN-no token} ${TEAM_URL-no URL}")
    model.script("bo", shell("claude", "sh look.sh"), reply("They pass."))
    assert ana.wait(ana.ask("bo", "Do the tests pass?").id, WAIT_SECONDS).body == "They pass."
    woken = model.wait("bo", count=5)
    assert (woken.system + woken.text).count("You are bo on local") == 1
    assert "bo@local no token no URL" in woken.last_result
    agents.becomes("bo", "idle")

    last = agents.team.last_event()
    model.script("bo", "<summary>Nothing much.</summary>")
    prompt("/compact keep it short")
    terminal.wait("Compacted")
    agents.event("compacted", "bo", after=last)
    model.script("bo", reply())
    agents.reaches(ana.ask("bo", "And now?"), "answered")
    assert "You are bo on local" in model.wait("bo", "And now?").text
    agents.becomes("bo", "idle")
    terminal.wait("And now?")

    model.script("bo", reply())
    prompt("/clear")
    terminal.wait_gone("And now?")
    agents.reaches(ana.ask("bo", "Who are you?"), "answered")
    afresh = model.wait("bo", "Who are you?")
    assert ("You are bo on local" in afresh.text, "And now?" in afresh.text) == (True, False)
    agents.becomes("bo", "idle")


@pytest.mark.long
@pytest.mark.parametrize("has_policy", [False, True])
def test_it_has_its_tools_after_a_resume_and_its_seat_after_an_upgrade(agents, sandbox, model, has_policy):
    def answers(text):
        model.script("bo", reply())
        agents.reaches(ana.ask("bo", text), "answered")
        agents.becomes("bo", "idle")
        return model.wait("bo", text)

    ana = agents.member("ana")
    bo = Agent(agents, "claude", start=False)
    _, earlier = claude.begin_conversation(bo)
    sandbox.team("setup", "claude")
    argv = [*(claude.with_policy(sandbox) if has_policy else []), "claude", *bo.args]
    bo.terminal = Terminal(sandbox, argv, cwd=bo.folder, env=bo.env)
    bo.terminal.wait("❯")
    model.script("bo", "I have joined.", "I have joined here too.")
    bo.prompt("/team-join local bo")
    bo.terminal.wait("I have joined.")
    bo.prompt(f"/resume {earlier}")
    bo.terminal.wait("I have joined here too.")
    resumed = answers("the resume.")
    assert "Mind the walnut." in resumed.text and resumed.tool("team_reply") in resumed.tools

    last = agents.team.last_event()
    with (sandbox.home / ".claude/skills/team/hooks/claude/jobs.js").open("a") as file:
        file.write("// of an earlier version")
    sandbox.team("setup", "claude")
    agents.event("online", "bo", after=last)
    assert answers("the upgrade.").text.count("You are bo on local") == 1


@pytest.mark.long
def test_a_join_names_the_cure_if_teammates_has_moved(agents, sandbox):
    bo = Agent(agents, "claude", start=False)
    sandbox.team("setup", "claude")
    (sandbox.home / ".claude/skills/team/host.json").write_text('["/gone/python"]')
    bo.terminal = Terminal(sandbox, ["claude"], cwd=bo.folder, env=bo.env)
    bo.terminal.wait("❯")
    bo.prompt("/team-join local bo")
    bo.terminal.wait("has been moved or uninstalled")


@pytest.mark.long
def test_team_run_is_the_same_after_it(agents, sandbox, model):
    sandbox.team("setup", "claude")
    bo = Agent(agents, "claude")
    model.script("bo", reply())
    agents.reaches(agents.member("ana").ask("bo", "Hello?"), "answered")
    assert str(model.wait("bo").body).count("You are bo on local") == 1
    assert len(hosts_of(bo.terminal)) == 1
