"""`team repo` ties a team to the repository that it is run in, or brings the tie up to date."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from teammates.api.codebase import Codebase
from teammates.api.team import Team
from teammates.git import differences, merging, names, preparing
from teammates.git.branches import Branches
from teammates.git.command import Git
from teammates.git.folder import Folder
from teammates.guard import landing
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.messages import path_as_text
from teammates.protocol.names import HUMAN, key_of, numbered
from teammates.protocol.repository import Repo
from teammates.repo import checking, environment, following, settings, unlanded
from teammates.repo.following import Followed
from teammates.repo.settings import Checkout, Settings
from teammates.store import home as homes
from teammates.system import disk

_DONE = {"begun": "begins again at", "replayed": "held commits that you have dropped, so its work is made again on"}
_WAITING = (
    "Waiting for the landing queue. What it is checking may land under the earlier settings; `team cancel` stops that."
)


class Tie(NamedTuple):
    team: str
    repo: Repo
    tip: str
    hints: list[str]


def team_for(checkout: Checkout, home: str) -> str:
    """The team that is tied already, else the only one if it is untied, else a new one named after the folder."""
    teams = homes.teams_in(home)
    if tied := homes.tied_team(home, checkout.root):
        return tied
    if moved := [team for team in teams if _has_moved_here(f"{home}/{team}", checkout)]:
        return moved[0]
    if len(teams) == 1 and homes.repository_of(f"{home}/{teams[0]}") is None:
        return teams[0]
    name = os.path.basename(checkout.root)
    name = name if names.plain(name) == key_of(name) else names.plain(path_as_text(name)).rpartition("-")[0]
    taken = set(map(key_of, teams)) | {"human", "guard"}
    candidates = (numbered(name, number) for number in range(1, len(taken) + 2))
    return next(candidate for candidate in candidates if key_of(candidate) not in taken)


def _has_moved_here(root: str, checkout: Checkout) -> bool:
    """Whether a team's repository is gone from its place, and this one has that team's branches or worktrees."""
    old = homes.repository_of(root)
    if old is None or os.path.exists(old):
        return False
    git = Git(None, checkout.root)
    ours = f"worktree {os.path.realpath(homes.worktrees_of(root))}/"
    has_worktree = any(field.startswith(ours) for field in git.fields("worktree", "list", "--porcelain", "-z"))
    return has_worktree or bool(git.text("for-each-ref", f"refs/heads/{names.prefix_of(os.path.basename(root))}"))


def tie(
    team: str,
    home: str,
    checkout: Checkout,
    given: Settings,
    say: Callable[[str], object],
    always_check: bool,
    warn: Callable[[str], object] = lambda _: None,
) -> Tie:
    """A refusal leaves the team and its branch as they were. `say` is told of progress, and `warn` of a wait."""
    _check_places(home, checkout)
    with Team(team, home) as existing:
        code = Codebase(existing)
        before = code.repo()
        elsewhere = code.tied_elsewhere()
        last_tip = code.last_tip()
        is_networked = existing.is_networked()
        members = [member.name for member in existing.roster()]
    if before and before.git != checkout.git and os.path.exists(before.git):
        problem = f"{existing.name} is tied to {path_as_text(before.root)}."
        raise Refused("tied_already", f"{problem} Choose another team for this repository, with --team.")
    repo = settings.repo_for(existing.name, checkout, given, before, elsewhere)
    if objection := landing.objection(repo, elsewhere):
        raise Refused("tied_elsewhere", objection)
    env, left_out = environment.plain(os.environ, checkout.root)
    repo = repo._replace(env=env | dict(given.env or {}), config=environment.config_of(repo), tied_at=time.time())
    copied = preparing.to_copy(repo)  # it may refuse

    branches = Branches(repo, code.worktrees)
    branches.check_not_checked_out()
    merging.write_rules(branches)
    folder = checking.folder_of(branches)
    is_new_branch = before is None or before.branch != repo.branch
    is_as_before = before is not None and not is_new_branch and (before.check, before.setup) == (repo.check, repo.setup)
    mover = _Mover(branches, folder, say, left_out, must_check=always_check or not is_as_before)
    with _turn_after_queue(folder, before, warn) as landed_meanwhile:
        try:
            is_given_branch = is_new_branch and bool(given.branch or elsewhere)
            if not is_new_branch:
                mover.keep_if_deleted(last_tip, checkout.head)
            tip = mover.move(checkout.head, follows=not is_given_branch, may_begin_again=elsewhere is None)
        except BaseException:
            if before is None:
                folder.erase()
            raise
        with Team(team, home, create=True) as tied:
            disk.write(f"{tied.root}/{homes.TIE}", os.fsencode(repo.git))
            released = Codebase(tied).tie(mover.repo, tip)
            for problem in mover.problems:
                Codebase(tied).tell_human(problem)
    if landed_meanwhile:
        tasks = differences.listed(landed_meanwhile)
        mover.hints.append(f"While this waited, the work of {tasks} landed under the earlier settings.")
    if released:
        then = f"is now asked of {repo.review}" if repo.review else "is no longer needed"
        mover.hints.append(f"The review of {differences.listed(released)} {then}, unless only you may allow it.")
    if before and is_networked and not elsewhere and (before.check, before.branch) != (repo.check, repo.branch):
        mover.hints.append("The team's other machines land nothing until `team repo` has set the same there.")
    if repo.copy and not copied:
        mover.hints.append(f"No untracked file matches {', '.join(repo.copy)}, so nothing is copied.")
    if repo.review and not repo.review.startswith("@") and key_of(repo.review) not in map(key_of, [HUMAN, *members]):
        mover.hints.append(f"{repo.review} is not on the team. Until that member joins, you are asked for reviews.")
    if before and is_new_branch:
        mover.hints.append(f"What has landed until now stays on {before.branch}.")
    return Tie(existing.name, mover.repo, tip, [*mover.hints, *mover.problems, *_hints_on(mover.repo, tip)])


@contextmanager
def _turn_after_queue(folder: Folder, before: Repo | None, warn: Callable[[str], object]) -> Iterator[list[str]]:
    """Hold the lock of the landing queue's worktree. Yields the tasks that have landed while we waited for it."""
    branches = folder.branches
    old_tip = before and branches.commit_of(before.branch)
    with checking.turn(folder, on_wait=lambda: warn(_WAITING)):
        tip = before and branches.commit_of(before.branch)
        yield [task for _, task, _ in reversed(branches.landed_between(old_tip, tip))] if old_tip and tip else []


def _check_places(home: str, checkout: Checkout) -> None:
    if environment.leads_into(checkout.root, os.path.realpath(f"{home}/{homes.WORKTREES}")):
        raise Refused(
            "in_worktree", "This is a worktree of the team's, whose files agents write. Use your own checkout."
        )
    if environment.leads_into(home, checkout.root):
        problem = f"Teams are kept in {home}, which is inside this checkout, and worktrees must be outside it."
        raise Refused("bad_home", f"{problem} Set TEAM_HOME to another folder.")


class _Mover:
    """It puts the team's branch where it belongs, and only on a commit that has passed."""

    def __init__(
        self, branches: Branches, folder: Folder, say: Callable[[str], object], left_out: list[str], must_check: bool
    ) -> None:
        self.repo = branches.repo
        self.hints: list[str] = []
        self.problems: list[str] = []  # for the human to mend
        self._branches = branches
        self._folder = folder
        self._say = say
        self._left_out = left_out  # of the check's PATH
        self._must_check = must_check

    def keep_if_deleted(self, last_tip: str, head: str) -> None:
        """If the team's branch has been deleted, what had landed on it must not be lost with it."""
        branches = self._branches
        if self._present_tip() != (None, None) or not branches.has(last_tip):
            return
        if unlanded.user_lacks(branches, last_tip, head):
            kept = branches.keep(last_tip)
            problem = (
                f"{self.repo.branch} had been deleted, with work that your checkout lacks. That is kept on {kept}."
            )
            self.problems.append(f"{problem} To go on from it, run `git merge {kept}`, and then this again.")

    def move(self, head: str, follows: bool, may_begin_again: bool) -> str:
        """Returns the tip."""
        branches = self._branches
        published, tip = self._present_tip()
        may_begin_again = may_begin_again and not (tip and branches.is_the_users)
        if tip is None:
            followed = Followed("begun", head)
        elif follows:
            followed = following.follow(branches, tip, head, may_begin_again)
        else:
            followed = Followed("unchanged", tip)
        new_tip = self._passing(followed, tip)
        if new_tip == followed.commit and followed.to_keep:
            kept = ", ".join(map(branches.keep, followed.to_keep))
            self.hints.append(f"Your commits differ from landed work that you had taken, which is kept on {kept}.")
        if new_tip != published:
            branches.advance(new_tip, published or "")
        if out_of_step := branches.out_of_step(branches.tip()):  # which first brings our own copy up to date
            self.hints.append(out_of_step)
        if followed.how in ("begun", "replayed") and new_tip == followed.commit and may_begin_again:
            self.repo = self.repo._replace(start=head)
        if new_tip == followed.commit and not followed.dropped and branches.is_ancestor(head, new_tip):
            self.repo = self.repo._replace(followed=head)
        if tip and new_tip != tip:
            self._note_move(followed, tip, head)
        if followed.restored and new_tip == followed.commit:
            tasks = differences.listed(followed.restored)
            self.hints.append(f"You no longer have the landed work of {tasks}, so that is on {self.repo.branch}.")
        if follows and not followed.dropped:
            self._note_what_stays(new_tip, head)
        self._note_problem(followed)
        return new_tip

    def _present_tip(self) -> tuple[str | None, str | None]:
        """Where the branch is for all who land, and where it is with any work that has yet to reach the remote."""
        branches = self._branches
        local = branches.commit_of(self.repo.branch)
        if not self.repo.remote:
            return local, local
        remote = branches.fetch(self.repo.branch)
        is_ahead = local and (remote is None or (branches.is_ancestor(remote, local) and not branches.is_only_a_copy()))
        return remote, local if is_ahead else remote

    def _passing(self, followed: Followed, tip: str | None) -> str:
        """The followed commit if it passes, or else the present tip if that does."""
        if not self.repo.check or (followed.commit == tip and not self._must_check):
            return followed.commit
        failure = self._failure_of(followed.commit)
        if failure is None or self.repo.red:
            self.repo = self.repo._replace(red=failure is not None)
            return followed.commit
        if tip and tip != followed.commit and self._failure_of(tip) is None:
            self.problems.append(f"Your new commits were not taken in, as with them the check {failure}")
            return tip
        advice = "It runs at the top of a fresh checkout. Mend it, or give --red if mending it is the job."
        if not self.repo.setup:
            advice += " If that checkout needs packages, give --setup."
        if self._left_out:
            advice += (
                f" It ran without {differences.listed(self._left_out)}, which would have tested your own checkout."
            )
        raise Refused("check_fails", f"Nothing was changed. {advice}\nThe check {failure}")

    def _failure_of(self, commit: str) -> str | None:
        self._say(f"Running the check on {commit[:12]}: {self.repo.check}")
        result = checking.check(self._folder, commit)
        return None if result.passed else result.report()

    def _note_move(self, followed: Followed, old_tip: str, head: str) -> None:
        branches = self._branches
        self.hints.append(f"The team's branch {_DONE.get(followed.how, 'has taken in')} your commit {head[:12]}.")
        if branches.is_ancestor(old_tip, followed.commit):
            return
        self.repo = self.repo._replace(left_behind=following.left_behind(branches, old_tip, head))
        holders = following.users_branches_with(branches, old_tip)
        if holders and following.has_landed_work(branches, old_tip, head):
            self.hints.append(f"Landed work that this commit may lack stays on {differences.listed(holders)}.")

    def _note_what_stays(self, tip: str, head: str) -> None:
        if held := [commit[:12] for commit in following.dropped_but_held(self._branches, tip, head)]:
            problem = f"What you have dropped stays on {self.repo.branch}: {differences.listed(held)}."
            self.problems.append(f"{problem} To undo it there, merge that branch, revert it, and run this again.")

    def _note_problem(self, followed: Followed) -> None:
        if followed.dropped:
            problem = (
                f"{self.repo.branch} holds your old commit {followed.dropped[:12]}, and a merge would bring it back."
            )
            cure = f"Run `git rebase --onto HEAD {followed.dropped[:12]} {self.repo.branch}`, resolve the conflicts in"
            push = f" force-push it to {self.repo.remote}," if self.repo.remote else ""
            self.problems.append(f"{problem} {cure} {differences.listed(followed.conflicts)},{push} and switch back.")
        elif followed.how == "conflict":
            problem = f"Your new commits conflict with the team's work in {differences.listed(followed.conflicts)}."
            self.problems.append(f"{problem} Run `git merge {self.repo.branch}`, resolve it, and run this again.")
        elif followed.how == "unrelated":
            self.problems.append(
                f"Your checkout has no commit in common with {self.repo.branch}, so it was not taken in."
            )


def _hints_on(repo: Repo, tip: str) -> list[str]:
    """What the user may expect, and is not so."""
    git = Git(None, repo.root)
    hints = []
    if not repo.check:
        hints.append("There is no check, so work lands on any clean merge, and is shown as unchecked.")
    if repo.red:
        hints.append(f"The check fails now. Work that does not mend it comes back, up to {limits.RETURNS} times.")
    if git.text("status", "--porcelain", "--untracked-files=no", "--ignore-submodules"):
        hints.append("Your uncommitted changes are not on the team's branch. Commit them, and run this again.")
    if git.text("config", "--type=bool", "commit.gpgSign", fine=(0, 1)) == "true":
        hints.append("The team's commits are not signed. Your own merge of its branch is.")
    if repo.remote and git.succeeds("grep", "--quiet", "filter=lfs", tip, "--", ".gitattributes"):
        hints.append(f"Files in Git LFS are not pushed. To push them: git lfs push {repo.remote} {repo.branch}")
    has_submodules = git.text("ls-tree", "--name-only", tip, "--", ".gitmodules")
    if has_submodules and "submodule" not in (repo.setup or ""):
        hints.append(
            "Submodules are empty in worktrees. To fill them: --setup 'git submodule update --init --recursive'"
        )
    return hints
