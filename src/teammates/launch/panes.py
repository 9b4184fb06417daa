"""Each team has a tmux server of its own for the panes of `team up`, so the user's sessions are never touched.

The server's name and the option `@member` must not change, since an earlier version may have opened the panes.
"""

import hashlib
import os
import shutil
import subprocess

from teammates.protocol.errors import TeamError

_PANES_IN_A_WINDOW = 4
_SET_UP_SERVER = (
    "start-server ; set -g remain-on-exit on ; set -g pane-border-status top ; set -g pane-border-format #{@label} ;"
)


class Panes:
    def __init__(self, root: str) -> None:
        self.command = ["tmux", "-L", f"team-{hashlib.sha256(os.fsencode(root)).hexdigest()[:8]}"]

    def running(self) -> dict[str, str]:
        """The id of each pane whose program is running, by its member's name."""
        return self._list(dead=False) if shutil.which("tmux") else {}

    def open(self, name: str, argv: list[str]) -> str:
        """Start a member's program, in its old pane if it has one. Returns the pane's id."""
        dead_panes = self._list(dead=True)
        if name in dead_panes:
            self._tmux("respawn-pane", "-t", dead_panes[name], *argv)
            return dead_panes[name]
        add_pane = _command_to_add_pane(len(self.running()) + len(dead_panes))
        pane = self._tmux(*_SET_UP_SERVER.split(), *add_pane, "-P", "-F", "#{pane_id}", *argv)
        set_member = ["set", "-p", "-t", pane, "@member", name.encode().hex()]  # in hex, so that tmux leaves it alone
        set_label = ["set", "-p", "-t", pane, "@label", f" {name} ".replace("#", "##")]
        self._tmux(*set_member, ";", *set_label, ";", "select-layout", "tiled")
        return pane

    def text_of(self, pane: str) -> str:
        return self._tmux("capture-pane", "-p", "-J", "-S-20", "-t", pane)

    def _list(self, dead: bool) -> dict[str, str]:
        listed = self._tmux("list-panes", "-a", "-F", "#{pane_dead} #{pane_id} #{@member}", check=False)
        panes = {}
        for row in listed.splitlines():
            match row.split():
                case [dead_flag, pane, member] if (dead_flag == "1") == dead:
                    panes[bytes.fromhex(member).decode()] = pane
        return panes

    def _tmux(self, *words: str, check: bool = True) -> str:
        done = subprocess.run([*self.command, *words], input="", capture_output=True, errors="replace")
        if check and done.returncode:
            raise TeamError("tmux", f"tmux failed: {done.stderr.strip()}")
        return done.stdout.strip()


def _command_to_add_pane(pane_count: int) -> list[str]:
    if pane_count == 0:
        return ["new-session", "-d", "-x200", "-y50"]
    if pane_count % _PANES_IN_A_WINDOW == 0:
        return ["new-window"]
    return ["split-window"]
