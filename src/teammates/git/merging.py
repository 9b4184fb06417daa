"""This merges commits with no working tree."""

import os
from contextlib import suppress
from typing import NamedTuple

from teammates.git.branches import Branches
from teammates.system import disk

_CHANGELOGS = ("CHANGELOG", "ChangeLog", "Changelog", "changelog", "CHANGES", "Changes", "HISTORY", "History", "NEWS")
_ENDINGS = ("", ".md", ".rst", ".txt", ".adoc")
# It stands in for git's own `union`, which brings back a deleted line if the other side has added beside it.
# Where both sides have only added lines, a conflict shows nothing of the base, between its `|||` and its `===`.
_UNION = (
    "git merge-file -p --diff3 --marker-size=99 %A %O %B | sed -n '/^|\\{99\\}/{n;p;}' | grep -qv '^=\\{99\\}'"
    " && union= || union=--union; git merge-file $union -L $mine -L base -L $theirs %A %O %B || exit 1"
)


class Merged(NamedTuple):
    tree: str  # if there are conflicts, it holds their markers
    conflicts: tuple[str, ...]


def merge(branches: Branches, base: str, mine: str, theirs: str, their_name: str = "landed") -> Merged:
    """Add to `theirs` what `mine` has changed since `base`.

    The base is given and not looked for, since a squash or a worker's own commits may have hidden it. Before version
    2.40 git cannot be given one, so each side is committed anew on top of it. Those commits also label the markers.
    """
    if theirs == base:
        return Merged(branches.tree_of(mine), ())
    sides = []
    for commit, name in ((mine, "yours"), (theirs, their_name)):
        stand_in = branches.commit(f"{commit}^{{tree}}", [base], name)
        sides.append(f"{stand_in[:16]}^{{/{name}}}")
    rules = f"core.attributesFile={_rules_file(branches)}"
    options = ("--write-tree", "--name-only", "--no-messages", "-z")
    union = f"merge.union.driver=mine='{sides[0]}' theirs='{sides[1]}'; {_UNION}"
    tree, *conflicts = branches.git.fields("-c", rules, "-c", union, "merge-tree", *options, *sides, fine=(0, 1))
    return Merged(tree, tuple(conflicts))


def write_rules(branches: Branches) -> None:
    """Changelogs merge by union, unless the `.gitattributes` of the user's checkout says otherwise."""
    rules = "".join(f"{name}{ending} merge=union\n" for name in _CHANGELOGS for ending in _ENDINGS).encode()
    with suppress(OSError), open(os.path.join(branches.repo.root, ".gitattributes"), "rb") as file:
        rules += file.read()
    disk.write(_rules_file(branches), rules)


def _rules_file(branches: Branches) -> str:
    return f"{branches.private}/attributes"
