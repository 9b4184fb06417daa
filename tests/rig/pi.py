"""Real Pi against the scripted model, driven over RPC or through its terminal UI."""

import itertools
import json
import subprocess
import tempfile
import threading
import time
from functools import cache
from pathlib import Path

import psutil

from demo.sandbox import harness, until
from demo.script import PATIENCE_SECONDS
from rig.tmux import Terminal
from teammates import Member
from teammates.api.team import Team

SETTINGS = {"retry": {"enabled": False}, "compaction": {"keepRecentTokens": 1}, "quietStartup": True}
PRICES = {"input": 10, "output": 100, "cacheRead": 0, "cacheWrite": 0}  # dollars for a million tokens


def command(sandbox, model, agent, *args):
    """Give the sandbox's Pi a provider named after the agent, with models m1 and m2. Returns the argv that uses it."""
    folder = sandbox.folder("home/.pi/agent")
    models = folder / "models.json"
    providers = json.loads(models.read_text())["providers"] if models.exists() else {}
    providers[agent] = {
        "baseUrl": model.url(agent) + "/v1",
        "api": "openai-completions",
        "apiKey": "dummy",
        "models": [{"id": "m1", "cost": PRICES}, {"id": "m2", "reasoning": True}],
    }
    (folder / "models.new").write_text(json.dumps({"providers": providers}))
    (folder / "models.new").replace(models)
    if not (folder / "settings.json").exists():
        (folder / "settings.json").write_text(json.dumps(SETTINGS))
    return [harness("pi"), "--offline", "--model", f"{agent}/m1", *args]


def resident(pi):
    """The Python process behind a Pi."""

    def found():
        return [it for it in pi.process.children(recursive=True) if "teammates.harnesses.pi" in it.cmdline()]

    (process,) = until(found)
    return process


class PiRpc:
    """Pi in RPC mode. `events` holds every line that it has printed."""

    def __init__(self, sandbox, argv, *, cwd=None, env=None):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.popen = sandbox.spawn([*argv, "--mode", "rpc"], cwd=cwd, env=env, **pipes)
        self.process = psutil.Process(self.popen.pid)
        self.events = []
        self._ended = False
        self._numbers = itertools.count()
        self._changed = threading.Condition()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self.popen.stdout:
            with self._changed:
                self.events.append(json.loads(line))
                self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def write(self, **command):
        self.popen.stdin.write(json.dumps(command).encode() + b"\n")
        self.popen.stdin.flush()

    def send(self, type, **fields):
        """Send a command, and return the data of Pi's response."""
        number = str(next(self._numbers))
        self.write(type=type, id=number, **fields)
        response = self.wait(lambda event: event["type"] == "response" and event.get("id") == number)
        assert response["success"], response["error"]
        return response.get("data")

    def prompt(self, text):
        return self.send("prompt", message=text)

    def wait(self, match, *, count=1, timeout=PATIENCE_SECONDS):
        """The `count`th event, past or future, of a type or satisfying a function."""
        fits = match if callable(match) else lambda event: event["type"] == match

        def found():
            return [event for event in self.events if fits(event)][count - 1 :]

        with self._changed:
            self._changed.wait_for(lambda: found() or self._ended, timeout)
        assert found() or self.events, "Pi did not start."
        assert found(), f"Pi printed no event #{count} for {match!r}; it ended with:\n{str(self.events[-8:])[-4000:]}"
        return found()[0]

    def shows(self, text):
        """Wait for a card, badge or warning that holds `text`, and return all of its words."""

        def words(event):
            shown = event["entry"].get("data") if event["type"] == "entry_appended" else event
            fields = ("title", "body", "hint", "message", "statusText")
            on_screen = event["type"] in ("entry_appended", "extension_ui_request") and shown
            return "\n".join(shown.get(field) or "" for field in fields) if on_screen else ""

        return words(self.wait(lambda event: text in words(event)))

    def says(self, text):
        """Wait for the model to say this."""

        def said(event):
            message = event["message"] if event["type"] == "message_end" else {}
            return message.get("role") == "assistant" and any(text in it.get("text", "") for it in message["content"])

        return self.wait(said)

    def settled(self, count=1):
        """Wait for the end of Pi's `count`th run."""
        return self.wait("agent_settled", count=count)

    def quit(self):
        self.popen.stdin.close()
        return self.popen.wait(PATIENCE_SECONDS)


class PiTui(Terminal):
    """Pi in its terminal UI."""

    def prompt(self, text):
        """Enter a line. It is pasted, so that no completion menu opens and takes the Enter."""
        self.paste(text)
        self.press("Enter")


@cache
def compiled():
    """Pi keeps compiled extensions in its temporary folder. One for all of this process's tests saves each a while."""
    return tempfile.TemporaryDirectory(prefix="team-compiled-")


class Crew:
    """Pi agents on one team, each in a folder of its own, with the extension set up as a user would."""

    def __init__(self, sandbox, model, team="crew"):
        self.sandbox, self.model, self.name = sandbox, model, team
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
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            self._bell.drain()
            if value := check():
                return value
            assert not self.model.faults, "\n".join(self.model.faults)
            assert time.monotonic() < deadline, f"timed out waiting for {what}; the log ends:\n{self._log()}"
            self._bell.sleep(1)  # a death rings no bell

    def _log(self):
        return "\n".join(str(event[2:6]) for event in list(self.team.events())[-30:])

    def event(self, event, member, after=0):
        def found():
            return [it for it in self.team.events(after) if (it.event, it.member) == (event, member)]

        return self.when(found, f"the event {event} of {member}")[0]

    def state(self, message, name=None):
        return self.team.show(message.id).receipts[name or message.to[0]].state

    def reaches(self, message, state, name=None):
        self.when(lambda: self.state(message, name) == state, f"{message.body[:40]!r} to be {state}")

    def becomes(self, name, status):
        self.when(lambda: self.team.profile(name).status == status, f"{name} to be {status}")
        return self.team.profile(name)

    def close(self):
        for member in self._members:
            member.close()
        self.team.close()
