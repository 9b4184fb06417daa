"""A `Terminal` runs one program in a real terminal, on a tmux server of its own."""

import itertools
import re
import shlex
import subprocess

import psutil

from demo.sandbox import until
from demo.script import WAIT_SECONDS
from rig.picture import draw

CONFIG = """
set -g status off
set -g remain-on-exit on
set -s escape-time 0
set -g default-terminal tmux-256color
"""
numbers = itertools.count()


class Terminal:
    def __init__(self, sandbox, argv, *, cwd=None, env=None, columns=100, rows=40):
        folder = sandbox.folder(f"tmux{next(numbers)}")
        self.raw_log = folder / "raw.ansi"  # every byte that the program wrote
        self.columns = columns
        self._socket = folder / "socket"
        self._env = sandbox.env | {"COLORTERM": "truecolor"} | (env or {})
        (folder / "config").write_text(CONFIG)
        sandbox.spawn(["tmux", "-u", "-D", "-S", self._socket, "-f", folder / "config"], env=self._env)
        until(self._socket.exists, "tmux to start")
        start = ["new-session", "-d", "-x", columns, "-y", rows, "-c", cwd or sandbox.root]
        log = ["pipe-pane", f"cat > {shlex.quote(str(self.raw_log))}"]
        self.tmux(*start, "exec " + shlex.join(map(str, argv)), ";", *log)

    def tmux(self, *words, input=None):
        argv = ["tmux", "-u", "-S", str(self._socket), *map(str, words)]
        return subprocess.check_output(argv, env=self._env, input=input, encoding="utf-8", timeout=WAIT_SECONDS)

    @property
    def process(self):
        return psutil.Process(int(self.tmux("display-message", "-p", "#{pane_pid}")))

    def type(self, text):
        self.tmux("send-keys", "-l", "--", re.sub(r";$", r"\\;", text))

    def paste(self, text):
        self.tmux("load-buffer", "-", ";", "paste-buffer", "-p", input=text)

    def press(self, *keys):
        """Keys by tmux's names: Enter, Escape, C-t, M-t, Up."""
        self.tmux("send-keys", *keys)

    def resize(self, columns, rows):
        self.columns = columns
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def wait(self, wanted, timeout=WAIT_SECONDS):
        """Wait until the screen shows a string or matches a compiled pattern. Returns the match."""
        pattern = re.compile(re.escape(wanted)) if isinstance(wanted, str) else wanted
        return until(lambda: pattern.search(self.screen()), lambda: f"{wanted!r} on:\n{self.screen()}", timeout)

    def wait_gone(self, text):
        until(lambda: text not in self.screen(), lambda: f"{text!r} to leave:\n{self.screen()}")

    def picture(self, path):
        """Save the screen as a PNG."""
        draw(self.tmux("capture-pane", "-p", "-e", "-N"), self.columns).save(path, compress_level=3)
