"""The git repository around a folder, read from its files: running `git` would cost a reply ten times its own time."""

import os
import re
from typing import NamedTuple

from teammates.protocol.messages import Place, path_as_text


class Checkout(NamedTuple):
    tree: str  # the top of the working tree
    git: str  # this tree's own git folder
    common: str  # the git folder that all its worktrees share


def checkout_of(folder: str) -> Checkout | None:
    """`folder` is an absolute path."""
    while not os.access(f"{folder}/.git", os.F_OK):
        if folder == "/":
            return None
        folder = folder.rpartition("/")[0] or "/"
    git = f"{folder}/.git"
    if os.path.isdir(git):
        return Checkout(folder, git, git)
    git = os.path.join(folder, _read(git).removeprefix("gitdir: "))
    return Checkout(folder, git, os.path.realpath(os.path.join(git, _read(f"{git}/commondir"))))


def place_of(folder: str) -> Place:
    """A folder, with the branch and the commit that are checked out there."""
    checkout = checkout_of(folder)
    if checkout is None:
        return Place(path_as_text(folder))
    branch, commit = _head_of(checkout)
    return Place(path_as_text(folder), path_as_text(branch) or None, path_as_text(commit) or None)


def _head_of(checkout: Checkout) -> tuple[str, str]:
    """The branch and the commit. What is not known is empty."""
    head = _read(f"{checkout.git}/HEAD")
    if not head.startswith("ref: "):
        return "", head
    ref = head.removeprefix("ref: ")
    branch = ref.removeprefix("refs/heads/")
    commit = _read(f"{checkout.common}/{ref}") or _packed_commit(checkout, ref)
    if branch == ".invalid":  # A repository in git's reftable format keeps the real branch elsewhere.
        branch = ""
    return branch, commit


def _packed_commit(checkout: Checkout, ref: str) -> str:
    found = re.search(rf"^(\w+) {re.escape(ref)}$", _read(f"{checkout.common}/packed-refs"), re.M)
    return found[1] if found else ""


def name_of(checkout: Checkout) -> str:
    """What clones of one repository have in common: `host/path` of the origin, else the main tree's own path."""
    origin = re.search(r'\[remote "origin"\][^\[]*?url\s*=\s*(.+)', _read(f"{checkout.common}/config"))
    name = re.sub(r"^(\w+://)?([^/]*@)?", "", origin[1].strip()).replace(":", "/") if origin else checkout.common
    return path_as_text(os.path.normpath(name.rstrip("/").removesuffix(".git")))


def _read(path: str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read()).replace("\0", "").strip()
    except OSError:
        return ""
