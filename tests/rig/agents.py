"""An `Agent` is any real harness, started by `team run`, which a test drives in the same way whichever it is."""

import fcntl
import os
import re
import signal
import termios
from collections import namedtuple

import psutil

from demo import harnesses, pi
from demo.model import call
from demo.sandbox import alive, command_of, until
from rig.long_runs import SOAK_HARNESSES
from rig.tmux import Terminal
from teammates.harnesses import built_in, catalog


def abilities_of(route):
    """What the catalog says that a harness can do when it is started in this way. The tests hold it to that."""
    can = catalog.harness_of(route.removesuffix("-headless")).can(route.endswith("-headless"))
    lacks_hook = route == "codex-headless" and "/.tools/oldest/" in os.environ["PATH"]  # as docs/codex.md says
    return can._replace(ends_runs=False) if lacks_hook else can


_NAMED = [harness for harness in built_in.HARNESSES if harness.program]
INTERACTIVE = [harness.name for harness in _NAMED if harness.interactive]
EVERY_HEADLESS = [f"{harness.name}-headless" for harness in _NAMED if harness.headless]
HEADLESS = [route for route in EVERY_HEADLESS if route.removesuffix("-headless") not in SOAK_HARNESSES]
ON_ACP = [route for route in EVERY_HEADLESS if abilities_of(route).through == "ACP"]
PROMPTS = {"pi": "m1", "claude": "❯", "codex": "›", "opencode": "ctrl+p"}  # on the screen once it takes keys
FIRST_CHOICE = "❯ 1. Yes"  # in a dialog of Claude Code's
LAST_CHOICE = re.compile(r"❯ \d\. No")

Tools = namedtuple("Tools", "shell write read path content", defaults=["content"])  # and the names of two arguments
TOOLS = {
    "pi": Tools("bash", "write", "read", "path"),
    "claude": Tools("Bash", "Write", "Read", "file_path"),
    "opencode": Tools("bash", "write", "read", "filePath"),
    "gemini": Tools("run_shell_command", "write_file", "read_file", "file_path"),
    "copilot": Tools("bash", "create", "view", "path", "file_text"),
    "qwen": Tools("run_shell_command", "write_file", "read_file", "file_path"),
    "kimi": Tools("Bash", "Write", "Read", "path"),
    "vibe": Tools("bash", "write_file", "read_file", "path"),
    "codebuddy": Tools("Bash", "Write", "Read", "file_path"),
}

# Pi has no permission dialogs of its own. People add them like this.
PI_GUARD = """
export default (pi) => pi.on("tool_call", async ({ input }, ctx) => {
  if (input.command?.startsWith("touch") && !(await ctx.ui.confirm("Allow?", input.command))) return { block: true };
});
"""


def set_up(sandbox, model, harness, name, folder):
    """The arguments and the variables with which a harness talks to the scripted model."""
    if harness == "pi":
        (sandbox.root / "guard.ts").write_text(PI_GUARD)
        return [*pi.command(sandbox, model, name)[1:], "-e", sandbox.root / "guard.ts"], {}
    args = ["--permission-mode", "default", "--allowedTools=Write,Bash(sh:*)"] if harness == "claude" else []
    env = getattr(harnesses, harness)(sandbox, model, name, folder)
    if harness == "gemini":  # test_acp.py has what a user meets before this
        harnesses.trust_in_gemini(sandbox, folder)
    if harness == "copilot":
        args = ["--allow-tool=shell(sh:*)", "--allow-tool=shell(sleep:*)"]
    return args, env


def worktree_of(sandbox, team, name):
    return sandbox.team_home / ".worktrees" / team / name


def shell(harness, command):
    """The tool call with which a harness runs a command. Each is set up to ask before `touch`."""
    if harness in ("pi", "vibe"):
        return call("bash", command=command)
    if harness == "codex" and command.startswith("touch"):
        return call("exec_command", cmd=command, sandbox_permissions="require_escalated", justification="May I?")
    if harness == "codex":
        return call("exec_command", cmd=command)
    if harness == "kimi" and command.startswith("touch"):
        command = f"rm -rf nothing; {command}"
    return call(TOOLS[harness].shell, command=command, description="Run it")


class Agent:
    """`route` is one of INTERACTIVE or HEADLESS. `shell`, `write` and `read` return steps for the model's script."""

    def __init__(self, agents, route, name="bo", args=(), env=None, start=True, checkout=None):
        """With a `checkout`, it is started there with --worktree, and `folder` is the worktree."""
        self.agents = agents
        self.route = route
        self.name = name
        self.harness = route.removesuffix("-headless")
        self.can = abilities_of(route)
        self.folder = worktree_of(agents.sandbox, agents.name, name) if checkout else agents.sandbox.folder(name)
        self._started_in = checkout or self.folder
        self.args, self.env = set_up(agents.sandbox, agents.model, self.harness, name, self.folder)
        self.env |= env or {}
        self._options = ["--team", agents.name, "--as", name]
        if route.endswith("-headless"):
            self._options.append("--headless")
        if checkout:
            self._options.append("--worktree")
        self.terminal = None
        self.wrapper = []  # a command that prepares something, and then turns into the rest of its words
        if start:
            self.start(*args)

    def start(self, *args, on_mcp=False):
        """Returns when a prompt would find it on the team, with its tools. With `on_mcp`, only when it takes keys."""
        argv = [*self.wrapper, "team", "run", self.harness, *self._options, "--", *self.args, *args]
        sandbox = self.agents.sandbox
        last_event = self.agents.team.last_event()
        old_log = self.log()
        if "--headless" in self._options:
            with (sandbox.root / f"{self.name}.log").open("a") as log:
                self.popen = sandbox.spawn(argv, cwd=self._started_in, env=self.env, stdout=log, stderr=log)
            self.process = psutil.Process(self.popen.pid)
        else:
            self.terminal = Terminal(sandbox, argv, cwd=self._started_in, env=self.env)
            self.process = self.terminal.process

        def online():
            events = self.agents.team.events(last_event)
            return any((event.event, event.member) == ("online", self.name) for event in events)

        def has_tools():
            return f"{self.name} has the team's tools." in self.log().removeprefix(old_log)

        if not on_mcp:
            until(online, lambda: f"{self.name} to join:\n{self.output()}")
        if not on_mcp and self.route == "codex":  # the others hold a prompt back until the tools are there
            until(has_tools, lambda: f"{self.name} to have its tools:\n{self.output()}")
        if self.terminal:
            self.terminal.wait(PROMPTS[self.harness])

    def quit(self):
        """End it as closing its window does. Returns when it has ended, with all that it started."""
        processes = [self.process, *self.process.children(recursive=True)]
        self.process.send_signal(signal.SIGHUP)

        def running():
            return [process for process in processes if alive(process)]

        until(lambda: not running(), lambda: f"{[command_of(process) for process in running()]} to end")

    def output(self):
        """What it has shown, and what our own processes have logged."""
        sandbox = self.agents.sandbox
        if self.terminal:
            shown = self.terminal.tmux("capture-pane", "-p", "-S-20")
        else:
            shown = (sandbox.root / f"{self.name}.log").read_text()
        return shown.rstrip() + self.log()[-3000:]

    def log(self):
        path = self.agents.sandbox.team_home / self.agents.name / "log"
        return path.read_text() if path.exists() else ""

    def type(self, text):
        self.terminal.paste(text)
        self.terminal.wait(text)

    def prompt(self, text):
        self.type(text)
        self.terminal.press("Enter")

    def begin_run(self, text):
        """Prompt it, and wait until the team knows of the human's run. Codex may call its model before that."""
        last_event = self.agents.team.last_event()
        self.prompt(text)

        def is_known():
            events = self.agents.team.events(last_event)
            return any((event.event, event.member, event.detail) == ("run", self.name, "human") for event in events)

        self.agents.when(is_known, f"the team to know of the prompt to {self.name}")

    def command(self, name):
        """Run a slash command, once its menu has come up."""
        self.terminal.type(name)
        self.terminal.wait(re.compile(rf"{name}\b.*{name}  |{name}  .*{name}\b", re.DOTALL))
        self.terminal.press("Enter")

    def wait_for_host(self):
        """Wait until its host has woken for all that has been sent to it, and so has emptied its bell."""
        seat = self.agents.team.engine.read(lambda tx: tx.member(self.name).seat)
        bell = os.open(f"{self.agents.team.root}/bells/{seat}", os.O_WRONLY | os.O_NONBLOCK)
        try:
            until(lambda: not any(fcntl.ioctl(bell, termios.FIONREAD, bytes(4))), f"the host of {self.name} to wake")
        finally:
            os.close(bell)

    def answer_dialog(self, key):
        """Claude Code ignores keys for a moment after it has drawn a dialog, so first its choice is seen to move."""
        if self.harness == "claude":
            self.terminal.wait(FIRST_CHOICE)
            until(lambda: self.terminal.press("NPage") or LAST_CHOICE.search(self.terminal.screen()), "its keys")
            self.terminal.press("PPage")
            self.terminal.wait(FIRST_CHOICE)
        if self.harness == "codex":  # it shows the command a moment before the dialog
            self.terminal.wait("Press enter to confirm")
        self.terminal.press(key)
        if self.harness == "claude" and key == "Enter":  # which it may ignore for longer; one too many does nothing
            until(lambda: FIRST_CHOICE not in self.terminal.screen() or self.terminal.press(key), "the dialog to close")

    def interrupt(self):
        self.terminal.press("Escape")
        if self.harness == "opencode":
            self.terminal.wait("again to interrupt")
            self.terminal.press("Escape")

    def shell(self, command):
        return shell(self.harness, command)

    def write(self, path):
        if self.harness == "codex":
            return call("apply_patch", input=f"*** Begin Patch\n*** Add File: {path}\n+ours\n*** End Patch")
        tools = TOOLS[self.harness]
        return call(tools.write, **{tools.path: str(path), tools.content: "ours\n"})

    def read(self, path):
        if self.harness == "codex":
            return self.shell(f"cat {path}")
        tools = TOOLS[self.harness]
        return call(tools.read, **{tools.path: str(path)})


def question_to_human(agents):
    """Wait for a headless agent to ask for a permission, and return that question."""
    human = agents.member("human", join=False)
    return agents.when(human.pending, "a question to the human")[0]


def reply(body="done"):
    """The model's step that answers the latest message."""
    return lambda request: call("team_reply", id=request.ids[-1], body=body)


def reply_and(other, body="done"):
    """The same, with another call in the same step."""
    return lambda request: reply(body)(request) + other
