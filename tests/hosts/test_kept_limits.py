"""However a member is started again, it keeps the limits of its agent file, or its human is told."""

import contextlib
import os
import sys

import pytest

from demo.sandbox import until
from rig.project import Project, write
from teammates.host.joining import JoinAs, Joining

pytestmark = pytest.mark.network

# It stands for Pi, and only notes what it was given. What Pi makes of that is in test_agent_files.py.
PI = """#!/bin/sh
[ "$1" = --version ] && echo 99.0.0 && exit
echo "$@" > "$HOME/given"
[ -e "$HOME/stay" ] && exec {python} -c '
import os, signal
from teammates.host.joining import JoinAs, Joining
agent = Joining(JoinAs(), os.getcwd(), os.environ).take_seat("pi", wakes=True)
agent.blocked("it only stands for Pi")
signal.pause()'
exit 0
"""
READER = "---\ndescription: Reads\ntools: {}\n---\nOnly read.\n"


@pytest.fixture
def project():
    with contextlib.closing(Project()) as project:
        machine = project.machine
        write(machine.root, {"programs/pi": PI.format(python=sys.executable), "plain.yaml": "name: reader\n"})
        write(machine.root, {"reader.md": READER.format("read")})
        (machine.root / "programs/pi").chmod(0o755)
        machine.env["PATH"] = f"{machine.root}/programs{os.pathsep}{machine.env['PATH']}"
        machine.env["TMUX_TMPDIR"] = machine.env["TMPDIR"]
        project.tie("--check", "true")
        yield project
        project.run("down")


def tools_given(project):
    given = project.machine.home / "given"
    words = until(lambda: given.exists() and given.read_text().split(), "Pi to be started")
    given.unlink()
    return words[words.index("--tools") + 1].partition(",team_")[0] if "--tools" in words else "all"


def team(project, *words):
    done = project.machine.run(["team", *words], cwd=project.root)
    return done.stdout + done.stderr


@pytest.mark.parametrize("options", [[], ["--worktree"]], ids=["folder", "worktree"])
def test_only_a_persona_that_the_user_names_takes_their_place(project, options):
    write(project.root, {"persona.yaml": "description: Does anything\n"})
    team(project, "run", "../reader.md", *options)
    assert tools_given(project) == "read"
    assert "keeps the agent file" in team(project, "run", "pi", "--as", "reader", "--", "--continue")
    assert tools_given(project) == "read"
    assert "claude would not keep" in team(project, "run", "claude", "--as", "reader")

    plainly = JoinAs("t", "reader"), str(project.root), {"TEAM_HOME": str(project.machine.team_home)}
    assert "limits do not hold" in Joining(*plainly).hints[0]
    assert "no longer has the limits" in team(project, "run", "../plain.yaml", "--as", "reader")
    assert tools_given(project) == "all"
    assert "limits" not in " ".join(Joining(*plainly).hints)


def test_a_member_that_was_removed_leaves_none_to_the_next_of_its_name(project):
    team(project, "run", "../reader.md")
    project.run("remove", "reader")
    team(project, "run", "pi", "--as", "reader")
    assert tools_given(project) == "all"


def test_a_bare_up_keeps_them_and_up_says_that_a_running_member_lacks_new_ones(project):
    (project.machine.home / "stay").touch()
    team(project, "up", "../reader.md")
    assert tools_given(project) == "read"
    assert "limits" not in team(project, "up", "../reader.md")
    write(project.machine.root, {"reader.md": READER.format("ls")})
    assert "does not have the limits that its agent file has now" in team(project, "up", "../reader.md")
    for words, tools in [([], "read"), (["--new"], "read"), (["../reader.md"], "ls")]:
        project.run("down", "reader")
        team(project, "up", *words)
        assert tools_given(project) == tools
