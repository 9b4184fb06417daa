"""The git repository around a folder, read from its files: running `git` would cost a reply ten times its own time."""

import os
import re
from typing import NamedTuple

from teammates.protocol.messages import Place


class Checkout(NamedTuple):
    tree: str  # the top of the working tree
    git: str  # this tree's own git folder
    common: str  # the git folder that all its worktrees share


def checkout_of(folder: str) -> Checkout | None:
    while not os.access(f"{folder}/.git", os.F_OK):
        if folder == (folder := os.path.dirname(folder)):
            return None
    git = f"{folder}/.git"
    if os.path.isdir(git):
        return Checkout(folder, git, git)
    git = os.path.join(folder, _read(git).removeprefix("gitdir: "))
    return Checkout(folder, git, os.path.realpath(os.path.join(git, _read(f"{git}/commondir"))))


def storable(path: str) -> str:
    """A path as text that the store and JSON can hold: each byte that is not UTF-8 is spelled out, as in `caf\\xe9`."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def place_of(folder: str) -> Place:
    found = _place_of(folder)
    return Place(storable(folder), found.branch and storable(found.branch), found.commit and storable(found.commit))


def _place_of(folder: str) -> Place:
    checkout = checkout_of(folder)
    if checkout is None:
        return Place(folder)
    head = _read(f"{checkout.git}/HEAD")
    if not head.startswith("ref: "):
        return Place(folder, None, head or None)
    ref = head.removeprefix("ref: ")
    commit = _read(f"{checkout.common}/{ref}")
    if not commit and (
        packed := re.search(rf"^(\w+) {re.escape(ref)}$", _read(f"{checkout.common}/packed-refs"), re.M)
    ):
        commit = packed[1]
    branch = ref.removeprefix("refs/heads/")
    return Place(folder, None if branch == ".invalid" else branch, commit or None)  # reftable keeps it elsewhere


def name_of(checkout: Checkout) -> str:
    """What clones of one repository have in common: `host/path` of the origin, else the main tree's own path."""
    origin = re.search(r'\[remote "origin"\][^\[]*?url\s*=\s*(.+)', _read(f"{checkout.common}/config"))
    name = re.sub(r"^(\w+://)?([^/]*@)?", "", origin[1].strip()).replace(":", "/") if origin else checkout.common
    return storable(os.path.normpath(name.rstrip("/").removesuffix(".git")))


def _read(path: str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read()).replace("\0", "").strip()
    except OSError:
        return ""
