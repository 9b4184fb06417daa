"""This module sets real Pi up for the scripted model, and drives it in its RPC mode."""

import itertools
import json
import subprocess
import threading

import psutil

from demo.errors import DemoError
from demo.sandbox import harness
from demo.script import WAIT_SECONDS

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
    # Another Pi may be starting at this moment, and must not read half a file.
    (folder / "models.new").write_text(json.dumps({"providers": providers}))
    (folder / "models.new").replace(models)
    if not (folder / "settings.json").exists():
        (folder / "settings.json").write_text(json.dumps(SETTINGS))
    return [harness("pi"), "--offline", "--model", f"{agent}/m1", *args]


class PiRpc:
    """Pi in RPC mode, which takes commands and prints events as lines of JSON. `events` holds all that it printed."""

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
        """Send a command, and do not wait for a response."""
        self.popen.stdin.write(json.dumps(command).encode() + b"\n")
        self.popen.stdin.flush()

    def send(self, type, **fields):
        """Send a command, and return the data of Pi's response."""
        number = str(next(self._numbers))
        self.write(type=type, id=number, **fields)
        response = self.wait(lambda event: event["type"] == "response" and event.get("id") == number)
        if not response["success"]:
            raise DemoError(response["error"])
        return response.get("data")

    def prompt(self, text):
        return self.send("prompt", message=text)

    def wait(self, match, *, count=1, timeout=WAIT_SECONDS):
        """The `count`th event, past or future, of a type or satisfying a function."""
        fits = match if callable(match) else lambda event: event["type"] == match

        def found():
            return [event for event in self.events if fits(event)][count - 1 :]

        with self._changed:
            self._changed.wait_for(lambda: found() or self._ended, timeout)
        if not self.events:
            raise DemoError("Pi did not start.")
        if not found():
            last_events = str(self.events[-8:])[-4000:]
            raise DemoError(f"Pi printed no event #{count} for {match!r}. Its last events were:\n{last_events}")
        return found()[0]

    def shows(self, text):
        """Wait for a card, badge or warning that holds `text`, and return all of its words."""
        return words_shown(self.wait(lambda event: text in words_shown(event)))

    def says(self, text):
        """Wait for the model to say this."""

        def said(event):
            if event["type"] != "message_end" or event["message"].get("role") != "assistant":
                return False
            return any(text in part.get("text", "") for part in event["message"]["content"])

        return self.wait(said)

    def settled(self, count=1):
        """Wait for the end of Pi's `count`th run."""
        return self.wait("agent_settled", count=count)

    def quit(self):
        """Let Pi end as it does when its input is closed, and return its exit status."""
        self.popen.stdin.close()
        return self.popen.wait(WAIT_SECONDS)


def words_shown(event):
    """The words that an event would put on a screen, if it is a card, a badge or a warning."""
    if event["type"] == "entry_appended":
        shown = event["entry"].get("data")
    elif event["type"] == "extension_ui_request":
        shown = event
    else:
        shown = None
    if not shown:
        return ""
    return "\n".join(shown.get(field) or "" for field in ("title", "body", "hint", "message", "statusText"))
