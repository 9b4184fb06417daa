"""A sandbox runs real programs with an empty environment and a scratch home, and ends them when it is closed."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from demo.errors import DemoError
from demo.script import WAIT_SECONDS

ROOT = Path(__file__).resolve().parents[1]
TOOLS = ROOT / ".tools/bin"
OLDEST = ROOT / ".tools/oldest/bin"  # `scripts/soak` puts it on the PATH, to try the oldest version of each harness
_HARNESSES = f"{OLDEST}:{TOOLS}" if str(OLDEST) in os.get_exec_path() else TOOLS
PATH = f"{Path(sys.executable).parent}:{_HARNESSES}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"


def harness(name):
    """The path of the project's own copy of a harness, or of another program that scripts/tools installs."""
    if not (TOOLS / name).exists():
        raise DemoError(f"{name} is not installed in {TOOLS}. Use scripts/demo or scripts/test, which install it.")
    return str(TOOLS / name)


def until(check, what="the condition", timeout=WAIT_SECONDS):
    """Poll for something that gives no sign when it changes, such as a screen. Returns the first true `check()`.

    `what` names it in the error if the time runs out. It is a text, or a function that returns one.
    """
    deadline = time.monotonic() + timeout
    pause = 0.02
    while True:
        value = check()
        if value:
            return value
        if time.monotonic() >= deadline:
            raise DemoError(f"Timed out waiting for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)


def alive(process):
    """Whether a `psutil.Process` still runs. An orphan that nobody has reaped does not."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def command_of(process):
    """The words of a `psutil.Process`'s command, or none if it has just ended."""
    try:
        return process.cmdline()
    except (psutil.Error, OSError, SystemError):  # macOS gives any of these
        return []


class Sandbox:
    """A scratch folder, `root`, and the variables, `env`, that are all that a program started here is given."""

    def __init__(self):
        self.root = Path(tempfile.mkdtemp(prefix="team-")).resolve()  # short, because socket paths must be
        self.home = self.folder("home")
        self.team_home = self.home / ".teammates"
        self.env = {
            "PATH": PATH,
            "HOME": str(self.home),
            "TEAM_HOME": str(self.team_home),
            "TMPDIR": str(self.folder("tmp")),
            "USER": "user",
            "LOGNAME": "user",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
        }
        self._processes = []

    def folder(self, name):
        """A folder under the root, which is made if it is missing."""
        (self.root / name).mkdir(parents=True, exist_ok=True)
        return self.root / name

    def spawn(self, argv, *, env=None, cwd=None, **options):
        """`subprocess.Popen`, with `env` added to the sandbox's. The process and its children end with the sandbox."""
        options.setdefault("stdin", subprocess.DEVNULL)
        argv = [str(word) for word in argv]
        process = subprocess.Popen(argv, env=self.env | (env or {}), cwd=cwd or self.root, **options)
        self._processes.append(process)
        return process

    def run(self, argv, *, input="", timeout=WAIT_SECONDS, **options):
        """Run a program to its end, with text in and out."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = self.spawn(argv, encoding="utf-8", **pipes, **options)
        stdout, stderr = process.communicate(input, timeout)
        return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)

    def team(self, *words, status=0, **options):
        """Run `team --json ...`, check its exit status, and return the value that it printed."""
        done = self.run(["team", "--json", *words], **options)
        if done.returncode != status:
            raise DemoError(f"team {words} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
        return json.loads(done.stdout)

    def close(self):
        for process in reversed(self._processes):
            if process.poll() is None:
                kill_tree(process.pid)
            process.wait()
            for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
                with contextlib.suppress(OSError):
                    pipe.close()
        shutil.rmtree(self.root, ignore_errors=True)


def kill_tree(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in (parent, *parent.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


def artifact_folder(name):
    """An empty folder under the ignored artifacts/, which is kept when the demo or the test ends."""
    folder = Path(os.environ.get("TEAM_ARTIFACTS", ROOT / "artifacts")) / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder
