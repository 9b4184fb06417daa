"""Each team has a tmux server of its own for the panes of `team up`, so the user's sessions are never touched.

The server reads the user's configuration, for their keys and colours. So nothing here leans on a default: each target
is a pane's id, and each option that matters is set.

The server's name and the option `@member` must not change, since an earlier version may have opened the panes.
"""

import errno
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import NamedTuple

from teammates.commands.callers import MARKS_OF_AGENTS
from teammates.launch import pane_entry, started
from teammates.protocol.errors import TeamError

_PANES_IN_A_WINDOW = 4
_SET_UP_SERVER = (
    "start-server ; set -s exit-unattached off ; set -g destroy-unattached off ; set -g remain-on-exit on ;"
    " set -g pane-border-status top ; set -g pane-border-format #{@label}#{?pane_active,#{@way_back},} ;"
    " set -g allow-rename off ;"
)
_SET_TITLE = "select-pane -T '#{s/^ //;s/ $//:@label}'"
_NAMES_IN_WINDOW = "#{s/^ //;s/ $//:#{P:#{@label}}}"


class _Pane(NamedTuple):
    id: str
    window: str
    is_dead: bool


class Panes:
    def __init__(self, root: str) -> None:
        self.command = ["tmux", "-L", f"team-{hashlib.sha256(os.fsencode(root)).hexdigest()[:8]}"]
        self._root = root

    def running(self) -> dict[str, str]:
        """The id of each pane whose program is running, by its member's name."""
        return {name: pane.id for name, pane in self._list().items() if not pane.is_dead}

    def find(self, name: str) -> str | None:
        """The id of a member's pane, even if its program has ended."""
        pane = self._list().get(name)
        return pane.id if pane else None

    def open(self, name: str, argv: list[str]) -> str:
        """Start a member's program with the caller's variables, in its old pane if it has one. Returns the id."""
        with tempfile.TemporaryDirectory(prefix="team-") as folder:
            pipe = f"{folder}/start"
            os.mkfifo(pipe)
            pane = self._place(name, [sys.executable, "-I", "-S", pane_entry.__file__, pipe])
            _hand_over(pipe, json.dumps([argv, started.environment(self._root, name)]).encode())
        return pane

    def close(self, name: str) -> None:
        if pane := self._list().get(name):
            self._tmux("kill-pane", "-t", pane.id, check=False)
            self._tmux("rename-window", "-t", pane.window, _NAMES_IN_WINDOW, check=False)

    def attach_command(self, pane: str) -> list[str]:
        return [*self.command, "attach", "-t", pane]

    def go_to(self, pane: str) -> None:
        """Show a pane in this terminal. Unless that is on this server already, wait until the person leaves."""
        self._tmux("select-window", "-t", pane, ";", "select-pane", "-t", pane)
        their_socket = os.environ.get("TMUX", "").rsplit(",", 2)[0]
        if their_socket == self._tmux("display-message", "-p", "#{socket_path}"):
            subprocess.run([*self.command, "switch-client", "-t", pane], capture_output=True)  # from another session
            return
        prefix = self._tmux("show", "-gv", "prefix")
        keys = f"{prefix} {prefix} d" if their_socket else f"{prefix} d"  # their own tmux takes the first
        self._tmux("set", "-g", "@way_back", f"({keys} goes back) ")
        self._zoom(pane, True)  # a quarter of a terminal may not hold what a dialog asks
        try:
            done = subprocess.run(self.attach_command(pane), stderr=subprocess.PIPE, text=True, env=self._environment())
        finally:
            self._tmux("set", "-gu", "@way_back", check=False)
            self._zoom(pane, False)
        if done.returncode and done.stderr:
            raise TeamError("tmux", f"tmux failed: {done.stderr.strip()}")

    def _zoom(self, pane: str, is_wanted: bool) -> None:
        is_zoomed = self._tmux("display-message", "-p", "-t", pane, "#{window_zoomed_flag}", check=False) == "1"
        if is_zoomed != is_wanted:
            self._tmux("resize-pane", "-Z", "-t", pane, check=False)

    def text_of(self, pane: str) -> str:
        return self._tmux("capture-pane", "-p", "-J", "-S-20", "-t", pane, check=False)

    def _place(self, name: str, argv: list[str]) -> str:
        """tmux runs a command of several words with no shell."""
        panes = self._list()
        if name in panes:
            self._tmux("respawn-pane", "-k", "-t", panes[name].id, *argv)
            return panes[name].id
        pane = self._add(list(panes.values()), ["-P", "-F", "#{pane_id}", *argv])
        options = {
            "@member": name.encode().hex(),  # in hex, so that tmux leaves it alone
            "@label": f" {name} ".replace("#", "##"),
            "remain-on-exit": "on",
        }
        settings = [word for option in options.items() for word in ("set", "-p", "-t", pane, *option, ";")]
        self._tmux(*settings, "select-layout", "-t", pane, "tiled")
        self._keep_named(pane)
        return pane

    def _keep_named(self, pane: str) -> None:
        """A harness sets a title of its own, which tmux would show in its status line and its lists."""
        self._tmux("rename-window", "-t", pane, _NAMES_IN_WINDOW, check=False)
        hook = ["-p", "-t", pane, "pane-title-changed"]
        self._tmux("set-hook", *hook, _SET_TITLE, ";", "set-hook", "-R", *hook, check=False)

    def _add(self, panes: list[_Pane], words: list[str]) -> str:
        if not panes:
            said = self._tmux(*_SET_UP_SERVER.split(), "new-session", "-d", "-x200", "-y50", *words)
            return next(word for word in reversed(said.split()) if word.startswith("%"))
        last = panes[-1]
        if sum(pane.window == last.window for pane in panes) < _PANES_IN_A_WINDOW:
            with suppress(TeamError):  # a small window has no room
                return self._tmux("split-window", "-t", last.id, *words)
        return self._tmux("new-window", "-a", "-t", last.window, *words)

    def _list(self) -> dict[str, _Pane]:
        if not shutil.which("tmux"):
            return {}
        listed = self._tmux("list-panes", "-a", "-F", "#{pane_dead} #{pane_id} #{window_id} #{@member}", check=False)
        panes = {}
        for row in listed.splitlines():
            match row.split():
                case [dead_flag, pane, window, member]:
                    panes[bytes.fromhex(member).decode()] = _Pane(pane, window, dead_flag == "1")
        return panes

    def _environment(self) -> dict[str, str]:
        """The server hands this to each window that the person opens, even if an agent has run the first `team up`."""
        env = started.environment(self._root)
        of_users_own_server = ("TMUX", "TMUX_PANE")
        for variable in (*of_users_own_server, *MARKS_OF_AGENTS):
            env.pop(variable, None)
        return env

    def _tmux(self, *words: str, check: bool = True) -> str:
        env = self._environment()
        done = subprocess.run([*self.command, *words], input="", capture_output=True, errors="replace", env=env)
        if check and done.returncode:
            raise TeamError("tmux", f"tmux failed: {done.stderr.strip()}")
        return done.stdout.strip()


def _hand_over(pipe: str, data: bytes) -> None:
    """A plain `open` would wait for ever if the pane's program never came to read."""
    deadline = time.monotonic() + pane_entry.WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            with open(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK), "wb") as file:
                os.set_blocking(file.fileno(), True)
                file.write(data)
            return
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
        time.sleep(0.005)
    raise TeamError("tmux", "tmux has opened a pane, but did not run its command.")
