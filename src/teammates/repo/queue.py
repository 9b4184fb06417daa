"""One round of the landing queue: merge the waiting proposals, check them together, and land those that pass."""

import time
from contextlib import suppress

from teammates.api.codebase import Checked, Codebase
from teammates.git import differences
from teammates.git.branches import Branches
from teammates.git.command import GitFailed
from teammates.git.folder import Folder
from teammates.git.running import Result
from teammates.guard import landing
from teammates.protocol import limits
from teammates.protocol.errors import Refused, TeamError
from teammates.protocol.messages import path_as_text
from teammates.protocol.repository import Proposal, Repo
from teammates.repo import batches, checking, environment
from teammates.repo.batches import Step

_FIRST_PAUSE_SECONDS = 1.0  # after a round has failed; it doubles each time
_LONGEST_PAUSE_SECONDS = 30.0
_RED_SECONDS = 10 * 60  # after which a failing branch is tried again, as the cause may have lain outside it
_TIDY_EVERY = 20  # rounds, in a queue that is never idle


class Queue:
    """It lasts as long as the process, and remembers only what may be forgotten."""

    def __init__(self, code: Codebase) -> None:
        self.code = code
        self.passed: set[str] = set()  # trees, as `Round.proof_of` names them
        self.concerns: dict[str, str | None] = {}  # by proposal
        self.red_tip: str | None = None  # a tip that fails the check, named likewise
        self.red_until = 0.0
        self.held_up: set[str] = set()  # the proposals that fail on that tip too
        self._pause = _FIRST_PAUSE_SECONDS
        self._trouble: str | None = None  # the code of the last round's error
        self._rounds = 0

    def work(self, proposals: list[Proposal]) -> float:
        """Do one round, and return for how long to sleep before the next."""
        try:
            branches = self.code.branches()
            if problem := landing.objection(branches.repo, self.code.tied_elsewhere()):
                raise Refused("tied_elsewhere", problem)
            folder = checking.folder_of(branches)
            with checking.turn(folder):
                if self.code.repo() != branches.repo:  # `team repo` had the lock, and may have set another check
                    return 0
                # If we are killed, the next queue must wait for the git that is moving the branch.
                branches.git.keep_open = folder.git.keep_open
                has_worked = Round(self, branches, folder).run(proposals)
        except (TeamError, OSError) as error:
            return self._after_failure(error)
        self._rounds += 1
        if self._rounds % _TIDY_EVERY == 0:
            self.tidy()
        self._pause = _FIRST_PAUSE_SECONDS
        self._trouble = None
        return 0 if has_worked else _LONGEST_PAUSE_SECONDS

    def _after_failure(self, error: TeamError | OSError) -> float:
        code = error.code if isinstance(error, TeamError) else "io"
        if code == "team_gone":
            raise error
        if code != self._trouble:  # git's words may differ each time
            self.code.set_trouble(path_as_text(str(error)))
        self._trouble = code
        self.red_tip = None  # the human has now been told of something else, and must be told of that again
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        return self._pause / 2

    def tidy(self) -> None:
        """Do the chores that no proposal waits for."""
        from teammates.repo import cleaning

        self.passed.clear()
        self.concerns.clear()
        with suppress(TeamError, OSError):  # `team prune` says why
            branches = self.code.branches()
            self._report_changed_config(branches.repo)
            cleaning.clear_task_branches(self.code, branches)
            checking.delete_old_logs(branches)

    def _report_changed_config(self, repo: Repo) -> None:
        config = environment.config_of(repo)
        changed = sorted(key for key in {*config, *repo.config} if config.get(key) != repo.config.get(key))
        if changed:
            what = f"These git settings of {path_as_text(repo.root)} have changed: {differences.listed(changed)}."
            self.code.tell_human(
                f"{what} All worktrees share them, so if that was not you, an agent or the setup did it."
            )
            self.code.revise(config=config)


class _CalledOff(Exception):
    """A proposal of the batch has been canceled or replaced while its check ran, so the batch must be made anew."""


class Round:
    def __init__(self, queue: Queue, branches: Branches, folder: Folder) -> None:
        self.queue = queue
        self.code = queue.code
        self.branches = branches
        self.repo = branches.repo
        self.folder = folder
        self.checked: Checked = "passed" if self.repo.check else "unchecked"
        self._batch: set[str] = set()  # the proposals that this round has merged, and has yet to deal with

    def run(self, proposals: list[Proposal]) -> bool:
        """False if all the proposals wait for the team's branch to be mended."""
        try:
            return self._run(proposals)
        except _CalledOff:
            return True
        except GitFailed:
            if not self._return_lost(proposals):
                raise
            return True

    def _return_lost(self, proposals: list[Proposal]) -> bool:
        """A proposal whose commits have been deleted from the repository must not hold up the others."""
        lost = [it for it in proposals if not (self.branches.has(it.commit) and self.branches.has(it.base))]
        for proposal in lost:
            self.code.not_landed([proposal])
            self.code.send_back(proposal, "Its commit is no longer in the repository.", check_failed=False)
        return bool(lost)

    def _run(self, proposals: list[Proposal]) -> bool:
        tip = self.branches.tip()
        if self._recover(proposals, tip):
            return True
        queue = self.queue
        is_red = queue.red_tip == self.proof_of(tip) and time.monotonic() < queue.red_until
        if not is_red:
            queue.held_up.clear()
        ready = [proposal for proposal in proposals if proposal.id not in queue.held_up]
        if not ready:
            return False
        steps = self._merge(ready[: 1 if is_red else limits.PROPOSALS_AT_ONCE], tip)
        if not steps:
            return True
        failure = self._failure_of(steps)
        if failure is None:
            self._accept(steps)
        elif is_red:
            queue.held_up.add(steps[0].proposal.id)
        else:
            self._find_culprit(steps, failure)
        return True

    def _recover(self, proposals: list[Proposal], tip: str) -> bool:
        """Record what is on the branch already, since a queue may have been killed just as it moved that."""
        since = {base: self.branches.landed_between(base, tip) for base in {it.base for it in proposals}}
        found = {it: commit for it in proposals for commit, task, _ in reversed(since[it.base]) if task == it.task}
        landed = {it: commit for it, commit in found.items() if batches.is_commit_of(self.branches, it, commit)}
        not_landed = [proposal for proposal in proposals if proposal.is_landing and proposal not in landed]
        if landed:
            self.code.landed(landed, tip)
        if not_landed:
            self.code.not_landed(not_landed)
        for proposal, commit in found.items():
            if proposal not in landed:  # as when the task was given out again, while its machine could not be reached
                problem = f"Other work for this task has landed meanwhile, as {commit[:12]}."
                self._send_back(proposal, f"{problem}\nKeep only what that lacks.", check_failed=False)
        return bool(found or not_landed)

    def _merge(self, proposals: list[Proposal], tip: str) -> list[Step]:
        """A batch either lands or goes to review, so it is the oldest proposal and those that go the same way."""
        lands = self._reviewer_of(proposals[0]) is None
        alike = [proposal for proposal in proposals if (self._reviewer_of(proposal) is None) == lands]
        batch = batches.build(self.branches, tip, alike)
        for proposal, problem in batch.conflicts.items():
            self._send_back(proposal, problem, check_failed=False)
        for proposal in batch.unchanged:
            self.code.answer_unchanged(proposal)
        self._batch = {step.proposal.id for step in batch.steps}
        return batch.steps

    def _send_back(self, proposal: Proposal, problem: str, check_failed: bool) -> None:
        """If its worker has gone, the task may go on at another machine, which needs the work for that."""
        if self.repo.remote and not self._concern_of(proposal):
            with suppress(GitFailed):  # the work is still safe here
                self.branches.push(proposal.branch, proposal.commit)
        self.code.send_back(proposal, problem, check_failed)

    def _concern_of(self, proposal: Proposal) -> str | None:
        concerns = self.queue.concerns
        if proposal.id not in concerns:
            concerns[proposal.id] = differences.concern(self.branches, proposal.base, proposal.commit)
        return concerns[proposal.id]

    def _reviewer_of(self, proposal: Proposal) -> str | None:
        return landing.reviewer(self.repo.review, self._concern_of(proposal), proposal.approved_by)

    # Checking

    def proof_of(self, tree: str) -> str:
        """A check says something only of one tree, and only under the settings that it ran with."""
        return f"{tree} {self.repo.tied_at}"

    def _failure_of(self, steps: list[Step]) -> Result | None:
        """Check the last of these steps, which holds the work of them all."""
        step = steps[-1]
        proof = self.proof_of(step.tree)
        if not self.repo.check or proof in self.queue.passed or proof == step.proposal.passed:
            return None
        result = checking.check(self.folder, step.commit, self._is_batch_whole)
        checking.keep_log_for(self.branches, [it.proposal.task for it in steps], result.log)
        if not result.passed:
            if not self._is_batch_whole():
                raise _CalledOff
            return result
        self.queue.passed.add(proof)
        return None

    def _is_batch_whole(self) -> bool:
        try:
            return self._batch <= {proposal.id for proposal in self.code.waiting()}
        except TeamError as error:  # the check must still be watched, and the round will meet the error again
            return error.code != "team_gone"

    def _find_culprit(self, steps: list[Step], failure: Result) -> None:
        """Halve a batch whose last step fails, and land each first half that passes. The rest wait."""
        while len(steps) > 1:
            half = steps[: len(steps) // 2]
            if half_failure := self._failure_of(half):
                steps = half
                failure = half_failure
            elif self._accept(half):
                steps = steps[len(half) :]
            else:
                return
        self._judge_alone(steps[0], failure)

    def _judge_alone(self, step: Step, first_failure: Result) -> None:
        """Nobody is blamed for a check that fails only once, or that fails without them too."""
        failure = self._failure_of([step])
        if failure is None:
            self._accept([step])
            flake = f"The check is flaky: on {step.proposal.task} it first {first_failure.how}, and then passed."
            self.code.tell_human(f"{flake} The first time, its output ended:\n{first_failure.tail}")
            return
        without_it = None if self.repo.red else checking.check(self.folder, step.parent)
        if without_it is None or without_it.passed:
            self._send_back(step.proposal, f"The check {failure.report()}", check_failed=True)
            return
        queue = self.queue
        is_new = queue.red_tip != self.proof_of(step.parent)
        queue.red_tip = self.proof_of(step.parent)
        queue.red_until = time.monotonic() + _RED_SECONDS
        queue.held_up = {step.proposal.id}
        if is_new:
            cure = "Proposals wait for one that mends it, or until you have mended it and run `team repo`."
            self.code.set_trouble(f"{self.repo.branch} itself fails. {cure} The check {without_it.report()}")

    # Landing

    def _accept(self, steps: list[Step]) -> bool:
        """Deal with steps that have passed. True if the team's branch is now at the last of them."""
        repo = self.code.repo()
        if repo and repo.review != self.repo.review:  # another machine has changed it during the check
            return False
        self._batch -= {step.proposal.id for step in steps}
        if self._reviewer_of(steps[0].proposal) is None:
            return self._land(steps)
        for step in steps:
            self._ask_for_review(step.proposal, self.proof_of(step.tree) if step is steps[-1] else "")
        return False

    def _ask_for_review(self, proposal: Proposal, proof: str) -> None:
        concern = self._concern_of(proposal)
        reviewer = self._reviewer_of(proposal)
        assert reviewer
        if not concern:  # what only the human here may allow does not leave this machine
            self.branches.push(proposal.branch, proposal.commit, "--force")
        why = f"You are asked, as {concern}." if concern else ""
        self.code.ask_for_review(proposal, self.checked, proof, reviewer, why)

    def _land(self, steps: list[Step]) -> bool:
        proposals = [step.proposal for step in steps]
        old_tip = steps[0].parent
        new_tip = steps[-1].commit
        self.branches.check_not_checked_out()
        if not self.code.begin_landing(proposals, self.checked):
            return False
        try:
            self.branches.advance(new_tip, old_tip)
        except GitFailed:
            if self.branches.tip() != old_tip:  # another machine was quicker, or the push went through after all
                return False
            self.code.not_landed(proposals)
            raise
        self.code.landed({step.proposal: step.commit for step in steps}, new_tip)
        self._tell_editors(steps)
        return True

    def _tell_editors(self, steps: list[Step]) -> None:
        """What has landed rides along to the members who are editing the same files."""
        landed = {step.proposal.task for step in steps}  # a folder holds such a task until it is next switched
        editing = {}
        for key in self.code.at_work():
            folder = Folder(self.branches, key)
            if folder.state.purpose == "task" and folder.state.request not in landed:
                with suppress(GitFailed):
                    editing[key] = set(folder.being_edited())
        for step in steps if any(editing.values()) else []:
            paths = [file.path for file in differences.between(self.branches, step.parent, step.commit)]
            for key, edited in editing.items():
                if both := [path_as_text(path) for path in paths if path in edited]:
                    self.code.tell_of_overlap(key, step.proposal, both)
