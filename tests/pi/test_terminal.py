"""What the person sees and does in Pi's terminal UI."""

import re

import psutil
import pytest

from demo.model import Gate, call
from demo.pi import command
from demo.sandbox import artifact_folder, until
from demo.stories import reply
from rig.ids import short
from rig.pi import PiTui

SLOW_START = 'export default (pi) => pi.on("session_start", () => new Promise((done) => setTimeout(done, 1500)));'
GATE = """
export default (pi) => pi.on("tool_call", async (event, ctx) => {
  if (event.toolName === "bash" && !(await ctx.ui.confirm("Delete the build?", ""))) return { block: true };
});
"""


def test_a_half_typed_prompt_is_untouched(agents, model, ana):
    model.script("bo", reply("4"), "Thanks.")
    bo = agents.tui("bo")
    bo.type("half a sent")
    bo.wait("half a sent")
    ana.ask("bo", "What is 2 + 2?")
    bo.wait("team_reply: Closed")
    bo.wait("· idle")
    assert "half a" not in model.requests("bo")[-1].text
    bo.type("ence")
    bo.press("Enter")
    assert model.wait("bo", count=2).fresh[-1].text == "half a sentence"


def test_esc_pauses_delivery_and_loses_nothing(agents, model, ana):
    model.script("bo", call("bash", command="echo started; sleep 600"))
    bo = agents.tui("bo")
    task = ana.ask("bo", "A long job", "task")
    bo.wait(re.compile(r"^ *started", re.M))
    urgent, note = ana.ask("bo", "Urgent!", priority="urgent"), ana.tell("bo", "A note")
    bo.press("Escape")
    bo.wait("blocked: stopped by its human")
    later = ana.ask("bo", "And this?")
    bo.wait("3 pending")
    assert [agents.state(it) for it in (task, urgent, note, later)] == ["seen", "queued", "queued", "queued"]
    assert len(model.requests("bo")) == 1

    model.script("bo", *(call("team_reply", id=it.id, body="ok") for it in (urgent, task, later)), "Done.")
    bo.prompt("Carry on")
    bo.wait("[bo] ↔ ana · idle")
    assert sorted(model.requests("bo")[-1].ids) == sorted(short(it.id) for it in (task, urgent, note, later))


def test_a_dialog_shows_as_blocked_and_mail_waits_behind_it(agents, sandbox, model, ana):
    (sandbox.root / "gate.ts").write_text(GATE)
    model.script("bo", call("bash", command="touch deleted"), reply("Now I can"), "Done.")
    bo = agents.tui("bo", "-e", str(sandbox.root / "gate.ts"))
    bo.prompt("Clean up")
    assert "Delete the build?" in agents.becomes("bo", "blocked").why
    question = ana.ask("bo", "Got a moment?", priority="urgent")
    bo.wait("1 pending · blocked")
    assert "Delete the build?" in bo.screen()
    assert (agents.state(question), (sandbox.root / "bo/deleted").exists()) == ("queued", False)
    bo.press("Enter")
    assert ana.wait(question.id, 60).body == "Now I can"
    bo.wait("· idle")


def test_a_cancel_spares_a_run_that_the_person_has_typed_into(agents, model, ana):
    thinking = Gate(call("bash", command="true"))
    model.script("bo", thinking, "Both noted.")
    bo = agents.tui("bo")
    task = ana.ask("bo", "A long job", "task")
    thinking.wait()
    last = agents.team.last_event()
    bo.prompt("Also fix the typo")
    agents.event("run", "bo", after=last)
    ana.cancel(task.id)
    bo.wait(f"{short(task.id)} · canceled")
    thinking.release()
    assert "Stop working on it" in model.wait("bo", "Also fix the typo").news


def test_mail_waits_out_ctrl_z(agents, sandbox, model, ana):
    shell = PiTui(sandbox, ["bash", "--norc"], cwd=sandbox.folder("bo"))
    shell.wait("bash-")
    shell.prompt(" ".join(command(sandbox, model, "bo", "--team-channel", agents.name, "--agent-name", "bo")))
    shell.wait("[bo]")
    model.script("bo", "Noted.")
    agents.reaches(ana.tell("bo", "Wake up", "decision"), "seen")  # the badge can come before Pi is ready for mail
    agents.becomes("bo", "idle")
    shell.press("C-z")
    until(lambda: shell.process.children()[0].status() == psutil.STATUS_STOPPED)
    question, fyi = ana.ask("bo", "Are you there?"), ana.tell("bo", "By the way", "fyi")
    agents.reaches(question, "delivered")
    assert agents.state(fyi) == "queued"
    model.script("bo", reply("Back"))
    shell.wait("Stopped")
    shell.prompt("fg")
    assert ana.wait(question.id, 60).body == "Back"
    shell.wait("By the way")
    shell.wait("· idle")


def test_a_running_pi_joins_after_setup_with_reload_and_team_join(agents, sandbox, model, ana):
    sandbox.team("setup", "pi", "--remove")
    bo = agents.tui("bo", join=False)
    sandbox.team("setup", "pi")
    bo.prompt("/reload")
    bo.wait("Reloaded")
    bo.prompt(f'/team-join {agents.name} "Bo B"')
    bo.wait("[Bo B] ↔ ana · idle")
    model.script("bo", reply("Here"))
    assert ana.wait(ana.ask("bo b", "Hello?").id, 60).body == "Here"
    bo.wait("team_reply: Closed")


def test_a_prompt_on_the_command_line_is_not_lost_to_waiting_mail(agents, sandbox, model, ana):
    (sandbox.home / ".pi/agent/extensions/zzz.ts").write_text(SLOW_START)
    agents.member("bo")
    ana.tell("bo", "We ship today", "decision")
    model.always("bo", "Noted.")
    agents.tui("bo", "My own prompt")
    model.wait("bo", lambda request: "My own prompt" in request.text and "We ship today" in request.text)


def test_panels_are_live_and_leave_the_keyboard_and_the_run_alone(agents, model, ana):
    cy = agents.member("cy", about="Tests things", labels=["qa"])
    thinking = Gate("Waiting.")
    model.script("bo", call("team_send", to="cy", kind="review", body="Check it"), thinking)
    bo = agents.tui("bo")
    ana.ask("bo", "Build it", "task")
    thinking.wait()
    bo.press("C-t", "r")
    bo.wait(re.compile(r"cy +offline .* 1 queued · @qa · Tests things"))
    cy.recv(60)
    bo.wait(re.compile(r"cy +working"))
    bo.type("still typing")
    bo.press("C-t", "t")
    bo.wait(re.compile(r"← ana +seen +\d+s +task: Build it.*\n └ → cy +seen +\d+s +review: Check it"))
    bo.press("M-t", "M-t", "m")
    bo.wait(re.compile(r"Guard's log.*\n.*cy +seen +review bo → cy"))
    bo.press("Escape")
    bo.wait_gone("Guard's log")
    assert "still typing" in bo.screen()
    thinking.release()
    assert agents.becomes("bo", "waiting")


def test_ctrl_t_and_another_key_does_what_pi_does(agents):
    bo = agents.tui("bo")
    bo.press("C-t", "x", "y", "z")
    bo.wait("Thinking blocks: hidden")
    bo.wait("xyz")
    bo.press("C-t")
    bo.wait("Thinking blocks: visible")


def test_completion_offers_commands_options_names_labels_and_ids(agents, model, ana):
    agents.member("Cy Young", labels=["qa"])
    bo = agents.tui("bo")
    bo.prompt("/team auto off")
    bo.wait("auto off ·")
    question = ana.ask("bo", "Which port?")
    for typed, offered, completed in [
        ("/team pend", "List the open requests", "/team pending"),
        ("/team ask --prio", "urgent reaches", "/team ask --priority"),
        ("/team ask --kind rev", "review", "/team ask --kind review"),
        ("/team tell c", "Cy Young", '/team tell "Cy Young"'),
        ("/team tell ana,@", "@qa", "/team tell ana,@qa"),
        (f"/team reply {short(question.id)[:2]}", "question from ana", f"/team reply {short(question.id)}"),
    ]:
        bo.type(typed)
        bo.wait(re.compile(f"→ .*{offered}"))
        bo.press("Tab")
        bo.wait(completed)
        bo.press("C-u")
    bo.type('/team reply it\'s 8080, "not" --80')
    bo.wait("--80")
    bo.press("Enter")
    assert ana.wait(question.id, 60).body == 'it\'s 8080, "not" --80'


def test_mail_to_the_human_shows_in_each_pi_and_can_be_answered_from_any(agents, model, ana):
    early = ana.tell("human", "Sent before any Pi ran")
    bo, cy = agents.tui("bo"), agents.tui("cy")
    bo.wait(early.body)
    question = ana.ask("human", "May I deploy?")
    for pi in (bo, cy):
        pi.wait(f"/team reply {short(question.id)}")
    cy.prompt(f"/team reply {short(question.id)} Go ahead")
    answer = ana.wait(question.id, 60)
    assert (answer.sender, answer.body) == (question.to[0], "Go ahead")
    bo.wait(f"{short(question.id)} · answered")
    assert model.log == []


def test_a_body_that_addresses_someone_else_gets_a_warning(agents, model, ana):
    agents.member("cy")
    model.script("bo", call("team_send", to="ana", kind="note", body="Hi cy, here is the plan"), "Sent.")
    bo = agents.tui("bo")
    bo.prompt("Send the plan")
    bo.wait("│ Warning: the text addresses cy, but it went to ana.")
    assert "Warning" in model.wait("bo", count=2).last_result


def test_a_peers_text_sends_no_code_to_the_terminal(agents, model):
    code = "\x1b]0;owned\x07\x1b[41m\x9b41m"
    eve = agents.member("eve", about=code)
    model.script("bo", call("team_roster"), call("team_reply", kind="update", body=code), call("team_reply", body=code))
    bo = agents.tui("bo", columns=160)
    eve.tell("bo", code, "fyi", subject=code)
    eve.ask("bo", code, subject=code, thread=code)
    bo.wait("team_reply: Closed")
    bo.press("C-o")
    for name, title in (("roster", "Roster of"), ("log", "Guard's log"), ("tasks", "Tasks in")):
        bo.prompt(f"/team panel {name}")
        bo.wait(title)
    for line in ("history", "inbox --all", "roster", "ping eve"):
        bo.prompt(f"/team {line}")
    bo.wait("eve is offline")
    raw = until(lambda: b"eve is offline" in (raw := bo.raw_log.read_bytes()) and raw)
    assert b"\\x1b]0;owned" in raw
    assert not any(part.encode() in raw for part in ("\x1b]0;owned", "\x1b[41m", "\x9b"))


@pytest.mark.parametrize(("columns", "mode"), [(60, "regular"), (160, "fullscreen")])
def test_cards_and_panels_fit_a_large_team_with_wide_text(agents, model, columns, mode):
    """In its regular mode, Pi dies of a line that is wider than the screen."""
    pictures = artifact_folder(f"pictures-{columns}")
    about = "负责界面设计与评审，画面の設計を担当します。" * 3
    members = [
        agents.member(f"设计师{n}" if n % 2 else f"engineer-with-a-long-name-{n}", about=about) for n in range(29)
    ]
    model.script("bo", call("team_send", to=members[2].name, kind="review", body="请检查\t这个页面"), "Waiting.")
    bo = agents.tui("bo", "--tui-mode", mode, columns=columns, rows=44)
    bo.wait("+28")
    members[1].ask("bo", "\n".join(f"第{n}行 " + "很长的内容" * 8 for n in range(30)), "task", subject="为替页面")
    bo.wait("waiting")
    members[3].ask("human", "デプロイしてもいいですか?")
    bo.wait("デプロイ")
    assert "more lines (ctrl+o)" in bo.screen()
    assert "第29行" not in bo.screen()
    bo.picture(pictures / "cards.png")
    for key, title in (("r", "of 31"), ("m", "Guard's log"), ("t", "Tasks in")):
        bo.press("C-t", key)
        bo.wait(title)
        bo.picture(pictures / f"panel-{key}.png")
    bo.press("C-t", "r")
    bo.wait("1-19 of 31")
    bo.press("S-Down")
    bo.wait("13-31 of 31")
    bo.press("Escape")
    bo.wait_gone("of 31")
    bo.press("C-o")
    bo.wait("第29行")


def test_a_reload_that_finds_what_an_older_version_left_asks_for_a_restart(agents, sandbox):
    older = 'export default (pi) => pi.on("session_start", () => { delete globalThis.teammates.shape; });'
    (sandbox.root / "older.ts").write_text(older)
    bo = agents.tui("bo", "-e", str(sandbox.root / "older.ts"))
    bo.prompt("/reload")
    bo.wait("teammates was upgraded. Restart Pi")
