"""A bare `team up` brings a team back, and its panes work whatever the user's tmux is like."""

import configparser
import plistlib
import re
import shlex
import shutil
from contextlib import closing, suppress
from types import SimpleNamespace

import psutil
import pytest

from demo import harnesses
from demo.sandbox import ROOT, alive, command_of, until
from hosts.wrens import Wrens, wait_for_end
from hosts.wrens import wrens as wrens
from rig.agents import reply
from rig.project import Project
from teammates import Member
from teammates.commands import parsing
from teammates.host import unused
from teammates.launch import conversations

PAGE = (ROOT / "docs/workers.md").read_text()


def reboot(wrens):
    """Keepers go first, or they would start their workers again."""
    for process in sorted(wrens.processes(), key=lambda process: process.create_time()):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    until(lambda: not wrens.processes(), "everything to end")


def test_a_bare_up_brings_each_member_back_as_it_was_and_no_variable_is_written_down(wrens):
    wrens.up("ana", env={"KEY": "secret-one"})
    wrens.run("up", wrens.folder("bo"), "--headless", "--", "--mine;", env={"KEY": "secret-one"})
    how = "[session, os.getcwd(), os.isatty(0), sys.argv[-1] == '--mine;']"
    before = {name: wrens.value(name, how) for name in ("ana", "bo")}
    assert (before["ana"].endswith("True, False]"), before["bo"].endswith("False, True]")) == (True, True)
    reboot(wrens)
    assert wrens.up("--team=default", cwd="/", env={"KEY": "secret-two"}) == {"ana": "started", "bo": "started"}
    assert {name: wrens.value(name, how) for name in before} == before
    assert {wrens.value(name, "os.environ['KEY'][-3:]") for name in before} == {"two"}
    files = [path for path in wrens.sandbox.root.rglob("*") if path.is_file()]
    assert [path for path in files if b"secret-" in path.read_bytes()] == []
    assert [it for it in wrens.processes() if "secret-" in " ".join(command_of(it))] == []


@pytest.mark.long_repeats
@pytest.mark.parametrize("options", [[], ["--headless"]], ids=["panes", "headless"])
def test_a_conversation_that_cannot_be_resumed_gives_way_to_a_new_one(wrens, options):
    wrens.up("bo", *options)
    session = wrens.value("bo", "session")
    (wrens.sandbox.root / "bo/forgetful").touch()
    assert wrens.run("restart", "bo")["members"][0]["state"] == "started"
    assert wrens.value("bo", "session") != session


@pytest.mark.parametrize(
    ("harness", "args", "resumes"),
    [
        ("pi", ["--model", "m"], True),
        ("pi", ["-c"], False),
        ("pi", ["--no-session"], False),
        ("claude", ["--resume=other"], False),
        ("codex", ["-c", "model=m", "-s", "read-only"], True),
        ("codex", ["resume", "--last"], False),
        ("gemini", [], False),
    ],
)
def test_the_users_own_choice_of_conversation_stands(tmp_path, harness, args, resumes):
    class Team:
        root = str(tmp_path)

        def session_of(self, name):
            return "s1"

    assert ("s1" in conversations.resume_words(Team(), "bo", harness, args)) == resumes


def test_one_member_whose_folder_is_gone_keeps_no_other_down_and_one_that_has_left_stays_away(wrens):
    wrens.up("ana", "bo", "cy", "--headless")
    wrens.run("down")
    shutil.rmtree(wrens.sandbox.root / "ana")
    wrens.run("leave", "--as", "cy")
    states = wrens.up(status=1)
    assert (states.pop("ana").startswith("failed: Its folder"), states) == (True, {"bo": "started"})
    refused = wrens.run("up", "--", "--yolo", env={"TEAM_NAME": "bo", "TEAM_INSIDE": "bo"}, status=3)
    assert refused["error"]["code"] == "needs_human"


def test_a_member_with_a_worktree_comes_back_from_anywhere_with_its_persona():
    with closing(Project()) as project, closing(Wrens(project.machine, "t")) as wrens:
        persona = "harness: wren\nlabels: [qa]\ndescription: Tests\nargs: [--mine]\n"
        (project.root.parent / "bo.yaml").write_text(persona)
        project.run("up", "../bo.yaml", "--headless")
        how = "[session, os.getcwd(), sys.argv[-1], os.environ['TEAM_SLOT']]"
        before = wrens.value("bo", how)
        reboot(wrens)
        report = project.run("report")
        assert "blocked" not in [need["kind"] for need in report["needs_human"]]
        assert [member["crashes"] for member in report["members"] if member["name"] == "bo"] == [1]
        shutil.rmtree(wrens.team.profile("bo").folder)
        assert wrens.up("--team=t", cwd="/") == {"bo": "started"}
        assert wrens.value("bo", how) == before
        assert (wrens.team.profile("bo").labels, wrens.team.profile("bo").about) == (["qa"], "Tests")


@pytest.mark.long_repeats
@pytest.mark.network
@pytest.mark.parametrize(("name", "options"), [("claude", []), ("codex", ["--headless"])])
def test_a_real_harness_comes_back_in_its_conversation(wrens, model, name, options):
    sandbox = wrens.sandbox
    sandbox.env |= getattr(harnesses, name)(sandbox, model, "bo", sandbox.folder("bo"))
    (sandbox.root / "bo/persona.yaml").write_text(f"harness: {name}\n")
    wrens.run("up", "bo", *options)
    model.script("bo", reply("Noted."), reply("Heron."))
    with Member("lead", wrens.team) as lead:
        lead.wait(lead.ask("bo", "Remember the word heron.").id, 60)
        until(lambda: wrens.team.profile("bo").status == "idle", "the run to end")
        session = wrens.team.session_of("bo")
        wrens.run("down")
        assert wrens.up() == {"bo": "started"}
        assert lead.wait(lead.ask("bo", "Which word was it?").id, 60).body == "Heron."
    assert wrens.team.session_of("bo") == session


@pytest.mark.long_repeats
@pytest.mark.network
@pytest.mark.parametrize("name", ["pi", "claude", "codex"])
def test_a_worker_that_has_had_no_message_is_started_once(wrens, model, name):
    harnesses.make_default(wrens.sandbox, model, "bo", wrens.sandbox.folder("bo"))
    (wrens.sandbox.root / "bo/persona.yaml").write_text(f"harness: {name}\n")
    wrens.run("up", "bo", "--headless")
    wrens.run("down")
    assert wrens.up() == {"bo": "started"}
    assert re.findall("Starting bo.*", wrens.log("bo")) == ["Starting bo."] * 2


@pytest.mark.long
@pytest.mark.network
def test_a_worker_keeps_a_conversation_that_it_was_given_though_it_has_had_no_message_there(wrens, model):
    sandbox, folder = wrens.sandbox, wrens.sandbox.folder("bo")
    harnesses.make_default(sandbox, model, "bo", folder)
    (folder / "persona.yaml").write_text("harness: pi\n")
    model.script("bo", "Noted.", reply())
    sandbox.run(["pi", "--print", "Remember the word heron."], cwd=folder)
    wrens.run("up", "bo", "--headless", "--", "--continue")
    wrens.run("down")
    wrens.run("up", "bo", "--headless", "--", "--no-themes")
    wrens.ask("bo", "Which word was it?")
    assert "heron" in model.wait("bo", "Which word was it?").text


def test_the_mark_of_an_unused_conversation_says_nothing_of_another(tmp_path):
    """The team may have been restored to a time when the member had that other one, or a start may have failed."""
    root = str(tmp_path)
    bo = SimpleNamespace(name="bo", team=SimpleNamespace(root=root))
    unused.note_start(root, "bo", is_new=True)
    assert not unused.is_marked(root, "bo", "old")
    unused.note_seat(bo, "new", is_headless=True)
    unused.note_seat(bo, "old", is_headless=True)
    assert [unused.is_marked(root, "bo", session) for session in ("old", "new")] == [False, True]


ODD_TMUX = """
set -g base-index 7
set -g pane-base-index 3
set -g default-shell /bin/false
set -g default-command 'exit 1'
set -g remain-on-exit off
set-hook -g after-new-window 'set -w remain-on-exit off'
set -g no-such-option on
new-session -d -s mine sleep 600
set -g destroy-unattached on
set -s exit-unattached on
"""


@pytest.mark.long_repeats
@pytest.mark.parametrize("config", [ODD_TMUX, "set -g {\nnonsense"], ids=["odd", "broken"])
def test_panes_work_whatever_the_users_tmux_settings_and_from_inside_tmux(wrens, config):
    (wrens.sandbox.home / ".tmux.conf").write_text(config)
    inside = {"TMUX": f"{wrens.sandbox.root}/socket,1,0", "TMUX_PANE": "%99"}
    assert wrens.up("a", env=inside | {"OLD": "1"}) == {"a": "started"}
    names = ["b", "c", "d", "e"] if config is ODD_TMUX else ["e"]
    (wrens.sandbox.folder("e") / "broken").touch()
    states = wrens.up(*names, env=inside | {"NEW": "2"}, status=1)
    assert "wren cannot start" in states.pop("e")
    assert states == dict.fromkeys(names[:-1], "started")
    (wrens.sandbox.root / "e/broken").unlink()
    assert wrens.up("e", env=inside | {"NEW": "3"}) == {"e": "started"}
    seen = wrens.value("e", "[os.getenv('OLD'), os.getenv('NEW'), os.environ['TMUX_PANE'] != '%99']")
    assert seen == "[None, '3', True]"


def test_remove_closes_the_members_pane(wrens):
    tmux = wrens.run("up", wrens.folder("ana"), wrens.folder("bo"))["tmux"]
    ana, bo = wrens.worker("ana"), wrens.worker("bo")
    wrens.run("remove", "bo")
    wait_for_end(bo)
    assert wrens.sandbox.run([*tmux, "list-panes", "-a", "-F", "#{@label}"]).stdout.split() == ["ana"]
    assert alive(ana)


def block(language):
    [text] = re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)
    return text


def test_the_manuals_units_are_well_formed_and_their_commands_parse():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read_string(block("ini"))
    shell = plistlib.loads(block("xml").encode())["ProgramArguments"]
    commands = [unit["Service"]["ExecStart"], unit["Service"]["ExecStop"], shell[-1]]
    assert [parsing.parse(shlex.split(command)[1:]).command.name for command in commands] == ["up", "down", "up"]
