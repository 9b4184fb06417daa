"""This module words what models and people are told of worktrees and changes. A model pays for each word."""

from teammates.protocol import limits
from teammates.protocol.changes import Change
from teammates.protocol.messages import Message
from teammates.text.escaping import line, quoted
from teammates.text.ids import Verbatim, verbatim_where_quoted

_NAMED_FILES = 8
_CHECKS = {"passed": "the check passed", "failed": "the check failed", "unchecked": "unchecked"}


# A change, for anyone


def size(change: Change) -> str:
    """Such as `3 files +40 -2`."""
    files = "1 file" if change.file_count == 1 else f"{change.file_count:,} files"
    return f"{files} +{change.added:,} -{change.removed:,}"


def files(names: tuple[str, ...], count: int | None = None) -> str:
    """The first few of some files, of which there are `count` in all."""
    left_out = (len(names) if count is None else count) - _NAMED_FILES
    shown = ", ".join(line(name, 200) for name in names[:_NAMED_FILES])
    return f"{shown} and {left_out:,} more" if left_out > 0 else shown


def is_unchanged(change: Change) -> bool:
    """An answer with no commit may also have come back, as one does whose only work is a nested repository."""
    return change.is_empty and not change.problem


def check(change: Change) -> str:
    return _CHECKS.get(change.check or "", "")


def review(change: Change) -> str:
    return line(change.review or "", 100)


def returns(change: Change) -> str:
    if not change.returns:
        return ""
    return "returned once" if change.returns == 1 else f"returned {change.returns} times"


def summary(change: Change) -> str:
    """How a change stands, on one line."""
    if is_unchanged(change):
        return "no change"
    if change.commit is None:
        return f"on {line(change.branch, 200)}"
    where = f"landed as {change.commit[:12]}" if change.landed else f"not landed, on {line(change.branch, 200)}"
    return ", ".join(filter(None, [where, size(change), check(change), review(change), returns(change)]))


def as_problem(change: Change, text: str) -> str:
    """Mark a text that shows why a change came back, so that no id in a reviewer's words or a check's is shortened."""
    return Verbatim(text) if change.verdict else verbatim_where_quoted(text, change.problem or "")


def left_out(change: Change) -> str:
    """A sentence, if any files were left out."""
    if not change.left_out:
        return ""
    names = files(change.left_out)
    why = f"Left out, as they were ignored when the task began, or the setup made them: {names}."
    return f"{why} Copies are in .left-out, beside the worktrees. A later task can land what is no longer ignored."


# For a model that reads an answer


def on_answer(change: Change, branch: str | None) -> list[str]:
    """`branch` is where the work is, for a reader whose own folder does not follow the team's code."""
    if change.is_empty:
        if change.left_out:
            return ["Nothing has landed.", quoted(left_out(change))]
        return ["Nothing changed in its worker's folder, so nothing has landed."]
    if change.into_parent and not change.landed:
        state = f"Its work is merged into your folder, and lands with yours: {size(change)}."
    else:
        state = f"Its work has {summary(change)}."
    details = [
        files(change.files, change.file_count),
        branch and f"(on the branch {line(branch, 200)})",
        left_out(change),
    ]
    return [state, *map(quoted, filter(None, details))]


# For a model with a worktree


def on_worktree(folder: str) -> str:
    return f"Work in {line(folder, 500)}. Git is done for you: never commit, stash or switch."


def on_task(folder: str | None, check: str | None, change: Change, typed_verdict: Message | None = None) -> list[str]:
    """`folder` is for a reader that has no brief to name it."""
    if change.into_parent:
        then = "hands your edits to the asker"
    else:
        then = f"lands your edits if `{line(check, 300)}` passes" if check else "lands your edits"
    lines = [f"{on_worktree(folder)} Your answer {then}." if folder else f"Your answer {then}."]
    if change.problem:
        merged = "" if change.into_parent else ", with the team's newest code merged into your folder"
        lines.append(f"It has come back (return {change.returns} of {limits.RETURNS}){merged}:")
        lines += _users_objection(typed_verdict) if typed_verdict else [as_problem(change, quoted(change.problem))]
    return lines + _conflicts(change)


def _users_objection(verdict: Message) -> list[str]:
    words = quoted(verdict.body[: limits.READ_CHARS], typed=True)
    lines = ["Your user reviewed it, and asks for changes:", Verbatim(words)]
    if len(verdict.body) > limits.READ_CHARS:
        lines.append(f"Shortened: `team show {verdict.id}` has the rest.")
    return lines + [quoted(f"Attached: {file.path}") for file in verdict.attachments]


def on_review(folder: str | None) -> list[str]:
    where = line(folder, 500) if folder else "your folder"
    return [f"The work is in {where}. Your edits there do not land."]


def on_held_back(paths: tuple[str, ...]) -> list[str]:
    if not paths:
        return []
    why = "This work changes a harness's settings, which must not take effect until the human approves."
    how = "So each change is in NAME.unapproved or NAME.unapproved-deletion, and is saved as NAME."
    return [f"{why} {how} Edit that file, or delete it to drop the change:", quoted(files(paths))]


def on_going_on(task: str, change: Change | None, is_back: bool) -> list[str]:
    """For a reply or an update about a task that the member has begun."""
    lines = [f"Your folder holds the work of {task}."] if is_back else []
    return lines + (_conflicts(change) if change else [])


def on_humans_run(request: str) -> str:
    return f"[team: your folder holds the work of {request}, so all that you edit now belongs to that.]"


def _conflicts(change: Change) -> list[str]:
    if not change.conflicts:
        return []
    return ["Resolve the conflicts in these files, and keep both sides' work:", quoted(files(change.conflicts))]
