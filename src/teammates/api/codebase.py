"""`Codebase`: the store's side of the team's code, for `team repo`, plans and the landing queue."""

from collections.abc import Collection, Sequence
from typing import Any

from teammates.api import drafting
from teammates.api.identity import Identity
from teammates.api.team import Team
from teammates.engine.code import changes, landing, plans, tying
from teammates.engine.code.landing import Checked
from teammates.git.branches import Branches
from teammates.git.command import GitFailed
from teammates.git.folder import Folder
from teammates.protocol.changes import Change
from teammates.protocol.messages import Message, path_as_text
from teammates.protocol.names import key_of
from teammates.protocol.repository import EndedTask, Planned, Proposal, Repo
from teammates.protocol.team_records import Tied
from teammates.store import home as homes
from teammates.system.bells import Bell

__all__ = ["Checked", "Codebase"]


class Codebase:
    """Most of these methods are carried out by the function of the same name in `engine/code/landing.py`."""

    def __init__(self, team: Team) -> None:
        self.team = team
        self.worktrees = homes.worktrees_of(team.root)
        self._engine = team.engine

    # The repository

    def repo(self) -> Repo | None:
        """This machine's settings, if the team is tied here."""
        return self._engine.read(tying.find)

    def branches(self) -> Branches:
        """The repository, for git to work on. It is refused if the team is not tied here."""
        return Branches(self._engine.read(tying.require), self.worktrees)

    def being_edited(self, name: str) -> tuple[str, ...]:
        """The tracked files that a member has changed for the task in its worktree, as far as git can tell."""
        folder = Folder(self.branches(), key_of(name))
        try:
            return tuple(map(path_as_text, folder.being_edited())) if folder.state.purpose == "task" else ()
        except GitFailed:
            return ()

    def tied_elsewhere(self) -> Tied | None:
        """What another machine has tied the team to."""
        return self._engine.read(tying.tied_elsewhere)

    def tie(self, repo: Repo, tip: str) -> list[str]:
        with self._engine as tx:
            return landing.tie(tx, repo, tip)

    def revise(self, **fields: Any) -> None:
        """Change these fields of the `Repo`."""
        with self._engine as tx:
            tying.revise(tx, **fields)

    def last_tip(self) -> str:
        """Where the team's branch was when this machine last heard of it. It is empty if the team is not tied."""
        return self._engine.read(lambda tx: tying.row_of(tx).tip)

    def trouble(self) -> str | None:
        """Why nothing can land at present."""
        return self._engine.read(lambda tx: tying.row_of(tx).trouble)

    def trouble_notice(self) -> Message | None:
        """The notice that told the human of that."""
        return self._engine.read(lambda tx: tx.find_message(tying.row_of(tx).alert))

    def change_of(self, task: str) -> Change | None:
        return self._engine.read(changes.find, task)

    # Plans

    def planned(self, plan: str) -> list[Planned]:
        """All the items that a plan has sent, oldest first, each with its task and how that has ended."""
        return self._engine.read(plans.items_of, plan)

    def plans(self) -> list[str]:
        """The names of all the plans that have been sent."""
        return self._engine.read(plans.names)

    def rename_plan(self, old: str, new: str) -> None:
        with self._engine as tx:
            plans.rename(tx, old, new)

    def items_among(self, tasks: Sequence[str]) -> set[str]:
        """Those of these tasks that a plan has sent for members with worktrees."""
        return self._engine.read(plans.for_worktrees, tasks)

    def send_planned(
        self,
        sender: str | None,
        to: str,
        item: Planned,
        body: str,
        after: Sequence[str],
        supersedes: str | None,
        limit: float | None = None,
        in_old_words: Sequence[str] = (),
    ) -> Message:
        """Send an item as a task to a label's pool. Its subject is the first line of its own text.

        `in_old_words` are the tasks with which it has failed before it was reworded.
        """
        me = Identity(sender, self.team)
        subject = item.text.strip().partition("\n")[0][:100]
        options = drafting.Options(any=True, after=after, supersedes=supersedes, subject=subject, limit=limit)
        draft = drafting.draft_of(me, to, body, "task", options, None, item)
        task = drafting.send(me, draft, by_human=False, with_hints=False)
        if in_old_words:
            with self._engine as tx:
                plans.reword(tx, in_old_words, item)
        return task

    def can_move(self, kept: Collection[str]) -> bool:
        """False once all open work waits for a person. `kept` names the members that are started again if they die."""
        from teammates.engine.queries import standstill

        return self._engine.read(standstill.can_move, kept)

    # The landing queue

    def register_queue(self) -> Bell:
        """Make this process the landing queue. Its bell rings for each new proposal."""
        self._engine.starts_queue = False
        self._engine.listens = True
        bell = self.team.new_bell()
        with self._engine as tx:
            landing.register(tx, bell.name)
        return bell

    def retire_queue(self) -> bool:
        """False if a proposal has come, so that the queue must go on."""
        with self._engine as tx:
            return landing.retire(tx)

    def waiting(self) -> list[Proposal]:
        return self._engine.read(landing.waiting)

    def send_back(self, proposal: Proposal, problem: str, check_failed: bool) -> None:
        with self._engine as tx:
            landing.send_back(tx, proposal, problem, check_failed)

    def ask_for_review(self, proposal: Proposal, checked: Checked, passed: str, reviewer: str, why: str) -> None:
        with self._engine as tx:
            landing.ask_for_review(tx, proposal, checked, passed, reviewer, why)

    def answer_unchanged(self, proposal: Proposal) -> None:
        with self._engine as tx:
            landing.answer_unchanged(tx, proposal)

    def begin_landing(self, proposals: list[Proposal], checked: Checked) -> bool:
        with self._engine as tx:
            return landing.begin(tx, proposals, checked)

    def not_landed(self, proposals: list[Proposal]) -> None:
        with self._engine as tx:
            landing.not_landed(tx, proposals)

    def landed(self, commits: dict[Proposal, str], tip: str) -> None:
        with self._engine as tx:
            landing.landed(tx, commits, tip)

    def at_work(self) -> list[str]:
        return self._engine.read(landing.at_work)

    def tell_of_overlap(self, key: str, proposal: Proposal, files: list[str]) -> None:
        with self._engine as tx:
            landing.tell_of_overlap(tx, key, proposal, files)

    def tell_human(self, text: str) -> None:
        with self._engine as tx:
            landing.tell_human(tx, text)

    def set_trouble(self, trouble: str | None) -> None:
        with self._engine as tx:
            landing.set_trouble(tx, trouble)

    def ended_tasks(self) -> list[EndedTask]:
        return self._engine.read(landing.ended_tasks)

    def mark_cleared(self, tasks: list[str]) -> None:
        with self._engine as tx:
            landing.mark_cleared(tx, tasks)
