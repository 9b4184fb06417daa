"""These handlers propose work that no task has asked for, and show what a task has changed."""

import os
import time
from contextlib import suppress

from teammates.api.codebase import Codebase
from teammates.commands.context import Context, Output
from teammates.git import differences, names, reading
from teammates.git.branches import Branches
from teammates.git.command import GitFailed
from teammates.git.folder import Folder
from teammates.protocol import limits
from teammates.protocol.changes import Change
from teammates.protocol.errors import Refused, TimedOut, Usage
from teammates.protocol.messages import Message
from teammates.protocol.states import ENDINGS
from teammates.text import code, people, tones, views
from teammates.text.escaping import line, visible
from teammates.text.ids import Verbatim

_NOT_LANDED = 5  # as an exit status


def land(ctx: Context, text: str | None, wait: float | None, set_aside: bool) -> Output:
    if wait is not None and ctx.surface != "cli":
        raise Usage("usage", "--wait is for the shell. Here, `/team tasks` shows how it stands.")
    if ctx.surface == "cli" and not (ctx.name or os.environ.get("TEAM_NAME")):
        ctx.name = _owner_of_folder(ctx)
    if set_aside:
        kept = ctx.member.set_aside()
        return Output({"branch": kept}, f"The edits are kept on {kept}." if kept else "There are no such edits.")
    answer = ctx.member.land(text and ctx.text(text))
    task = answer.task or ""
    if wait is None:
        hints = [line(hint, 500) for hint in answer.hints]
        return Output(answer, tones.lines(people.evidence(answer), *hints, people.step(ctx.run, "show", task)))
    request = _decided(ctx, task, wait)
    has_landed = views.has_state(request, "answered")
    step = people.step(ctx.run, "recv") if views.is_open(request) else None
    return Output(
        ctx.team.show(answer.id), tones.lines(people.evidence(request), step), 0 if has_landed else _NOT_LANDED
    )


def _owner_of_folder(ctx: Context) -> str | None:
    """A person who has edited a member's worktree need not name that member."""
    here = f"{os.path.realpath(os.getcwd())}/"
    members = [member for member in ctx.team.roster() if member.worktree and member.local]
    return next((it.name for it in members if here.startswith(f"{os.path.realpath(it.folder or '')}/")), None)


def _decided(ctx: Context, task: str, seconds: float) -> Message:
    """Wait until a task has ended, or has come back to its worker."""
    bell = ctx.team.listen()
    end = time.monotonic() + seconds
    while True:
        bell.drain()
        request = ctx.team.show(task)
        if views.has_state(request, *ENDINGS) or (request.change and request.change.problem):
            return request
        left = end - time.monotonic()
        if left <= 0:
            raise TimedOut("timeout", f"{task} has not landed within {seconds:g} s. It is still proposed.", [task])
        bell.sleep(min(left, limits.CRASH_CHECK_SECONDS))


def diff(ctx: Context, id: str, stat: bool, log: bool) -> Output:
    message = ctx.team.show(id)
    task = (message.parent if message.kind == "review" else message.task) or message.id
    codebase = Codebase(ctx.team)
    change = codebase.change_of(task)
    if change is None:
        raise Refused("no_change", f"{id} is not about a task that has been begun in a worktree.", argument="id")
    if log:
        printed = _log_of_check(codebase.branches(), task, change)
        value = change.to_json() | {"id": task, "log": printed}
        return Output(value, _under_summary(task, change, printed or "It printed nothing."))
    patch = "" if change.is_empty else patch_of(codebase.branches(), task, change, stat)
    value = change.to_json() | {"id": task, "diff": patch}
    return Output(value, _under_summary(task, change, patch))


def _under_summary(task: str, change: Change, text: str) -> str:
    return tones.lines(f"{task}: {code.summary(change)}", Verbatim(visible(text).rstrip("\n")))


def _log_of_check(branches: Branches, task: str, change: Change) -> str:
    """Of a check that failed on another machine, this one has only the end, in the reason for the return."""
    from teammates.repo import checking

    with suppress(FileNotFoundError), open(checking.log_of(branches, task), "rb") as file:
        return file.read().decode(errors="replace")
    if change.check == "failed" and change.problem:
        return change.problem
    if change.check in ("passed", "failed"):
        raise Refused("no_log", f"The log of {task}'s check is not here. Its worker's machine keeps the latest logs.")
    raise Refused("no_log", f"No check has run on {task}.")


def patch_of(branches: Branches, task: str, change: Change, stat: bool = False) -> str:
    """What has landed or is proposed; or, for a task under way, what its folder holds now."""
    branch = names.task_branch(branches.repo, task)
    if change.landed and change.commit:
        commit = _obtained(branches, change.commit, branches.repo.branch)
        return differences.patch(branches, f"{commit}^", commit, stat)
    if change.commit and not change.problem:
        return differences.patch(branches, change.base, _obtained(branches, change.commit, branch), stat)
    for folder in Folder.all_of(branches):
        if folder.state.branch == branch and not folder.is_lost:
            with folder.locked():
                if folder.state.branch == branch:
                    return differences.patch(branches, folder.state.base, reading.peek(folder), stat)
    saved = branches.commit_of(branch) or branches.fetch(branch) or change.commit or change.base
    return differences.patch(branches, change.base, _obtained(branches, saved, branch), stat)


def _obtained(branches: Branches, commit: str, branch: str) -> str:
    with suppress(GitFailed):
        if not branches.has(commit):
            branches.fetch(branch)
    if not branches.has(commit):
        raise Refused("no_commit", f"The commit {commit[:12]} is not on this machine. Run this on its worker's.")
    return commit
