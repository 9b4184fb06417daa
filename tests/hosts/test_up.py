"""`team up` and `team down`."""

import os
import subprocess
import sys

import psutil
import pytest

from demo import harnesses, pi
from demo.model import DONE, Gate, call
from demo.sandbox import alive, command_of, until
from rig.agents import reply
from rig.released import released as released
from rig.released import upgrade
from teammates import Member
from teammates.system import process_trees

pytestmark = pytest.mark.network


@pytest.fixture
def team(sandbox):
    """Runs `team …`, and at the end `team down`, since what `up` starts is nobody's child."""
    sandbox.env["TMUX_TMPDIR"] = sandbox.env["TMPDIR"]
    yield sandbox.team
    sandbox.team("down")


def folder(sandbox, name, persona):
    (sandbox.folder(name) / "persona.yaml").write_text(persona)
    return name


def pi_folder(sandbox, model, name, called):
    pi.command(sandbox, model, called)
    return folder(sandbox, name, f"name: {called}\nprovider: {called}\nmodel: m1\n")


def states(done):
    return {member["name"]: member["state"] for member in done["members"]}


def running(sandbox):
    found = psutil.process_iter(["environ"])
    return [it for it in found if alive(it) and (it.info["environ"] or {}).get("HOME") == str(sandbox.home)]


def answer(sandbox, name):
    with Member("lead", "default", home=sandbox.team_home) as lead:
        return lead.wait(lead.ask(name, "Are you there?").id, 60).body


def test_up_opens_a_pane_for_each_folder_and_again_only_for_what_is_missing(sandbox, model, team):
    odd = "it's #1; $HOME"
    folders = [pi_folder(sandbox, model, "one", "ana"), folder(sandbox, odd, f'name: "{odd};"\nharness: Codex\n')]
    sandbox.env |= harnesses.codex(sandbox, model, "bo", sandbox.root / odd)
    done = team("up", *folders, "./one/")
    assert states(done) == {"ana": "started", f"{odd};": "started"}
    model.script("ana", reply("ana here"), DONE)
    model.script("bo", reply("bo here"), DONE)
    assert (answer(sandbox, "ana"), answer(sandbox, f"{odd};")) == ("ana here", "bo here")

    def panes():
        return sandbox.run([*done["tmux"], "list-panes", "-a", "-F", "#{pane_pid}"]).stdout.split()

    before = panes()
    os.kill(int(before[0]), 9)
    until(lambda: team("roster")[0]["status"] == "offline", "ana to be offline")
    assert states(team("up", *folders)) == {"ana": "started", f"{odd};": "already running"}
    assert (len(panes()), panes()[1]) == (2, before[1])
    assert sorted(team("down")["stopped"]) == ["ana", f"{odd};"]
    assert running(sandbox) == []
    assert team("down") == {"stopped": [], "running": []}


def test_headless_members_of_one_name_are_numbered_and_down_ends_what_they_left_running(sandbox, model, team):
    folders = [pi_folder(sandbox, model, name, "ana") for name in ("one", "two")]
    assert states(team("up", "--headless", *folders)) == {"ana": "started", "ana-2": "started"}
    assert set(states(team("up", "--headless", *folders)).values()) == {"already running"}
    model.script("ana", call("bash", command="setsid sleep 600 >/dev/null 2>&1 &"), reply("serving"), DONE)
    assert answer(sandbox, "ana-2") == "serving"
    until(lambda: ["sleep", "600"] in map(command_of, running(sandbox)), "the server to start")
    bystander = sandbox.spawn(["sleep", "600"])
    team("down")
    assert [it.pid for it in running(sandbox)] == [bystander.pid]


@pytest.mark.long_repeats
@pytest.mark.parametrize(
    "how", ["pi", "claude", "codex", "opencode", "gemini", "pi --headless", "claude --headless", "codex --headless"]
)
def test_down_in_the_middle_of_a_request_is_no_crash(sandbox, model, team, how):
    name, *options = how.split()
    if name == "pi":
        team("up", *options, pi_folder(sandbox, model, "bo", "bo"))
    else:
        sandbox.env |= getattr(harnesses, name)(sandbox, model, "bo", sandbox.folder("bo"))
        if name == "gemini":
            harnesses.trust_in_gemini(sandbox, sandbox.folder("bo"))
        team("up", *options, folder(sandbox, "bo", f"harness: {name}\n"))
    model.script("bo", hold := Gate())
    team("ask", "bo", "Think hard.")
    hold.wait()
    assert team("down")["stopped"] == ["bo"]
    assert running(sandbox) == []
    assert "crashed" not in sandbox.run(["team", "events"]).stdout


def start_with_the_last_release(sandbox, released, *words):
    """Run the release's `team up`, and upgrade. Returns the processes that it has left running."""
    sandbox.env |= released
    assert states(sandbox.team("up", *words)) == {"ana": "started"}
    upgrade(sandbox)
    processes = running(sandbox)
    assert any("teammates.hosts." in " ".join(command_of(process)) for process in processes)
    return processes


@pytest.mark.long_repeats
@pytest.mark.parametrize("options", [[], ["--headless"]], ids=["panes", "headless"])
def test_down_stops_what_the_last_release_started(sandbox, model, team, released, options):
    start_with_the_last_release(sandbox, released, *options, pi_folder(sandbox, model, "one", "ana"))
    team("down")
    assert running(sandbox) == []
    assert states(team("up", *options, "one")) == {"ana": "started"}


@pytest.mark.long
def test_up_finds_a_pane_of_the_last_release_and_says_how_to_restart_it(sandbox, model, team, released):
    start_with_the_last_release(sandbox, released, pi_folder(sandbox, model, "one", "ana"))
    until(lambda: team("roster")[0]["status"] == "offline", "the migration to stop the old host")
    said = sandbox.run(["team", "up", "one"]).stdout
    assert "ana: already running\nana is offline." in said
    assert team("down")["stopped"] == ["ana"]
    assert running(sandbox) == []


@pytest.mark.long
def test_up_replaces_a_headless_member_of_the_last_release(sandbox, model, team, released):
    old = start_with_the_last_release(sandbox, released, "--headless", pi_folder(sandbox, model, "one", "ana"))
    until(lambda: team("roster")[0]["status"] == "offline", "the migration to stop the old host")
    assert states(team("up", "--headless", "one")) == {"ana": "started"}
    until(lambda: not any(map(alive, old)), "the old member to end")
    model.script("ana", reply("new here"), DONE)
    assert answer(sandbox, "ana") == "new here"


@pytest.mark.long
def test_a_member_that_cannot_start_is_reported_with_its_last_words(sandbox, team):
    done = team("up", folder(sandbox, "bo", "harness: gemini\n"), status=1)
    assert states(done)["bo"].startswith("failed")
    assert "log in" in states(done)["bo"]
    assert team("roster") == []


def test_every_folder_is_checked_before_any_is_started(sandbox):
    good, unknown = folder(sandbox, "good", "name: ana\n"), folder(sandbox, "unknown", "harness: cloud\n")
    assert "harness called nowhere" in sandbox.team("up", good, "nowhere", status=3)["error"]["message"]
    assert "unknown: 'cloud' is not a harness" in sandbox.team("up", good, unknown, status=2)["error"]["message"]
    (sandbox.folder("bin") / "pi").symlink_to("/bin/true")
    done = sandbox.run([sys.executable, "-m", "teammates", "up", good], env={"PATH": str(sandbox.root / "bin")})
    assert (done.returncode, "tmux is not installed" in done.stderr) == (1, True)
    assert not sandbox.team_home.exists()


def test_a_host_outlives_a_harness_that_has_to_be_killed(tmp_path):
    deaf = "import signal, subprocess, sys; signal.signal(signal.SIGTERM, signal.SIG_IGN); "
    host = deaf + "print(flush=True); sys.stdin.read(); open('gave back', 'w')"
    start = "host = subprocess.Popen([sys.executable, '-c', sys.argv[1], 'teammates.host'], stdin=subprocess.PIPE)"
    harness = f"{deaf}{start}; signal.pause()"
    with subprocess.Popen([sys.executable, "-c", harness, host], cwd=tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process_trees.stop([psutil.Process(process.pid)])
    assert (tmp_path / "gave back").exists()
