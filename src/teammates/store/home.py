"""Where teams live: one folder each under `$TEAM_HOME`, whatever the working directory."""

import fcntl
import os
import time

from teammates.protocol.errors import Refused
from teammates.protocol.names import checked, key_of

DATABASE = "team.db"
ARCHIVE = ".archive"
NETWORK = "net"  # the folder of the machine's key and the network's settings, which outlast `--new`


def home_of(home: str | os.PathLike[str] | None = None) -> str:
    return os.path.abspath(os.path.expanduser(home or os.environ.get("TEAM_HOME") or "~/.teammates"))


def teams_in(folder: str) -> list[str]:
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return sorted(name for name in names if os.path.exists(f"{folder}/{name}/{DATABASE}"))


def root_of(team: str, home: str) -> str:
    """The team's folder, which need not exist."""
    team = checked(team, "team")
    if not os.path.isdir(f"{home}/{team}"):
        team = next((name for name in teams_in(home) if key_of(name) == key_of(team)), team)
    return f"{home}/{team}"


def only_team(home: str) -> str:
    """The team that a command means when it names none."""
    teams = teams_in(home)
    if len(teams) > 1:
        problem = f"There are several teams: {', '.join(teams)}. Choose one with --team or TEAM_CHANNEL."
        raise Refused("ambiguous_team", problem, teams, "team")
    return teams[0] if teams else "default"


def make(root: str) -> None:
    for folder in (os.path.dirname(root), root, f"{root}/bells", f"{root}/files"):
        if not os.path.isdir(folder):
            os.makedirs(folder, 0o700, exist_ok=True)
            sync_path(os.path.dirname(folder))


def archive(root: str) -> str:
    """Move a team's data aside, and return where it is now."""
    home, team = os.path.split(root)
    os.makedirs(f"{home}/{ARCHIVE}", 0o700, exist_ok=True)
    target = f"{home}/{ARCHIVE}/{team}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    os.rename(root, target)
    make(root)
    if os.path.isdir(f"{target}/{NETWORK}"):
        os.rename(f"{target}/{NETWORK}", f"{root}/{NETWORK}")
    return target


def sync_path(path: str) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        sync(fd)
    finally:
        os.close(fd)


def sync(fd: int) -> None:
    if hasattr(fcntl, "F_FULLFSYNC"):  # on macOS, fsync stops at the drive's cache
        fcntl.fcntl(fd, fcntl.F_FULLFSYNC)
    else:
        os.fdatasync(fd)
