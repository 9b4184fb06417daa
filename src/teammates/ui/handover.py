"""A report ends by handing the team's work over: the branches that have not landed, and how to merge what has."""

import os
from contextlib import suppress
from typing import NamedTuple

from teammates.api.codebase import Codebase
from teammates.api.team import Team
from teammates.git.branches import Branches
from teammates.git.command import GitFailed
from teammates.protocol.errors import TeamError
from teammates.protocol.messages import Message, path_as_text
from teammates.repo import settings, unlanded
from teammates.text import people, tones
from teammates.text.escaping import argument, line


class Handover(NamedTuple):
    """The fields are those of the JSON."""

    root: str
    branch: str
    unlanded: tuple[str, ...] = ()  # the branches with work that has not landed, and that no open request is for
    merge: str | None = None  # the command, if the user's HEAD lacks some of the team's work
    pull_request: str | None = None  # likewise, if the team has a remote
    problem: str | None = None  # why this may be incomplete or out of date

    def short_lines(self) -> list[str]:
        """For the report on one screen. The folder is named unless the user is in it."""
        is_there = False
        with suppress(OSError):  # The working directory may have been deleted.
            is_there = f"{os.getcwd()}/".startswith(f"{self.root}/")
        lines = [line(self.problem or "", 1000)]
        if self.merge:
            lines.append("" if is_there else line(f"In {self.root}:", 1000))
            lines.append(people.step(self.merge, label="Merge"))
        if self.pull_request:
            lines.append(people.step(self.pull_request, label="Or open a pull request"))
        return [text for text in lines if text]

    def text(self) -> str:
        lines = ["== The team's branch ==", line(self.problem or "", 1000)]
        if self.merge:
            lines.append(line(f"{self.branch} has work that your checkout lacks. In {self.root}:", 1000))
            lines.append(people.step(self.merge, label="Merge"))
        elif not self.problem:
            lines.append(line(f"{self.branch} has no work that your checkout lacks.", 1000))
        if self.pull_request:
            lines.append(people.step(self.pull_request, label="Or open a pull request"))
        return tones.lines(*lines)


def of(team: Team, open_requests: list[Message]) -> Handover | None:
    """It is None if the team is not tied to a repository on this machine."""
    code = Codebase(team)
    repo = code.repo()
    if repo is None:
        return None
    found = Handover(path_as_text(repo.root), repo.branch)
    if not os.path.isdir(repo.git):
        return found._replace(problem=f"The repository {found.root} has been moved or deleted.")
    try:
        branches = code.branches()
        found = _with_commands(found, branches)
        open_ids = {request.id for request in open_requests}
        ours = unlanded.made_by_us(branches)
        ended = {branch: commit for branch, commit in ours.items() if unlanded.request_of(branch) not in open_ids}
        return found._replace(unlanded=tuple(unlanded.among(branches, ended)))
    except (TeamError, OSError) as error:
        return found._replace(problem=path_as_text(str(error)))


def _with_commands(found: Handover, branches: Branches) -> Handover:
    repo = branches.repo
    tip: str | None
    try:
        tip = branches.tip()
        found = found._replace(problem=branches.out_of_step(tip))
    except GitFailed as error:
        tip = branches.commit_of(repo.branch)
        found = found._replace(problem=f"This copy of {repo.branch} may be out of date, as {error.message}")
    except TeamError as error:
        return found._replace(problem=error.message)
    if tip is None or not unlanded.user_lacks(branches, tip, settings.checkout_at(repo.root).head):
        return found
    is_up_to_date = branches.commit_of(repo.branch) == tip  # our copy is not moved while it is checked out
    merge = f"git merge {argument(repo.branch) if is_up_to_date else tip}"
    pull_request = f"gh pr create --head {argument(repo.branch)}" if repo.remote else None
    return found._replace(merge=merge, pull_request=pull_request)
