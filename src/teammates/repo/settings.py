"""What the human may set for a repository, by options or in `team.yaml`, and how that becomes a team's `Repo`."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from teammates.git import names
from teammates.git.command import Git, GitFailed
from teammates.protocol import limits
from teammates.protocol.errors import Refused, Usage
from teammates.protocol.messages import check_text, path_as_text
from teammates.protocol.names import HUMAN, checked, key_of
from teammates.protocol.repository import Repo
from teammates.protocol.team_records import Tied

_OLDEST_GIT = (2, 38)  # the first that can merge with no working tree
_INCLUDE_FILE = ".worktreeinclude"


class Settings(NamedTuple):
    """None means that a setting stays as it is, and an empty text takes it away."""

    check: str | None = None
    red: bool | None = None
    setup: str | None = None
    copy: tuple[str, ...] | None = None
    review: str | None = None
    branch: str | None = None
    remote: str | None = None
    check_seconds: float | None = None
    env: Mapping[str, str] | None = None

    def over(self, other: "Settings") -> "Settings":
        """These settings, and the other's where these are silent."""
        return Settings._make(theirs if mine is None else mine for mine, theirs in zip(self, other, strict=True))


class Checkout(NamedTuple):
    """The user's own checkout."""

    root: str
    git: str  # as in `Repo`
    head: str


def checkout_at(folder: str) -> Checkout:
    """The checkout around a folder, or a refusal that says what is missing."""
    git = Git(None, folder)
    version = re.findall(r"\d+", git.text("version"))[:2]
    if tuple(map(int, version)) < _OLDEST_GIT:
        raise Refused("old_git", f"Landing needs git 2.38 or later, and this is {'.'.join(version)}.")
    try:
        root = git.text("rev-parse", "--show-toplevel")
    except GitFailed as error:
        problem = f"{path_as_text(folder)} is not in the checkout of a git repository ({error.message})."
        raise Refused("no_repository", f"{problem} Go to one, or run `git init` and commit.") from None
    head = git.text("rev-parse", "--quiet", "--verify", "HEAD^{commit}", fine=(0, 1))
    if not head:
        raise Refused("no_commit", f"{path_as_text(root)} has no commit yet. Make one, for the team to begin at.")
    common = git.text("rev-parse", "--path-format=absolute", "--git-common-dir")
    return Checkout(os.path.realpath(root), os.path.realpath(common), head)


def repo_for(team: str, checkout: Checkout, given: Settings, before: Repo | None, tied: Tied | None) -> Repo:
    """What is given counts first, then what another machine has set for the team, and then what was set before."""
    prefix = names.prefix_of(team)
    repo = (before or Repo("", "", f"{prefix}main", prefix))._replace(root=checkout.root, git=checkout.git)
    if tied:
        repo = repo._replace(branch=tied.branch, review=tied.review)
    texts = {name: getattr(given, name) for name in ("check", "setup", "review", "branch", "remote")}
    changed = {name: _checked_text(name, text) for name, text in texts.items() if text is not None}
    repo = repo._replace(**changed)  # type: ignore[arg-type]
    repo = repo._replace(
        branch=repo.branch or f"{prefix}main",
        review=repo.review and _reviewer(repo.review),
        red=bool(repo.check and (repo.red if given.red is None else given.red)),
        copy=tuple(map(_from_the_top, given.copy)) if given.copy is not None else _included(checkout.root) or repo.copy,
        check_seconds=given.check_seconds or repo.check_seconds,
    )
    _check_names(repo)
    if before and before.branch != repo.branch:
        repo = repo._replace(start=None)
    return repo


def _checked_text(name: str, text: str) -> str | None:
    check_text(text, name, limits.ABOUT_CHARS)
    if "\0" in text:
        raise Usage("bad_option", f"The {name} holds a NUL character.")
    return text.strip() or None


def _reviewer(address: str) -> str:
    if key_of(address) == HUMAN:
        return HUMAN
    return "@" + checked(address[1:], "label") if address.startswith("@") else checked(address)


def _from_the_top(pattern: str) -> str:
    """A shell completes a path as `./.env`, which git's patterns write as `/.env`."""
    return pattern[1:] if pattern.startswith("./") else pattern


def _included(root: str) -> tuple[str, ...]:
    """The patterns in `.worktreeinclude`, which is written like `.gitignore`."""
    try:
        with open(f"{root}/{_INCLUDE_FILE}", encoding="utf-8-sig") as file:
            lines = [text.strip() for text in file]
    except FileNotFoundError:
        return ()
    except UnicodeError:
        raise Refused("not_text", f"{_INCLUDE_FILE} is not UTF-8 text. Save it as that.") from None
    return tuple(text for text in lines if text and not text.startswith("#"))


def _check_names(repo: Repo) -> None:
    git = Git(repo.git, repo.root)
    is_ref = git.succeeds("check-ref-format", f"refs/heads/{repo.branch}")
    if not is_ref or repo.branch.startswith("-") or repo.branch == "HEAD":
        raise Usage("bad_option", f"{repo.branch!r} cannot be the name of a branch.")
    if repo.branch.startswith(repo.prefix) and repo.branch != f"{repo.prefix}main":
        raise Usage("bad_option", f"The branches {repo.prefix}* are for the team's tasks. Choose another name.")
    remotes = git.text("remote").splitlines()
    if repo.remote and repo.remote not in remotes:
        known = f"It has: {', '.join(remotes)}." if remotes else "Add one with `git remote add`."
        raise Refused("no_remote", f"This repository has no remote {repo.remote!r}. {known}", remotes, "remote")
    existing = git.text("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").splitlines()
    for branch in {*existing, repo.branch}:
        is_in_the_way = any(ours.startswith(f"{branch}/") for ours in (repo.prefix, repo.branch))
        if is_in_the_way or branch.startswith(f"{repo.branch}/"):
            problem = f"Git cannot have the branch {branch} beside the team's, {repo.branch} and {repo.prefix}*."
            raise Refused("branch_in_the_way", f"{problem} Rename it, or choose another name for the team.")
