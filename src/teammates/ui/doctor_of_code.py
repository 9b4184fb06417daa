"""These are the doctor's checks of git, of a team's repository and branch, and of its worktrees."""

import os
from collections.abc import Iterator
from contextlib import suppress

from rich.filesize import decimal

from teammates.api.codebase import Codebase
from teammates.api.team import Team
from teammates.git.branches import Branches
from teammates.git.command import Git, GitFailed
from teammates.git.folder import Folder
from teammates.protocol.errors import TeamError
from teammates.protocol.names import GUARD
from teammates.protocol.repository import Repo
from teammates.repo import cleaning, settings
from teammates.text.escaping import argument
from teammates.ui import progress
from teammates.ui.findings import Finding

_BY_HAND = "take from it what you need, and delete it"
_NEWER_GIT = "install git 2.38 or later"


def of_team(team: Team, run: str) -> Iterator[Finding]:
    """A member who is not ready, and trouble with landing, are among the team's needs."""
    code = Codebase(team)
    repo = code.repo()
    try:
        if repo:
            yield from _repository(code, repo, run)
            yield from _worktrees(code, run)
        yield from _leftovers(code, run)
    except (TeamError, ValueError) as error:  # the last is from a worktree's record that is damaged
        yield Finding("fault", "worktrees", f"they cannot be checked: {error}", f"look in {code.worktrees}")


def of_deleted_team(worktrees: str) -> Finding:
    return Finding("remark", "leftovers", f"{worktrees} ({_size(worktrees)}) belongs to no team", _BY_HAND)


def _repository(code: Codebase, repo: Repo, run: str) -> Iterator[Finding]:
    try:
        version = Git(None, "/").text("version")
    except GitFailed as error:
        yield Finding("fault", "git", error.message.removesuffix("."), _NEWER_GIT)
        return
    if not (os.path.isdir(repo.git) and os.path.isdir(repo.root)):
        fix = f"move it back, or run `{run} repo` where it is now"
        yield Finding("fault", "repository", f"{repo.root} has been moved or deleted", fix)
        return
    try:
        settings.checkout_at(repo.root)
    except TeamError as error:
        if error.code == "old_git":
            yield Finding("fault", "git", f"{version} is too old to land work", _NEWER_GIT)
        else:
            yield Finding("fault", "repository", error.message.removesuffix("."), f"mend it, and run `{run} repo`")
        return
    yield Finding("ok", "git", version)
    yield _teams_branch(code.branches(), run)


def _teams_branch(branches: Branches, run: str) -> Finding:
    repo = branches.repo
    try:
        tip = branches.tip()
    except GitFailed as error:
        fix = f"make `git fetch {argument(repo.remote)}` work with no prompt" if repo.remote else "run `git fsck`"
        return Finding("fault", "repository", f"the team's branch cannot be read: {error.message}", fix)
    except TeamError:
        return Finding("fault", "repository", f"the team's branch {repo.branch} is gone", f"in {repo.root}: {run} repo")
    if folder := branches.checked_out().get(repo.branch):
        text = f"the team's branch {repo.branch} is checked out in {folder}, so nothing can land"
        return Finding("fault", "repository", text, f"git -C {argument(folder)} switch --detach")
    return Finding("ok", "repository", f"{repo.root}, where {repo.branch} is at {tip[:12]}")


def _worktrees(code: Codebase, run: str) -> Iterator[Finding]:
    branches = code.branches()
    for member in code.team.roster():
        if not (member.worktree and member.local):
            continue
        folder = Folder(branches, member.name)
        fix = f"start {member.name}, or run `{run} --as {argument(member.name)} join --worktree`"
        if not folder.exists:
            yield Finding("remark", "worktrees", f"{member.name}'s folder {folder.path} is missing", fix)
        elif not os.path.exists(f"{folder.state.admin}/HEAD"):
            yield Finding("remark", "worktrees", f"git has forgotten {member.name}'s folder {folder.path}", fix)
        else:
            yield Finding("ok", "worktrees", f"{member.name} has {_size(folder.path)} in {folder.path}")
    queues = Folder(branches, GUARD)
    if queues.exists:
        yield Finding("ok", "worktrees", f"the landing queue has {_size(queues.path)} in {queues.path}")


def _leftovers(code: Codebase, run: str) -> Iterator[Finding]:
    would = cleaning.for_pruning(code, really=False)
    prune = f"{run} prune --older-than 9999d --yes"
    for path in would.worktrees:
        yield Finding("remark", "leftovers", f"{path} ({_size(path)}) belongs to no member", prune)
    for path, why in would.kept_worktrees.items():
        text = f"{path} ({_size(path)}) belongs to no member, but stays, as {why}"
        yield Finding("remark", "leftovers", text, f"see to that and run `{prune}`; or {_BY_HAND}")
    if would.branches:
        yield Finding("remark", "leftovers", f"branches whose work has landed: {len(would.branches):,}", prune)
    if would.kept_branches:
        text = f"branches with work that has not landed: {len(would.kept_branches):,}"
        yield Finding("remark", "leftovers", text, f"`{run} report --full` lists them; merge or delete each")


def _size(folder: str) -> str:
    total = 0
    with progress.bar("Measuring worktrees", None) as update:
        for above, _, names in os.walk(folder):
            update(0)
            for name in names:
                with suppress(OSError):  # its member may be at work
                    total += os.lstat(f"{above}/{name}").st_size
    return decimal(total)
