"""This module types what a user would type in the shop's checkout, and prints each command with its output."""

import re
import shlex
import subprocess

from demo.errors import DemoError
from demo.shop.narration import Narrator
from demo.stories import copy_as_repository
from teammates import Team
from teammates.text.escaping import visible

TESTS = "python3 -B -m unittest"
_LOOK_SECONDS = 0.25  # a command's output rings no bell


def play(sandbox, folder, words):
    """Play the story in `folder`. The `words` follow `team work backlog.md`, and choose its members or their model."""
    checkout = folder / "shop"
    home = folder / "teams"
    copy_as_repository("shop", checkout)
    sandbox.env["TEAM_HOME"] = str(home)
    user = User(sandbox, checkout)
    print(f"\nTo watch or answer from another shell: TEAM_HOME={shlex.quote(str(home))} team top")
    try:
        with Team("shop", home, create=True) as team:
            report = user.run_and_narrate(shlex.join(["team", "work", "backlog.md", *words]), team)
    except BaseException:
        sandbox.run(["team", "down"], cwd=checkout)  # the workers would outlive the sandbox
        raise
    merge = re.search(r"^Merge: (git merge .*)", report, re.MULTILINE)
    if not merge:
        raise DemoError("Nothing has landed.")
    user.run(merge[1])
    user.run(TESTS)
    print(f"\nThe checkout: {checkout}")


class User:
    """A user at a shell in the checkout. A command that fails stops the story."""

    def __init__(self, sandbox, checkout):
        self._sandbox = sandbox
        self._checkout = checkout
        self._output = sandbox.root / "output"

    def run(self, command):
        """Run a command to its end."""
        process = self._start(command)
        process.wait()
        _echo(self._output.read_text())
        _require_success(command, process)

    def run_and_narrate(self, command, team):
        """Run a command, and tell what the team does until it has ended. Returns what it printed."""
        bell = team.listen()
        narrator = Narrator(team)
        process = self._start(command)
        with self._output.open() as output:
            over = False
            while not over:
                bell.sleep(_LOOK_SECONDS)
                bell.drain()
                over = process.poll() is not None
                printed = output.read()  # read first, so that it speaks of nothing that is yet to be told
                narrator.catch_up()
                _echo(printed)
        _require_success(command, process)
        return self._output.read_text()

    def _start(self, command):
        print(f"\n$ {command}", flush=True)
        with self._output.open("w") as output:
            words = shlex.split(command)
            return self._sandbox.spawn(words, cwd=self._checkout, stdout=output, stderr=subprocess.STDOUT)


def _echo(printed):
    print(visible(printed), end="", flush=True)


def _require_success(command, process):
    if process.returncode:
        raise DemoError(f"`{command}` exited with {process.returncode}.")
