"""Real Pi against the scripted model, driven over RPC or through its terminal UI."""

import itertools
import json
import subprocess
import threading

import psutil

from rig.sandbox import harness
from rig.script import PATIENCE_SECONDS
from rig.tmux import Terminal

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
        assert response["success"], response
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
        assert found(), f"Pi printed no event #{count} for {match!r}; it ended with:\n{str(self.events[-8:])[-4000:]}"
        return found()[0]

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
