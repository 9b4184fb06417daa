"""This module words what `prune`, `remove` and `delete` have cleared of a team's worktrees and branches."""

from dataclasses import asdict

from teammates.commands.context import Output
from teammates.repo.cleaning import Cleared
from teammates.text import tones
from teammates.text.escaping import line

_SHOWN = 20  # of the branches that were deleted. All that is kept is named.
_CHARS = 1_000


def output(cleared: Cleared, really: bool) -> Output:
    """Its value and its text are to be added to the command's own."""
    removed, deleted, kept = (
        ("Removed", "Deleted", "Kept") if really else ("Would remove", "Would delete", "Would keep")
    )
    lines = [f"{removed} the worktree {path}" for path in cleared.worktrees]
    lines += [f"{deleted} the landed branch {branch}" for branch in cleared.branches[:_SHOWN]]
    if len(cleared.branches) > _SHOWN:
        lines.append(f"…and {len(cleared.branches) - _SHOWN:,} more; --json lists them all.")
    lines += [f"{kept} the worktree {path}: {why}" for path, why in cleared.kept_worktrees.items()]
    lines += [f"{kept} the branch {branch}: {why}" for branch, why in cleared.kept_branches.items()]
    if cleared.problem:
        lines.append(f"Any other worktrees and branches stay as they are. {cleared.problem}")
    return Output({"cleared": asdict(cleared)}, tones.lines(*(line(text, _CHARS) for text in lines)))
