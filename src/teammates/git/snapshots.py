"""This describes the commit that an answer proposes."""

from teammates.git import differences
from teammates.git.branches import Branches
from teammates.git.saving import Saved
from teammates.protocol import limits
from teammates.protocol.changes import Change
from teammates.protocol.messages import path_as_text
from teammates.protocol.repository import Snapshot


def describe(branches: Branches, branch: str, base: str, saved: Saved, change: Change | None) -> Snapshot:
    """`change` is what the store knows of the task."""
    changed = differences.between(branches, base, saved.commit)
    conflicted = _conflicted(branches, base, saved.commit, change) if changed else set()
    suspects = [file.path for file in changed if path_as_text(file.path) in conflicted]
    flaw = None
    if saved.nested:
        problem = f"It holds another git repository, or a changed submodule: {differences.listed(saved.nested)}."
        flaw = f"{problem}\nNo commit can hold those files. Delete the .git in each, or undo the change, or ignore it."
    elif marked := differences.with_markers(branches, base, saved.commit, suspects):
        problem = f"The markers of a conflict are still in {differences.listed(marked)}."
        flaw = f"{problem}\nResolve them, and keep both sides' work."
    most = limits.LISTED_FILES
    return Snapshot(
        branch=branch,
        base=base,
        commit=saved.commit if changed or flaw else None,
        files=tuple(path_as_text(file.path) for file in changed[:most]),
        file_count=len(changed),
        added=sum(file.added for file in changed),
        removed=sum(file.removed for file in changed),
        tests=tuple(path_as_text(file.path) for file in changed if file.is_existing_test)[:most],
        left_out=tuple(map(path_as_text, saved.left_out[:most])),
        flaw=flaw,
    )


def _conflicted(branches: Branches, base: str, commit: str, change: Change | None) -> set[str]:
    """The files that may have had a conflict.

    The store does not know of one if a switch was killed, or if the edits come from a task that was given up.
    """
    found = differences.with_our_markers(branches, base, commit)
    if change and change.base != base and branches.has(change.base):  # its worker has merged or rebased by itself
        found += [file.path for file in differences.between(branches, change.base, base)]
    return {*(change.conflicted if change else ()), *map(path_as_text, found)}
