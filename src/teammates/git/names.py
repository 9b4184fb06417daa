"""The names of our branches and folders. Only ids and plain letters go into them, and never a task's text."""

from binascii import crc32

from teammates.protocol.names import key_of
from teammates.protocol.repository import Repo

_MOST_CHARS = 40


def plain(name: str) -> str:
    """A team's or member's name as a part of a branch's or folder's name. Different names stay different."""
    key = key_of(name)
    kept = "".join(letter if letter.isalnum() or letter in "_-" else "-" for letter in key)[:_MOST_CHARS].strip("-")
    return kept if kept == key else f"{kept or 'x'}-{crc32(key.encode()):08x}"


def prefix_of(team: str) -> str:
    return f"team/{plain(team)}/"


def task_branch(repo: Repo, id: str) -> str:
    return f"{repo.prefix}task-{id}"


def review_branch(repo: Repo, id: str) -> str:
    return f"{repo.prefix}review-{id}"


def own_branch(repo: Repo, member: str) -> str:
    return f"{repo.prefix}member-{plain(member)}"


def kept_branch(repo: Repo, commit: str) -> str:
    """For work that belongs to no task, and would otherwise be lost."""
    return f"{repo.prefix}kept-{commit[:12]}"
