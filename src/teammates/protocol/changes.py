"""What a task has done to the team's code, as every machine and reader is shown it."""

from typing import Any, Literal, NamedTuple

_IN_JSON = ("branch", "base", "commit", "landed", "returns", "file_count", "added", "removed", "check", "review")


class Change(NamedTuple):
    """The work of one task in a worktree."""

    branch: str  # the task's own branch
    base: str  # the commit that the work began on, or the last one of the team's that was merged into it
    commit: str | None = None  # what was proposed, and once it has landed, its commit on the team's branch
    files: tuple[str, ...] = ()  # the first 1,000 of those that it changes
    file_count: int = 0  # how many files it changes
    added: int = 0  # how many lines it adds
    removed: int = 0  # how many lines it removes
    tests: tuple[str, ...] = ()  # the existing tests among its files
    landed: bool = False  # whether it is on the team's branch
    returns: int = 0  # how often it has come back to its worker
    check: Literal["passed", "failed", "unchecked"] | None = None  # what the last check of this proposal found
    review: str | None = None  # how its review stands, such as `approved by cy`
    problem: str | None = None  # why it last came back, until it is proposed again
    proposal: str | None = None  # the id of the answer that proposed it
    into_parent: bool = False  # whether it is a sub-task's, which lands with its parent's
    parts: tuple[tuple[str, str], ...] = ()  # the id and the commit of each sub-task that has been answered
    conflicts: tuple[str, ...] = ()  # the files that a merge has left for its worker to resolve
    conflicted: tuple[str, ...] = ()  # all the files that ever had a conflict
    left_out: tuple[str, ...] = ()  # the new files that it lacks, as they were ignored, or made by the setup
    verdict: str | None = None  # the id of the reply to a review, if that is its `problem`

    @property
    def is_empty(self) -> bool:
        """Whether the task was answered with no change."""
        return self.proposal is not None and self.commit is None

    def to_json(self) -> dict[str, Any]:
        lists = {"files": list(self.files), "tests": list(self.tests), "left_out": list(self.left_out)}
        return {field: getattr(self, field) for field in _IN_JSON} | lists
