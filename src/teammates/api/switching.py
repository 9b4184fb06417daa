"""The process in a member's seat switches that member's worktree. A thread does it, since a setup may take minutes."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from teammates.api.identity import Identity
from teammates.api.waiting import FOREVER, UNTIL_RUNG
from teammates.engine.code import changes, folders, tying
from teammates.engine.members import seats
from teammates.engine.transaction import Tx
from teammates.git.branches import Branches
from teammates.git.command import GitFailed
from teammates.git.worktree import Worktree
from teammates.protocol.errors import Refused, TeamError
from teammates.protocol.messages import Message
from teammates.protocol.repository import Contents, Switched
from teammates.protocol.rows import MemberRow
from teammates.store import home as homes
from teammates.system import bells

_FIRST_PAUSE_SECONDS = 2.0  # after a switch has failed; it doubles each time
_LONGEST_PAUSE_SECONDS = 300.0
_WHY_CHARS = 1_500


def worktree_of(tx: Tx, member: MemberRow) -> Worktree:
    if not member.worktree:
        problem = f"{member.name} has no worktree. Run this in a member's worktree, or name one with --as."
        raise Refused("no_worktree", f"{problem} `team repo` takes in the commits of your own checkout.")
    return Worktree(Branches(tying.require(tx), homes.worktrees_of(tx.db.root)), member.key)


class Switcher:
    def __init__(self, me: Identity) -> None:
        self._me = me
        self._is_busy = False
        self._pause = _FIRST_PAUSE_SECONDS
        self._next_try_at = 0.0
        self._tried_after_run: float | None = None  # when the run before the last try ended

    def is_at_rest(self, tx: Tx, member: MemberRow) -> bool:
        if not self._is_busy and member.holds and not os.path.lexists(f"{member.folder}/.git"):
            folders.leave_in_doubt(tx, member)
        return not self._is_busy

    def switch_if_due(self, tx: Tx, member: MemberRow) -> float:
        """Begin a switch once this transaction has committed. Returns how soon to be called again."""
        contents = folders.wanted(tx, member)
        if contents is None:
            return FOREVER
        pause_left = self._next_try_at - time.monotonic()
        if member.unready and pause_left > 0 and member.ran_at == self._tried_after_run:
            return pause_left
        worktree = worktree_of(tx, member)
        folders.leave_in_doubt(tx, member)
        ran_at = member.ran_at

        def begin() -> None:
            self._is_busy = True
            self._tried_after_run = ran_at
            threading.Thread(target=self._switch, args=(worktree, contents), daemon=True).start()

        tx.afterwards.append(begin)
        return UNTIL_RUNG

    def _switch(self, worktree: Worktree, contents: Contents) -> None:
        is_ready = False
        try:
            with suppress(TeamError):  # it has been recorded, or else the seat is lost or the disk is full
                is_ready = not switch(self._me, worktree, contents).has_edits
        finally:
            self._pause = _FIRST_PAUSE_SECONDS if is_ready else min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
            self._next_try_at = time.monotonic() + self._pause / 2
            self._is_busy = False
            bells.ring(self._me.team.root, self._me.bell.name)


def switch(me: Identity, worktree: Worktree, contents: Contents) -> Switched:
    """Switch a folder, and record how that went. A failure is raised too."""
    try:
        result = worktree.switch(contents)
    except Exception as failure:
        error = failure if isinstance(failure, TeamError) else TeamError("io", str(failure))
        why = error.message if error.code == "has_edits" else f"its folder cannot be prepared: {error.message}"
        me.write(folders.not_switched, why[:_WHY_CHARS].encode(errors="backslashreplace").decode())
        raise error from failure
    me.write(folders.switched, contents, result)
    return result


def give_worktree(tx: Tx, me: Identity, member: MemberRow) -> Callable[[], object]:
    """Give a member a worktree. Returns what makes the folder, to be called once the transaction has committed."""
    branches = Branches(tying.require(tx), homes.worktrees_of(tx.db.root))
    worktree = Worktree(branches, member.key)
    seats.check(tx, member)  # after a crash, the folder must be looked at before a harness starts in it
    folders.give(tx, member, worktree.folder.path)
    if member.seat or (member.run and worktree.folder.exists):  # it is at work there
        return lambda: None
    contents = folders.next_contents(tx, member)

    def make_folder() -> None:
        with suppress(Refused):  # it holds edits, which the roster now says
            try:
                switch(me, worktree, contents)
            except GitFailed:  # the remote may be down, and the member must start all the same
                switch(me, worktree, Contents("own", "own"))

    return make_folder


def set_aside(me: Identity) -> str | None:
    kept = me.read(worktree_of).set_aside()
    me.write(folders.make_ready)
    return kept


def merge_sub_task(me: Identity, answer: Message) -> Message:
    """A member who has waited for a sub-task within a run gets its work now. The answer then names any conflicts."""

    def parent_of(tx: Tx, member: MemberRow) -> tuple[Worktree, Contents] | None:
        parent = tx.find_message(tx.message(answer.task or "").parent)
        offer = parent and tx.offer_to(parent, member.key)
        if not (offer and member.worktree and changes.row_of(tx, offer.id)):
            return None
        return worktree_of(tx, member), folders.contents_for(tx, offer)

    found = me.read(parent_of)
    if found is None or answer.change is None:
        return answer
    worktree, contents = found
    with worktree.folder.locked():
        if worktree.folder.state.request != contents.request:
            return answer
        _, conflicts = worktree.save(contents)
    state = worktree.folder.state
    me.write(folders.switched, contents, Switched(worktree.branch_for(contents), state.base, conflicts))
    return answer._replace(change=answer.change._replace(conflicts=conflicts))
