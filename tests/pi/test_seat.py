"""Getting on the team and staying there, whatever happens to Pi."""

import os
import re
import shlex

import pytest

from demo.model import Gate, call
from demo.pi import command
from demo.sandbox import alive, until
from demo.stories import reply
from rig.agents import Agent
from rig.ids import short
from rig.pi import host_process
from teammates import Team

ASK_BACK = [reply("Which branch?", kind="clarify")]
SLOW_TO_START = """
import { existsSync } from "node:fs";
export default (pi) => pi.on("session_start", async () => {
  while (!existsSync("go")) await new Promise((resolve) => setTimeout(resolve, 50));
});
"""


def waiting_on_a_task(agents, model, ana, *args):
    """A Pi that has seen a task, and has asked back about it."""
    model.script("bo", *ASK_BACK)
    bo = agents.rpc("bo", *args)
    task = ana.ask("bo", "Merge it", "task")
    bo.settled()
    agents.becomes("bo", "waiting")
    return bo, task


def test_outside_a_team_the_model_sees_only_team_join_and_can_use_it(agents, model, ana):
    model.script(
        "bo",
        call("team_join", team=agents.name, name="bo"),
        call("team_send", to="ana", kind="note", body="I am here"),
        call("team_leave"),
        "Done.",
    )
    bo = agents.rpc("bo", join=False)
    bo.prompt("Join, say hello, and leave")
    bo.settled()
    offered = [[name for name in request.tools if name.startswith("team_")] for request in model.requests("bo")]
    assert offered[0] == offered[3] == ["team_join"]
    assert "team_join" not in offered[1]
    assert "teammate" not in model.requests("bo")[0].system.replace("teammates/", "")
    assert ana.inbox()[0].body == "I am here"
    assert [it.name for it in agents.team.roster()] == ["ana"]


def test_a_model_that_leaves_in_a_teammate_s_run_cannot_join_again_under_any_name(agents, model, ana):
    joins = [call("team_join", team=agents.name, name=name) for name in ("bo", "cy")]
    model.script("bo", "Hello.", call("team_leave"), *joins, "Done.")
    bo = agents.rpc("bo")
    bo.prompt("An earlier run of the human's.")
    bo.settled()
    ana.ask("bo", "Leave, and come back.")
    bo.settled(2)
    assert ["only when your user has asked" in it.last_result for it in model.requests("bo")[-2:]] == [True, True]
    assert [it.name for it in agents.team.roster() if not it.human] == ["ana"]


def test_the_environment_and_the_persona_set_up_the_member(agents, sandbox, model, ana):
    persona = "name: Bo Brummel\nsystemPrompt: Be dapper.\nprovider: bo\nmodel: m2\nthinkingLevel: high\nmodle: x"
    (sandbox.folder("bo") / "persona.yaml").write_text(persona)
    (sandbox.folder("bo") / "json.py").write_text("raise SystemExit('imported from the working folder')")
    model.script("bo", call("bash", command="env | grep ^TEAM_ | sort"), reply("ok", 0))
    bo = agents.rpc("bo", join=False, env={"TEAM_CHANNEL": agents.name, "TEAM_LABELS": "web, qa", "TEAM_TOKEN": ""})
    agents.event("online", "Bo Brummel")
    ana.ask("@qa", "Who are you?")
    bo.settled()
    first, second = model.requests("bo")
    assert (first.model, first.body["reasoning_effort"]) == ("m2", "high")
    assert "Be dapper." in first.system
    assert "TEAM_NAME=Bo Brummel" in second.last_result
    assert "TEAM_TOKEN" not in second.last_result
    assert "model" in bo.shows("modle")


def test_a_member_whose_persona_s_model_is_missing_is_blocked_until_its_human_chooses_one(agents, sandbox, model, ana):
    (sandbox.folder("bo") / "persona.yaml").write_text("provider: nowhere\nmodel: gpt-0")
    agents.member("bo").close()
    question = ana.ask("bo", "Hello?")
    bo = agents.rpc("bo")
    assert '"nowhere/gpt-0"' in agents.becomes("bo", "blocked").why
    assert "/model" in bo.shows("gpt-0")
    assert (agents.state(question), model.requests("bo")) == ("queued", [])
    model.script("bo", reply("ok"))
    bo.send("set_model", provider="bo", modelId="m2")
    agents.reaches(question, "answered")
    bo.settled()
    assert model.requests("bo")[0].model == "m2"


def test_a_bad_persona_is_named_and_pi_carries_on(agents, sandbox, model):
    (sandbox.folder("bo") / "persona.yaml").write_text("name: bo\ndescription: a: b\n")
    model.script("bo", "Hello.")
    bo = agents.rpc("bo", "--team-channel", agents.name, join=False)
    assert "persona.yaml" in bo.shows("line 2")
    bo.prompt("Hello")
    assert not bo.settled()["aborted"]


def test_team_new_archives_once_and_is_refused_while_a_member_is_live(agents, sandbox, model):
    sandbox.team("tell", "human", "old news", "--team", "fresh")
    flags = ("--team-channel", "fresh", "--team-new")
    bo = agents.rpc("bo", *flags, "--agent-name", "bo", join=False)
    bo.shows("[bo]")
    assert sandbox.team("history", "--team", "fresh") == []
    sandbox.team("tell", "bo", "new news", "--team", "fresh")
    host_process(bo).kill()
    bo.shows("started again")
    until(lambda: sandbox.team("ping", "bo", "--team", "fresh")["status"] == "idle")
    assert "bo" in agents.rpc("cy", *flags, join=False).shows("cannot start anew")
    assert [it["body"] for it in sandbox.team("history", "--team", "fresh")] == ["new news"]


def test_mail_is_not_seen_until_it_is_in_a_request_and_outlives_a_crash(agents, model, ana):
    bo = agents.rpc("bo")
    python = host_process(bo)
    bo.prompt("/team status")  # Pi takes commands only once it has started, which is when the host may deliver
    bo.shows("status: idle")
    bo.process.suspend()
    question = ana.ask("bo", "Are you there?")
    agents.reaches(question, "delivered")
    bo.process.kill()
    until(lambda: not alive(python), "the Python process to follow Pi")
    agents.becomes("bo", "offline")
    assert (agents.state(question), model.requests("bo")) == ("queued", [])

    model.script("bo", reply("I am back"))
    again = agents.rpc("bo")
    assert ana.wait(question.id, 60).body == "I am back"
    assert f"id={short(question.id)}" in model.requests("bo")[0].news
    assert "repeat, attempt=2" in model.requests("bo")[0].news
    assert [it.name for it in agents.team.roster()].count("bo") == 1
    again.settled()


def test_the_python_process_is_restarted_and_the_run_goes_on(agents, model, ana):
    thinking = Gate(reply("done anyway"))
    model.script("bo", thinking)
    model.always("bo", "Done.")
    bo = agents.rpc("bo")
    task = ana.ask("bo", "Build it", "task")
    thinking.wait()
    agents.reaches(task, "seen")
    last = agents.team.last_event()
    host_process(bo).kill()
    agents.event("online", "bo", after=last)
    agents.becomes("bo", "working")
    agents.member("cy")
    thinking.release()
    bo.settled()
    assert agents.state(task) == "answered"
    bo.prompt("Hello")
    bo.settled(2)
    first, *_, last = model.requests("bo")
    assert first.tools == last.tools


def test_pi_works_when_python_cannot_start(agents, sandbox, model):
    loader = sandbox.home / ".pi/agent/extensions/teammates.ts"
    loader.write_text(loader.read_text().replace("/bin/python", "/bin/gone"))
    model.script("bo", "Hello.")
    bo = agents.rpc("bo", "--team-channel", agents.name, join=False)
    bo.shows("ENOENT")
    bo.prompt("Hello")
    bo.settled()
    assert bo.quit() == 0


def test_a_resumed_conversation_has_its_name_and_requests_and_needs_no_flags(agents, model, ana):
    bo, task = waiting_on_a_task(agents, model, ana)
    assert bo.quit() == 0
    assert agents.event("offline", "bo").detail == "stopped"
    ana.reply("main")
    model.script("bo", reply("merged", 0))
    again = agents.rpc("bo", "--continue", join=False)
    again.settled()
    assert model.requests("bo")[-1].ids.count(short(task.id)) == 1
    assert agents.team.show(task.id).receipts["bo"][:3] == ("answered", None, 1)


def test_after_a_new_session_open_requests_come_again(agents, model, ana):
    bo, task = waiting_on_a_task(agents, model, ana)
    python = host_process(bo)
    model.script("bo", reply("merged"))
    bo.send("new_session")
    bo.settled(2)
    request = model.requests("bo")[1]
    assert request.ids == [short(task.id)]
    assert "Plans the work" in request.news
    assert (agents.state(task), host_process(bo)) == ("answered", python)


def test_a_fork_keeps_what_its_model_has_read_and_is_given_the_rest_again(agents, model, ana):
    model.script("bo", "Hello.", *ASK_BACK)
    bo = agents.rpc("bo")
    bo.prompt("Hello")
    bo.settled()
    task = ana.ask("bo", "Merge it", "task")
    bo.settled(2)
    bo.send("clone")
    bo.prompt("/team status")
    assert "status: waiting" in bo.shows(f"active: {short(task.id)}")
    assert len(model.requests("bo")) == 2

    model.script("bo", reply("merged"))
    bo.send("fork", entryId=bo.send("get_fork_messages")["messages"][0]["entryId"])
    bo.settled(3)
    assert model.requests("bo")[2].ids == [short(task.id)]


def test_after_a_compaction_the_model_is_told_everything_again(agents, model, ana):
    bo, task = waiting_on_a_task(agents, model, ana)
    agents.member("cy", about="Tests things")
    model.aside = summarising = Gate("A summary.")
    bo.write(type="compact")
    summarising.wait()
    answer = ana.reply("main")
    agents.reaches(answer, "delivered")
    assert len(model.requests("bo")) == 1
    model.script("bo", lambda _: call("team_reply", id=task.id, body="merged"))
    summarising.release()
    bo.settled(2)
    request = model.requests("bo")[1]
    assert request.ids.count(short(task.id)) == 1 and "This is not new" in request.news
    assert "You are bo" in request.system
    assert all(part in request.news for part in ("| main", "Plans the work", "Tests things", f"task {short(task.id)}"))
    assert "cy" in request.tools["team_send"]["description"]
    assert agents.state(task) == "answered"


def test_a_pi_that_a_member_starts_takes_neither_its_seat_nor_its_mail(agents, sandbox, model, ana):
    nested = shlex.join(command(sandbox, model, "sub", "-p", "Check for mail"))
    thinking = Gate("No mail.")
    model.script("sub", thinking)
    model.script("bo", call("bash", command=f"cd .. && {nested} </dev/null"), "Done.", reply("mine"))
    bo = agents.rpc("bo")
    bo.prompt("Start a helper")
    assert [name for name in thinking.wait().tools if name.startswith("team_")] == ["team_join"]
    task = ana.ask("bo", "For bo alone", "task")
    thinking.release()
    bo.settled(2)
    assert model.requests("bo")[1].last_result.strip() == "No mail."
    assert ana.wait(task.id, 0).body == "mine"


def test_a_second_pi_takes_the_name_over_and_the_first_stops(agents, sandbox, model, ana):
    first = agents.rpc("bo")
    second = agents.rpc("bo", cwd=sandbox.folder("elsewhere"))
    first.shows("taken over")
    host_process(first).kill()
    first.shows("started again")
    first.prompt("/team status")
    first.shows("state: detached")
    model.script("bo", reply("the second"))
    assert ana.wait(ana.ask("bo", "Which?").id, 60).where.folder.endswith("elsewhere")
    second.settled()
    assert "taken over" not in str(second.events)
    refused = agents.rpc(
        "bo", "--team-channel", agents.name, "--agent-name", "BO", join=False, env={"TEAM_NO_TAKEOVER": "1"}
    )
    refused.shows("Use another name")


def test_the_same_name_on_another_team_or_root_gets_none_of_the_mail(agents, sandbox, model, ana):
    agents.member("bo")
    question = ana.ask("bo", "For this team's bo")
    for args, env in ((("other",), {}), ((agents.name,), {"TEAM_HOME": str(sandbox.folder("other"))})):
        bo = agents.rpc("bo", "--agent-name", "bo", "--team-channel", *args, join=False, env=env)
        bo.prompt("/team inbox")
        shown = bo.shows("Inbox empty")
        assert "roots and names must match" in shown
        assert f"root: {agents.team.root}\n" not in shown
    assert agents.state(question) == "queued"


@pytest.mark.long
def test_a_pi_that_another_extension_keeps_from_starting_is_blocked_meanwhile(agents, sandbox, model, ana):
    (sandbox.folder("home/.pi/agent/extensions") / "z-slow.ts").write_text(SLOW_TO_START)
    agents.member("bo").close()
    question = ana.ask("bo", "Hello?")
    Agent(agents, "pi-headless")
    until(lambda: "has not finished starting" in (agents.team.profile("bo").why or ""), "the reason", timeout=60)
    model.script("bo", reply("ok"))
    (sandbox.folder("bo") / "go").touch()
    agents.reaches(question, "answered")


def test_without_its_tools_a_member_is_blocked_and_takes_no_mail(agents, model, ana):
    agents.rpc("bo", "--tools", "read")
    question = ana.ask("bo", "Hello?")
    assert "--tools" in agents.becomes("bo", "blocked").why
    assert agents.state(question) == "queued"


@pytest.mark.parametrize(
    ("file", "prompt"),
    [
        ("a-before-ours.ts", "`${systemPrompt} Be terse.`"),
        ("z-after-ours.ts", "'Be terse.'"),
        pytest.param("z-after-ours.ts", "`${systemPrompt} Be terse.`", marks=pytest.mark.long),
    ],
)
def test_the_brief_stays_when_another_extension_gives_the_system_prompt(agents, sandbox, model, ana, file, prompt):
    handler = f"({{ systemPrompt }}) => ({{ systemPrompt: {prompt} }})"
    extension = f'export default (pi) => pi.on("before_agent_start", {handler});'
    (sandbox.folder("home/.pi/agent/extensions") / file).write_text(extension)
    model.script("bo", "Noted.")
    agents.rpc("bo")
    ana.tell("bo", "We will use tabs.", "decision")
    system = model.wait("bo").system
    assert (system.count("Be terse."), system.count("You are bo on local")) == (1, 1)


def test_a_one_shot_pi_runs_its_prompt_and_leaves_tasks_queued(agents, sandbox, model, ana):
    agents.member("bo")
    task = ana.ask("bo", "For later", "task")
    model.script("bo", call("team_send", to="ana", kind="question", body="Hello?", wait=True), "Sent it.")
    argv = command(sandbox, model, "bo", "--team-channel", agents.name, "--agent-name", "bo", "-p", "Greet ana")
    done = sandbox.run(argv, cwd=sandbox.folder("bo"))
    assert (done.returncode, done.stdout, done.stderr) == (0, "Sent it.\n", "")
    assert agents.team.show(task.id).receipts["bo"][:3] == ("queued", 1, 1)
    assert task.body not in model.requests("bo")[-1].text


def test_setup_leaves_the_users_files_alone(sandbox, model):
    folder = sandbox.folder("dotfiles")
    (folder / "settings.json").write_text("{ // does not parse")
    (sandbox.folder("dotfiles/extensions") / "mine.ts").write_text("export default () => {};")
    (sandbox.root / "agent").symlink_to(folder)
    env = {"PI_CODING_AGENT_DIR": str(sandbox.root / "agent")}

    def files():
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}

    before = files()
    assert "/reload, then /team-join TEAM NAME" in sandbox.run(["team", "setup", "pi"], env=env).stdout
    after = files()
    assert after.keys() - before.keys() == {folder / "extensions/teammates.ts"}
    assert (folder / "extensions/teammates.ts").stat().st_mode & 0o777 == 0o644
    sandbox.team("setup", "pi", env=env)
    assert files() == after
    sandbox.team("setup", "pi", "--remove", env=env)
    assert files() == before
    assert os.listdir(sandbox.home) == []

    (folder / "extensions/teammates.ts").write_text("// someone else's")
    for options in ((), ("--remove",)):
        assert sandbox.team("setup", "pi", *options, env=env, status=3)["error"]["code"] == "not_ours"
    assert (folder / "extensions/teammates.ts").read_text() == "// someone else's"


def test_two_copies_of_the_extension_do_not_clash_and_a_stale_one_says_so(agents, sandbox):
    loader = sandbox.home / ".pi/agent/extensions/teammates.ts"
    (sandbox.root / "copy.ts").write_text(loader.read_text())
    bo = agents.rpc("bo", "-e", str(sandbox.root / "copy.ts"))
    assert [it["name"] for it in bo.send("get_commands")["commands"] if "team" in it["name"]] == ["team", "team-join"]
    loader.write_text(loader.read_text().replace("index.ts", "gone.ts"))
    agents.rpc("cy", join=False).shows("no longer installed")


def test_a_command_that_is_refused_joins_nothing(agents, sandbox):
    bo = agents.rpc("bo", join=False)
    for line, answer in [
        ("/team attach a/b bo", "not a valid name"),
        ("/team-join local human", "a person's name"),
        ("/team leave", "state: detached"),
        ("/team --help", "See how it goes"),
    ]:
        bo.prompt(line)
        bo.shows(answer)
    assert [it.name for it in Team("default", sandbox.team_home).roster() + agents.team.roster()] == []


def test_two_pis_on_two_stores_meet_by_an_invite_that_no_transcript_keeps(agents, sandbox, model):
    far = {"TEAM_HOME": str(sandbox.folder("far"))}
    ana, bo = agents.rpc("ana"), agents.rpc("bo", join=False, env=far)
    try:
        ana.prompt("/team net start --mode mesh --listen 127.0.0.1:7711")
        invite = re.search(r"--invite (\S+)", ana.shows("--invite"))[1]
        bo.prompt(f"/team join --invite {invite} --listen 127.0.0.1:7712")
        assert "peers: ana" in bo.shows("Joined local")
        model.script("ana", reply("Loud and clear"))
        bo.prompt("/team ask ana Can you hear me?")
        bo.shows("Loud and clear")
        ana.settled()
        assert invite not in str([event for event in ana.events + bo.events if event["type"] == "entry_appended"])
    finally:
        for env in ({}, far):
            sandbox.run(["team", "net", "stop"], env=env)


def test_switching_to_a_conversation_of_another_folder_moves_the_member_there(agents, sandbox, model, ana):
    model.script("other", "Hello.")
    other = agents.rpc("other", join=False)
    other.prompt("Hello")
    other.settled()
    conversation = other.send("get_state")["sessionFile"]
    other.quit()
    bo, task = waiting_on_a_task(agents, model, ana)
    for provider in ("bo", "other"):
        model.always(provider, lambda request: "Done." if request.last_result else reply("merged"))
    bo.send("switch_session", sessionPath=conversation)
    agents.reaches(task, "answered")
    assert ana.wait(task.id, 0).where.folder == str(sandbox.folder("other"))
    assert agents.team.show(task.id).receipts["bo"].attempt == 1


def test_a_store_that_cannot_be_made_is_named_and_no_other_is_used(agents, sandbox, model):
    (sandbox.root / "file").touch()
    env = {"TEAM_HOME": str(sandbox.root / "file/home"), "TEAM_NAME": "bo", "TEAM_TOKEN": "secret"}
    env["TEAM_URL"] = "nats://bo:secret@"
    model.script("bo", call("bash", command="echo token=$TEAM_TOKEN$TEAM_URL"), "Done.")
    bo = agents.rpc("bo", join=False, env=env)
    bo.shows("Not a directory")
    bo.prompt("Look around")
    request = model.wait("bo", count=2)
    assert (request.last_result.strip(), "team_send" in request.tools) == ("token=", False)
    assert os.listdir(sandbox.team_home) == [agents.name]


def test_going_back_in_the_tree_brings_an_open_request_again(agents, sandbox, model, ana):
    (sandbox.root / "back.ts").write_text(
        """export default (pi) => pi.registerCommand("back", {
          handler: (_, ctx) => ctx.navigateTree(ctx.sessionManager.getBranch()[0].id),
        });"""
    )
    bo, task = waiting_on_a_task(agents, model, ana, "-e", str(sandbox.root / "back.ts"))
    model.script("bo", reply("merged"))
    bo.prompt("/back")
    bo.settled(2)
    assert (model.requests("bo")[1].ids, agents.state(task)) == ([short(task.id)], "answered")
