"""Where teams live: one folder each under `$TEAM_HOME`, whatever the working directory."""

import os
import time

from teammates.protocol.errors import Refused
from teammates.protocol.names import FILE_NAME_BYTES, checked, file_name_of, is_file_name, key_of
from teammates.store import git
from teammates.system import disk

DATABASE = "team.db"
ARCHIVE = ".archive"
NETWORK = "net"  # the folder of the machine's key and the network's settings, which outlast `--new`
WORKTREES = ".worktrees"  # beside the teams, since git must find a worktree even when its team has been archived
TIE = "repository"  # a file that names the git folder of the team's repository, so that no store need be opened
_TEAM_BYTES = FILE_NAME_BYTES - len("-20300131-235959-abcd")  # an archive's name must fit too


def home_of(home: str | os.PathLike[str] | None = None) -> str:
    path = os.path.abspath(os.path.expanduser(home or os.environ.get("TEAM_HOME") or "~/.teammates"))
    if not _is_utf8(path):
        problem = f"Teams cannot be kept in {path!a}: that path is not UTF-8. Set TEAM_HOME to another."
        raise Refused("bad_home", problem)
    return path


def _is_utf8(path: str) -> bool:
    """SQLite opens a path by its UTF-8 form, whatever the locale."""
    try:
        return os.fsencode(path) == path.encode()
    except UnicodeEncodeError:
        return False


def is_archive(root: str) -> bool:
    return os.path.basename(os.path.dirname(root)) == ARCHIVE


def _names_in(folder: str) -> list[str]:
    return os.listdir(folder) if os.path.isdir(folder) else []


def teams_in(folder: str) -> list[str]:
    names = _names_in(folder)
    return sorted(name for name in names if name[0] != "." and os.path.exists(f"{folder}/{name}/{DATABASE}"))


def root_of(team: str, home: str) -> str:
    """The team's folder, which need not exist. If it does, it is spelled as on the disk, which may ignore case."""
    if os.path.basename(home) == ARCHIVE and team in teams_in(home) and _is_utf8(team):
        return f"{home}/{team}"  # an archive's name may be longer than a team's
    team = checked(team, "team")
    if not _is_utf8(team):
        raise Refused("bad_name", f"The team's name {team!a} needs a UTF-8 locale. Set LANG=C.UTF-8.")
    if os.path.isdir(f"{home}/{team}") and _is_listed(team, home):
        return f"{home}/{team}"
    for name in teams_in(home):
        if key_of(name) == key_of(team):
            return f"{home}/{name}"
    _check_new_team(team)
    return f"{home}/{team}"


def _is_listed(team: str, home: str) -> bool:
    try:
        return team in os.listdir(home)
    except OSError:  # as with no descriptor left, which opening the store will explain
        return True


def _check_new_team(team: str) -> None:
    size = len(team.encode())
    if size > _TEAM_BYTES:
        problem = f"A team's name is a folder's, so it may have {_TEAM_BYTES} bytes in UTF-8; this one has {size}."
        raise Refused("limit", problem)
    if not is_file_name(team):
        rule = "it cannot hold '\\' or ':', or be the name of a Windows device, such as 'nul'"
        raise Refused("bad_name", f"{team!r} is not a valid team: its name is a folder's, so {rule}.")


def worktrees_of(root: str) -> str:
    """The folder that holds a team's worktrees. An archive has none, and what git needs to read for it goes with it."""
    if is_archive(root):
        return f"{root}/{WORKTREES}"
    home, team = os.path.split(root)
    return f"{home}/{WORKTREES}/{team}"


def path_of_attachment(root: str, id: str, place: int, name: str) -> str:
    folder = f"{root}/files/{id}/{place}"
    plain = file_name_of(name)
    if plain != name and name in _names_in(folder):  # an earlier version has written it
        return f"{folder}/{name}"
    return f"{folder}/{plain}"


def repository_of(root: str) -> str | None:
    """The git folder of the repository that a team is tied to."""
    try:
        with open(f"{root}/{TIE}", "rb") as file:
            return os.fsdecode(file.read())
    except FileNotFoundError:
        return None


def tied_team(home: str, folder: str = ".") -> str | None:
    """The team that is tied to the repository around a folder. In a worktree of ours, it is that worktree's team."""
    try:
        checkout = git.checkout_of(os.path.realpath(folder))
    except FileNotFoundError:  # the working directory has been deleted
        return None
    if checkout is None:
        return None
    tied = [team for team in teams_in(home) if repository_of(f"{home}/{team}") == os.path.realpath(checkout.common)]
    above = os.path.dirname(checkout.tree)
    tied = [team for team in tied if os.path.realpath(worktrees_of(f"{home}/{team}")) == above] or tied
    return _the_one(tied) if tied else None


def only_team(home: str) -> str:
    """The team that a command means when it names none."""
    teams = teams_in(home)
    return (len(teams) > 1 and tied_team(home)) or _the_one(teams)


def _the_one(teams: list[str]) -> str:
    if len(teams) > 1:
        problem = f"There are several teams: {', '.join(teams)}. Choose one with --team or TEAM_CHANNEL."
        raise Refused("ambiguous_team", problem, teams, "team")
    return teams[0] if teams else "default"


def make(root: str) -> None:
    for folder in (root, f"{root}/bells", f"{root}/files"):
        disk.make_folder(folder)


def archive(root: str) -> str:
    """Move a team's data aside, and return where it is now."""
    target = set_aside(root)
    make(root)
    if os.path.isdir(f"{target}/{NETWORK}"):
        disk.move(f"{target}/{NETWORK}", f"{root}/{NETWORK}")
    return target


def set_aside(root: str) -> str:
    """Make an archive of a team's whole folder."""
    target = new_archive(root)
    disk.move(root, target)
    return target


def new_archive(root: str) -> str:
    """A free path for an archive of this team."""
    home, team = os.path.split(root)
    disk.make_folder(f"{home}/{ARCHIVE}")
    while True:
        path = f"{home}/{ARCHIVE}/{stem_of(team)}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
        if not os.path.lexists(path):
            return path


def stem_of(team: str) -> str:
    """How the names of a team's archives begin. Only a team from before the limit on bytes has its name cut."""
    return team.encode()[:_TEAM_BYTES].decode(errors="ignore")
