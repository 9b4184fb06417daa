"""This module plays a page of the manual, and returns the page with what its commands really printed.

Three kinds of fenced block are played, in order. Any other is left alone.

- In a `console` block, a line such as `ana$ team roster` is a command, and the lines under it are its output. Each
  name before the `$` is a shell of its own, which keeps its variables and its folder to the end of the page.
  A line must exit with 0, so show a command that fails with `; echo "exit status $?"` after it.
- A block with `file=PATH` after its language is saved at that path, under the home folder.
- A block with `read-by=NAME` after its language shows the first mail that this agent's model was sent.

To add a section, write its commands with no output, and run scripts/tutorial. Where a command needs an id, copy it
from the output above, or write LATEST_ID for that of the latest `team ask`. What the agents' models say is scripted
in test_tutorial.py.
"""

import re
import select
import shlex
import subprocess

from demo.sandbox import until
from demo.script import WAIT_SECONDS
from rig.tmux import Terminal

BLOCK = re.compile(r"^```(?P<info>[^\n]+)\n(?P<text>.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(\w+)\$ (.*)\n", re.MULTILINE)
ID = re.compile(r"(?<![\w-])(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{6}\b|\b[0-9a-f]{16}\b")  # a short id, or a whole one
COMMIT = re.compile(r"\b(?P<start>[0-9a-f]{7})([0-9a-f]{5})?\b")  # git shows 7 digits of one, and `team` 12
USER = "you"
HOME = f"/home/{USER}"


class Shell:
    """A real bash, which runs one command line at a time."""

    def __init__(self, sandbox, name):
        self._sandbox = sandbox
        self._output = sandbox.root / f"{name}.out"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._bash = sandbox.spawn(["bash", "--norc"], cwd=sandbox.home, encoding="utf-8", **pipes)

    def run(self, command):
        """Run a command, check that it succeeded, and return all that it printed."""
        output = shlex.quote(str(self._output))
        print(f"{{ {command}\n}} </dev/null >{output} 2>&1; echo $?", file=self._bash.stdin, flush=True)
        finished, _, _ = select.select([self._bash.stdout], [], [], WAIT_SECONDS)
        assert finished, f"`{command}` did not end. It printed:\n{self._output.read_text()}"
        status = self._bash.stdout.readline().strip()
        assert status == "0", f"`{command}` exited with {status}:\n{self._output.read_text()}"
        return self._output.read_text()

    def open_dashboard(self, command):
        """Run `team top` in a terminal until it shows every member, and quit it."""
        variables = dict(entry.split("=", 1) for entry in self.run("env -0").split("\0") if entry)
        script = f"{command}; echo ended with $?; read _"
        terminal = Terminal(self._sandbox, ["sh", "-c", script], env=variables, columns=160)
        for member in self._sandbox.team("roster", env=variables):
            terminal.wait(member["name"])
        terminal.press("q")
        terminal.wait("ended with 0")


class Lesson:
    """`first_mail(name)` returns the first mail that an agent's model was sent, or None if there is none yet."""

    def __init__(self, sandbox, first_mail=None):
        sandbox.env |= {"USER": USER, "LOGNAME": USER}
        (sandbox.home / ".gitconfig").write_text(f"[user]\nname = {USER}\nemail = {USER}@example.com\n")
        self._sandbox = sandbox
        self._first_mail = first_mail
        self._shells = {}
        self._real_ids = {}  # for each id that the page shows, the one that this run has made in its place
        self._latest_id = ""

    def play(self, page):
        return BLOCK.sub(self._play_block, page)

    def _play_block(self, block):
        language, _, option = block["info"].partition(" ")
        key, _, value = option.partition("=")
        text = block["text"]
        if language == "console":
            text = self._play_console(text)
        elif key == "file":
            path = self._sandbox.home / value
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        elif key == "read-by":
            text = self._for_page(until(lambda: self._first_mail(value), f"{value}'s model to be called")) + "\n"
        return f"```{block['info']}\n{text}```"

    def _play_console(self, text):
        before, *parts = COMMAND.split(text)
        assert not before, f"A console block must begin with a command, such as `ana$ team roster`:\n{text}"
        played = []
        for name, command, shown in zip(parts[0::3], parts[1::3], parts[2::3], strict=True):
            command = ID.sub(lambda id: self._real_ids[id[0]], command)
            command = command.replace("LATEST_ID", self._latest_id)
            printed = self._run(name, command)
            self._learn_ids(shown, printed)
            if command.startswith("team ask "):
                self._latest_id = ID.search(printed)[0]
            played.append(f"{name}$ {command}\n{self._for_page(printed)}")
        return "".join(played)

    def _run(self, name, command):
        if name not in self._shells:
            self._shells[name] = Shell(self._sandbox, name)
        if command.startswith("team top"):  # it fills the screen, so the page shows no output for it
            self._shells[name].open_dashboard(command)
            return ""
        return self._shells[name].run(command)

    def _learn_ids(self, shown, printed):
        for shown_id, real_id in zip(ID.findall(shown), ID.findall(printed), strict=False):
            self._real_ids.setdefault(shown_id, real_id)

    def _for_page(self, text):
        """Put a made-up home folder, and a made-up name for the computer, in place of the sandbox's."""
        text = text.replace(str(self._sandbox.home), HOME)
        return re.sub(rf"[\w.-]+:(?={HOME})", "laptop:", text)


def comparable(page):
    """The page without what differs from run to run.

    Ids and commits are numbered, so each must still stand in the same places.
    """
    numbers = {}
    page = ID.sub(lambda id: f"<id {numbers.setdefault(id[0], len(numbers) + 1)}>", page)
    page = COMMIT.sub(lambda commit: f"<commit {numbers.setdefault(commit['start'], len(numbers) + 1)}>", page)
    page = page.replace(
        f"receipt: {USER} seen", f"receipt: {USER} queued"
    )  # a Pi may have drawn the human's mail first
    page = re.sub(r"tmux -L team-[0-9a-f]{8}", "tmux -L team-<id>", page)
    return re.sub(r"\b(\d+m ?)?\d+[sm]\b *", "<time> ", page)
