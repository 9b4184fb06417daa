"""A person runs real Pi workers from `team top` and `team open`, in a real terminal."""

import json
import re
from contextlib import closing

import pytest

from demo.model import DONE, Gate, call, say
from demo.sandbox import artifact_folder, until
from rig.agents import Agent, reply, set_up, shell
from rig.machines import Cluster
from rig.pi import AgentTeam
from rig.tmux import Terminal

pytestmark = pytest.mark.network


def start_pi(machine, model, name, *options):
    """It asks before `touch`."""
    args, _ = set_up(machine, model, "pi", name, None)
    (machine.folder(name) / "persona.yaml").write_text(f"args: {json.dumps(list(map(str, args)))}\n")
    return machine.team("up", name, *options)


def shell_running(machine, command, **options):
    return Terminal(machine, ["sh", "-c", f"{command}; echo ended with $?; read _"], columns=80, rows=24, **options)


def pictures(terminal, path, text):
    """Both widths, for a person to look at. Neither may lose the text."""
    for columns in (160, 80):
        terminal.resize(columns, 24)
        terminal.wait(re.compile(rf"^╰.{{{columns - 2}}}╯$", re.MULTILINE))
        terminal.wait(text)
        terminal.picture(f"{path}-{columns}.png")


@pytest.fixture
def machine(sandbox):
    sandbox.env["TMUX_TMPDIR"] = sandbox.env["TMPDIR"]
    yield sandbox
    sandbox.team("down")  # what `up` starts is nobody's child


def test_a_person_gives_steers_allows_reads_and_stops(machine, model):
    folder = artifact_folder("top-story")
    start_pi(machine, model, "bo", "--headless")
    thinking = Gate(say("I need a file.") + call("bash", command="touch blue"))
    model.script("bo", thinking, lambda request: call("team_reply", id=request.ids[0], body="It is blue."), DONE)
    top = shell_running(machine, "team top")
    top.wait("1 idle")
    top.type("n- Paint it\n- Dry it\r")
    assert "- Paint it\n" in thinking.wait().news
    top.type("\t")
    top.wait("s Steer")
    top.type("sMake it blue\r")
    top.wait("user → bo  update")
    thinking.release()
    top.wait("Needs you · 1")
    top.press("BTab")
    pictures(top, folder / "asked", "a Allow or refuse")
    top.press("a")
    pictures(top, folder / "permission", "y allows it once")
    assert "touch blue" in top.screen() and not (machine.root / "bo/blue").exists()
    top.press("y")
    top.wait("It is blue.")
    assert (machine.root / "bo/blue").exists() and "Make it blue" in model.requests("bo")[1].news
    assert all(it["typed"] for it in machine.team("history") if it["from"] == "user")

    top.press("Tab", "o")
    pictures(top, folder / "log", "I need a file.")
    assert "began a task from user" in machine.run(["team", "open", "bo"]).stdout
    top.press("Escape")
    top.wait("S Stop")
    top.press("S")
    top.wait("Stop bo?")
    top.press("Enter")
    top.wait("1 offline")
    top.wait_gone("stopping bo")
    assert [it["status"] for it in machine.team("roster") if it["name"] == "bo"] == ["offline"]
    top.press("q")
    top.wait("ended with 0")


@pytest.mark.parametrize("harness", ["claude", pytest.param("codex", marks=pytest.mark.long)])
def test_what_a_headless_harness_asks_for_is_shown_and_allowed(sandbox, model, harness):
    with closing(AgentTeam(sandbox, model)) as agents:
        bo = Agent(agents, f"{harness}-headless")
        model.script("bo", shell(harness, "touch blue"), reply("It is blue."), DONE)
        top = shell_running(sandbox, "team top")
        top.wait("1 idle")
        top.type("nPaint it\r")
        top.wait(re.compile(r"permission +bo .*touch blue"))
        top.wait("a Allow or refuse")
        top.press("a")
        pictures(top, artifact_folder(f"top-{harness}") / "permission", "y allows it once")
        assert "touch blue" in top.screen().partition("bo asks for a permission")[2]
        assert not (bo.folder / "blue").exists()
        top.press("y")
        top.wait("It is blue.")
        assert (bo.folder / "blue").exists()


def test_open_goes_to_a_pane_that_bears_its_members_name(machine, model):
    tmux = start_pi(machine, model, "ana")["tmux"]
    start_pi(machine, model, "bo")

    def asked(*words):
        return machine.run([*tmux, *words]).stdout.strip()

    def shown():
        return asked("list-clients", "-F", "#{pane_title}|#{window_name}|#{window_zoomed_flag}")

    assert f"ana is in a pane: {' '.join(tmux)} attach -t %" in machine.run(["team", "open", "ana"]).stdout
    outside = shell_running(machine, "env -u TMUX team open ana")
    outside.wait("ana (C-b d goes back)")
    until(lambda: shown() == "ana|ana  bo|1", shown)
    asked("new-window", "team open bo")  # from inside the team's own server
    until(lambda: shown() == "bo|ana  bo|0", shown)
    outside.press("C-b", "d")
    outside.wait("ended with 0")

    nested = shell_running(machine, "team top")  # from inside another
    nested.wait("2 idle")
    nested.press("Tab", "o")
    nested.wait("ana (C-b C-b d goes back)")
    nested.press("C-b", "d")
    nested.wait("o Go to")
    assert asked("display-message", "-p", "#{window_zoomed_flag}") == "0"
    machine.team("down", "ana")
    assert asked("list-windows", "-F", "#{window_name}").splitlines()[0] == "bo"
    assert machine.team("open", "ana")["text"] == "ana is not running. To start it: team restart ana"


def test_a_person_runs_a_worker_on_their_other_machine(model):
    with Cluster("mesh") as cluster:
        (laptop,) = cluster.add(1)
        box = cluster.machine()
        box.team("join", "--invite", cluster.invite, "--mine")
        cluster.callback(box.team, "down")
        start_pi(box, model, "bo", "--headless")
        model.script("bo", say("One file.") + call("bash", command="touch made"), reply("It is made."), DONE)
        top = shell_running(laptop, "team top")
        top.wait("1 idle")
        top.type("nMake a file\r")
        top.wait("a Allow or refuse")
        pictures(top, artifact_folder("top-machines") / "top", "One file.")
        top.press("a")
        top.wait("y allows it once")
        top.press("y")
        top.wait("It is made.")
        assert (box.root / "bo/made").exists()
        top.press("Tab", "o")
        top.wait("bo is on the machine")
        top.press("Escape")
        top.wait_gone("bo is on the machine")
        top.press("R", "Enter")
        top.wait("restarting bo…")
        top.wait_gone("restarting bo…")
        events = [json.loads(row) for row in box.run(["team", "events"]).stdout.splitlines()]
        comings = [it["event"] for it in events if it["event"] in ("online", "offline") and it["member"] == "bo"]
        assert "offline" in comings[comings.index("online") :] and comings[-1] == "online"
        assert "crashed" not in str(events)
