"""Claude Code's model reads its mail once, whatever comes between the prompt and the model call."""

import pytest

from demo.model import Gate, call, error
from demo.sandbox import command_of, until
from rig import claude
from rig.agents import Agent, reply
from rig.ids import short
from rig.tmux import Terminal

pytestmark = pytest.mark.long

TOO_LONG = error(400, "prompt is too long: 300000 tokens > 200000 maximum")
POKING_MOD = """
export function register(on) {
  on("command.run", { command: "poke" }, ($) => {
    $.clock.after(0, () => $.prompt.submit({ text: "A plugin speaks." }));
    return { text: "Poked." };
  });
  on("session.start", async ($, e, next) => {
    await $.command.register({ name: "poke", description: "Poke" });
    return next(e);
  });
}
"""
HOLDING_MOD = """
export function register(on) {
  on("turn.start", async ($, e, next) => {
    if (!e.text.includes("[team ")) return next(e);
    await $.fs.write("begun", "");
    while (!(await $.fs.exists("go"))) await $.clock.sleep(50);
    return next(e);
  });
}
"""

SLOW_MOD = """
export function register(on) {
  on("command.run", { command: "team-join" }, async ($, e, next) => {
    const result = await next(e);
    await $.clock.sleep(1000);
    return result;
  });
}
"""


def start(agents, way, *args, settings=None, has_policy=False):
    """`way` is `run` for `team run`, or `plain` for a Claude Code that joins from inside."""
    bo = Agent(agents, "claude", start=False)
    claude.add_settings(agents.sandbox, **settings or {})
    if has_policy:
        bo.wrapper = claude.with_policy(agents.sandbox)
    if way == "run":
        bo.start(*args)
        return bo
    agents.sandbox.team("setup", "claude")
    bo.terminal = Terminal(agents.sandbox, [*bo.wrapper, "claude", *bo.args, *args], cwd=bo.folder, env=bo.env)
    bo.process = bo.terminal.process
    bo.terminal.wait("❯")
    agents.model.script("bo", "I have joined.")
    bo.prompt("/team-join local bo")
    bo.terminal.wait("I have joined.")
    agents.becomes("bo", "idle")
    return bo


def holding_hook(folder):
    """The settings with which each prompt waits while the file `hold` is there."""
    command = f"cd {folder}; while [ -e hold ]; do touch begun; sleep 0.05; done"
    return {"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": command}]}]}}


def whole_conversation(agents, ana):
    """What the model has read by the time that it answers one more question."""
    agents.model.always("bo", reply())
    agents.reaches(ana.ask("bo", "And now?"), "answered")
    agents.becomes("bo", "idle")
    return agents.model.wait("bo", "And now?").text


@pytest.mark.parametrize("way", ["run", "plain"])
def test_mail_that_is_queued_behind_a_turn_comes_once_after_a_clear(agents, model, sandbox, way):
    ana, hold = agents.member("ana"), Gate()
    mod = claude.add_mod(sandbox, "poking", POKING_MOD)
    bo = start(agents, way, *mod, settings=holding_hook(sandbox.root))
    (sandbox.root / "hold").touch()
    model.script("bo", hold, reply())
    bo.command("/poke")
    until((sandbox.root / "begun").exists, "the plugin's prompt")
    asked = ana.ask("bo", "Are you there?")
    agents.reaches(asked, "delivered")
    (sandbox.root / "hold").unlink()
    hold.wait()
    bo.prompt("/clear")
    bo.terminal.wait("queued messages")
    hold.release()
    agents.reaches(asked, "answered")
    first = model.wait("bo", "Are you there?")
    assert "You are bo on local" in first.system + first.text and first.tool("team_reply") in first.tools
    text = whole_conversation(agents, ana)
    assert (text.count("| Are you there?"), "A plugin speaks." in text) == (1, False)


@pytest.mark.parametrize("way", ["run", "plain"])
def test_mail_comes_once_after_esc_while_another_mod_holds_the_start_of_its_turn(agents, model, sandbox, way):
    """Our mod comes before the other after `team run`, and after it in a plain Claude Code."""
    ana, bo = agents.member("ana"), start(agents, way, *claude.add_mod(sandbox, "holding", HOLDING_MOD))
    note = ana.tell("bo", "Use tabs.", priority="urgent")
    until((bo.folder / "begun").exists, "the turn to be held")
    bo.interrupt()
    agents.becomes("bo", "blocked")
    (bo.folder / "go").touch()
    model.script("bo", "Heard.")
    bo.prompt("Carry on.")
    bo.terminal.wait("Heard.")
    assert (whole_conversation(agents, ana).count("| Use tabs."), agents.state(note)) == (1, "seen")


@pytest.mark.parametrize("held_by", ["a hook", "a mod", "nothing"])
@pytest.mark.parametrize("kind", ["note", "question"])
def test_mail_comes_once_if_the_host_is_killed_when_its_prompt_is_queued(agents, model, sandbox, held_by, kind):
    """With `nothing`, the prompt goes on while the host is stopped, which so never hears of the model call."""
    ana, folder = agents.member("ana"), sandbox.folder("bo")
    mod = claude.add_mod(sandbox, "holding", HOLDING_MOD) if held_by == "a mod" else []
    bo = start(agents, "run", *mod, settings=None if mod else holding_hook(folder))
    [host] = [it for it in bo.process.children() if "teammates.host.plugin" in command_of(it)]
    (folder / "hold").touch()
    model.script("bo", first := Gate(reply() if kind == "question" else "Noted."))
    model.always("bo", "Done.")
    sent = ana.send("bo", "Use tabs.", kind, priority="urgent")
    until((folder / "begun").exists, "the prompt to be held")
    if held_by == "nothing":
        host.suspend()
        (folder / "hold").unlink()
        first.wait()
    last = agents.team.last_event()
    host.kill()
    agents.event("online", "bo", after=last)
    agents.becomes("bo", "working")
    (folder / "hold").unlink(missing_ok=True)
    (folder / "go").touch()
    first.release()
    agents.reaches(sent, "answered" if kind == "question" else "seen")
    agents.becomes("bo", "idle")
    assert whole_conversation(agents, ana).count(f"id={short(sent.id)}") == 1


@pytest.mark.parametrize("has_policy", [False, True])
@pytest.mark.parametrize("way", ["run", "plain"])
def test_the_step_after_a_compaction_in_mid_run_has_the_brief_and_the_request(agents, model, way, has_policy):
    """Under a policy, Claude Code's guard lets no mod add to a summary, so they come one step later."""
    bo, after, later = start(agents, way, has_policy=has_policy), Gate(call("team_roster")), Gate()
    (bo.folder / "long.sh").write_text("seq 100000")
    model.script("bo", bo.shell("sh long.sh"), TOO_LONG, "<summary>Nothing much.</summary>", after, later)
    last = agents.team.last_event()
    agents.member("ana").ask("bo", "Paint it teal.", "task")
    for step in (after, later):
        read = step.wait().system + step.request.text
        assert way == "run" or "hook was skipped" not in read
        if step is later or not has_policy:
            assert [read.count(it) for it in ("You are bo on local", "This is not new", "| Paint it teal.")] == [
                1,
                1,
                1,
            ]
        step.release()
    assert [it.event for it in agents.team.events(last)].count("compacted") == 1


def filling(step):
    """After this step, Claude Code compacts the conversation before it calls the model again."""
    step.input_tokens = 990_000
    return step


@pytest.mark.parametrize("way", ["run", "plain"])
def test_mail_that_a_compaction_overtakes_reaches_the_next_step_once(agents, model, way):
    """The first compaction keeps the last messages. The second does so only in the plain one's longer conversation."""
    ana, bo = agents.member("ana"), start(agents, way)
    model.script("bo", lambda request: filling(reply()(request)))
    agents.reaches(ana.ask("bo", "Are you there?"), "answered")
    agents.becomes("bo", "idle")
    first, second = Gate(filling(call("team_roster"))), Gate()
    model.script("bo", "<summary>Nothing much.</summary>", first, "<summary>Even less.</summary>", second)
    ana.tell("bo", "Use tabs.")
    ana.ask("bo", "Paint it teal.", "task")
    read = first.wait().system + first.request.text
    assert [read.count(it) for it in ("Nothing much.", "You are bo on", "| Paint it teal.", "| Use tabs.")] == [1] * 4
    ana.tell("bo", "Mind the cat.", priority="urgent")
    bo.wait_for_host()
    first.release()
    read = second.wait().system + second.request.text
    assert [read.count(it) for it in ("Even less.", "You are bo on", "| Paint it teal.", "| Mind the cat.")] == [1] * 4


def test_under_a_policy_mail_that_a_compaction_overtakes_reaches_the_step_after_the_next(agents, model):
    ana, bo = agents.member("ana"), start(agents, "run", has_policy=True)
    model.script("bo", lambda request: filling(reply()(request)))
    agents.reaches(ana.ask("bo", "Are you there?"), "answered")
    agents.becomes("bo", "idle")
    first, last = Gate(filling(call("team_roster"))), Gate()
    model.script("bo", "<summary>Nothing much.</summary>", first)
    model.script("bo", "<summary>Even less.</summary>", call("team_roster"), last)
    ana.ask("bo", "Paint it teal.", "task")
    first.wait()
    ana.tell("bo", "Mind the cat.", priority="urgent")
    bo.wait_for_host()
    first.release()
    assert [last.wait().text.count(it) for it in ("Even less.", "| Paint it teal.", "| Mind the cat.")] == [1] * 3


def test_a_plain_one_gets_its_mail_though_another_mod_is_slow_to_let_the_join_end(agents, sandbox):
    start(agents, "plain", *claude.add_mod(sandbox, "slow", SLOW_MOD))
    assert "| And now?" in whole_conversation(agents, agents.member("ana"))
