"""These types hold what a model is asked and what it answers, in no provider's format."""

import json
import re
import threading
import time
from dataclasses import dataclass, field

from demo.errors import DemoError

WAIT_SECONDS = 60  # until the demo or a test gives up waiting; a harness can take over 20 to start on a busy machine


@dataclass
class Call:
    """A model's call of a tool."""

    name: str
    args: dict


@dataclass
class Turn:
    """One message of a conversation. The role is `user`, `assistant` or `tool`."""

    role: str
    text: str
    calls: list[Call] = field(default_factory=list)


@dataclass
class Request:
    """One call to the model, with the whole conversation so far."""

    system: str
    tools: dict[str, dict]  # name -> {"description": ..., "parameters": JSON Schema}
    messages: list[Turn]
    model: str = ""
    # The server fills in the rest.
    agent: str = ""
    path: str = ""
    body: dict = field(default_factory=dict, repr=False)
    at: float = field(default_factory=time.monotonic)

    @property
    def aside(self):
        """Whether the harness makes this call for itself, such as for a title or a summary."""
        return not self.tools

    @property
    def fresh(self):
        """The messages that came after the model last spoke."""
        spoke = [index for index, turn in enumerate(self.messages) if turn.role == "assistant"]
        return self.messages[spoke[-1] + 1 :] if spoke else self.messages

    @property
    def news(self):
        """The text that came after the model last spoke."""
        return "\n".join(turn.text for turn in self.fresh)

    @property
    def text(self):
        """Everything in the conversation that the model did not say itself."""
        return "\n".join(turn.text for turn in self.messages if turn.role != "assistant")

    @property
    def last_result(self):
        """The result of the latest call of a tool, or None."""
        return next((turn.text for turn in reversed(self.messages) if turn.role == "tool"), None)

    @property
    def ids(self):
        """The ids of the team's messages in the conversation, oldest first, without those in tool results."""
        read = "\n".join(turn.text for turn in self.messages if turn.role == "user")
        return re.findall(r"^(?![>|│]).*?\bid=([\w-]+)", read, re.MULTILINE)

    def tool(self, name):
        """The name under which the harness offers a tool, since some put a prefix on it."""
        offered = [candidate for candidate in self.tools if candidate.endswith(name)]
        return name if name in self.tools or not offered else offered[0]

    def as_offered(self, call):
        """A call in the form that the harness takes. Mistral Vibe offers a server's tools only inside a script."""
        if call.name.startswith("team_") and "run_typescript" in self.tools:
            code = f"async function main() {{ return await tools.mcp_team.{call.name}({json.dumps(call.args)}); }}"
            return Call("run_typescript", {"code": code})
        return Call(self.tool(call.name), call.args)


@dataclass
class Reply:
    """What the model answers: words, calls of tools, or an error."""

    text: str = ""
    calls: list[Call] = field(default_factory=list)
    input_tokens: int = 100
    output_tokens: int = 10
    status: int = 200  # with any other, `text` is the provider's error message

    def __add__(self, other):
        """Two replies as one: `call(...) + call(...)` makes parallel tool calls."""
        return Reply(self.text + other.text, self.calls + other.calls)


def say(text):
    return Reply(text)


def call(name, /, **args):
    return Reply(calls=[Call(name, args)])


def error(status, text="scripted error"):
    return Reply(text, status=status)


class IfCalled(str):
    """Words for the call that follows a reply, which only a harness that cannot end the run by itself makes.

    The step is skipped if the next request begins a new run instead.
    """

    def fits(self, request):
        prompts = [turn for turn in request.fresh if turn.role == "user" and not turn.text.startswith("<system-")]
        return "[team " not in request.news and not prompts


DONE = IfCalled("Done.")


class Gate:
    """A step that keeps the model thinking until the test calls `release`."""

    def __init__(self, step="done"):
        self.step = step
        self.request = None
        self.arrived = threading.Event()
        self.released = threading.Event()

    def wait(self):
        """Wait until the model is called for this step, and return the request."""
        if not self.arrived.wait(WAIT_SECONDS):
            raise DemoError("The model was never called for the held step.")
        return self.request

    def release(self):
        self.released.set()
