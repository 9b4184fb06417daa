"""This module gives a test a team of real Pi agents, each in RPC mode or in a terminal."""

import tempfile
import time
from functools import cache
from pathlib import Path

from demo.pi import PiRpc, command
from demo.sandbox import command_of, until
from demo.script import WAIT_SECONDS
from rig.sandbox import require_mark
from rig.tmux import Terminal
from teammates import Member, Team


def host_process(pi):
    """The host of a Pi: the Python process that holds its seat."""

    def found():
        children = pi.process.children(recursive=True)
        return [child for child in children if "teammates.pi_host" in command_of(child)]

    (process,) = until(found)
    return process


class PiTui(Terminal):
    """Pi in its terminal UI."""

    def prompt(self, text):
        """Enter a line. It is pasted, so that no completion menu opens and takes the Enter."""
        self.paste(text)
        self.press("Enter")


@cache
def compiled():
    """A folder for the extensions that Pi compiles. All of this process's tests share it, so Pi compiles only once."""
    return tempfile.TemporaryDirectory(prefix="team-compiled-")


class AgentTeam:
    """Pi agents on one team, each in a folder of its own, with the extension set up as a user would."""

    def __init__(self, sandbox, model, team="local"):
        require_mark("start agents")
        self.sandbox = sandbox
        self.model = model
        self.name = team
        self.team = Team(team, sandbox.team_home, create=True)
        self._bell = self.team.listen()
        self._members = []
        done = sandbox.run(["team", "setup", "pi"])
        assert done.returncode == 0, done.stderr
        Path(sandbox.env["TMPDIR"], "jiti").symlink_to(compiled().name)

    def start(self, driver, name, *args, join=True, cwd=None, **options):
        """Start Pi. With `join` it is given its team and name, and has its seat when this returns."""
        flags = ["--team-channel", self.name, "--agent-name", name] if join else []
        argv = command(self.sandbox, self.model, name, *flags, *args)
        pi = driver(self.sandbox, argv, cwd=cwd or self.sandbox.folder(name), **options)
        if driver is PiTui:
            pi.wait(f"[{name}]" if join else "m1")
        elif join:
            pi.shows(f"[{name}]")
        return pi

    def rpc(self, name, *args, **options):
        return self.start(PiRpc, name, *args, **options)

    def tui(self, name, *args, **options):
        return self.start(PiTui, name, *args, **options)

    def member(self, name, **options):
        """A teammate that the test plays through the Python API."""
        self._members.append(Member(name, self.name, home=self.sandbox.team_home, **options))
        return self._members[-1]

    def when(self, check, what="the condition"):
        """Wait for `check()` to be true, looking whenever anything happens in the team."""
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            self._bell.drain()
            value = check()
            if value:
                return value
            assert not self.model.faults, "\n".join(self.model.faults)
            assert time.monotonic() < deadline, f"timed out waiting for {what}; the log ends:\n{self._log()}"
            self._bell.sleep(1)  # a process that dies rings no bell, so look again every second

    def _log(self):
        return "\n".join(str(event[2:6]) for event in list(self.team.events())[-30:])

    def event(self, event, member, after=0):
        """Wait for an event of a member in the team's log, and return it."""

        def found():
            return [logged for logged in self.team.events(after) if (logged.event, logged.member) == (event, member)]

        return self.when(found, f"the event {event} of {member}")[0]

    def state(self, message, name=None):
        """The state of a message's receipt, by default that of its first recipient."""
        return self.team.show(message.id).receipts[name or message.to[0]].state

    def reaches(self, message, state, name=None):
        """Wait for a message's receipt to be in this state."""
        self.when(lambda: self.state(message, name) == state, f"{message.body[:40]!r} to be {state}")

    def becomes(self, name, status):
        """Wait for a member to have this status, and return its profile."""
        self.when(lambda: self.team.profile(name).status == status, f"{name} to be {status}")
        return self.team.profile(name)

    def close(self):
        for member in self._members:
            member.close()
        self.team.close()
