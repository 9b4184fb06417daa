"""Some drafts need git before they can be sent: an answer that proposes a folder's work, a sub-task and a review."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NoReturn

from teammates.api import advice, switching
from teammates.api.identity import Identity
from teammates.engine.code import changes, folders, proposing
from teammates.engine.mail import replying, sending, submitting
from teammates.engine.transaction import Tx
from teammates.git import differences, names, reading, snapshots, strays, unmanaged
from teammates.git.folder import State
from teammates.git.saving import Saved
from teammates.git.worktree import Worktree
from teammates.guard.lifecycle import UNDECIDED
from teammates.guard.permissions import Actor
from teammates.protocol.changes import Change
from teammates.protocol.drafts import Draft, check_draft
from teammates.protocol.errors import Refused, TeamError
from teammates.protocol.kinds import ON_FILES
from teammates.protocol.messages import Message, Place, new_id
from teammates.protocol.names import GUARD
from teammates.protocol.repository import Contents, Snapshot, Switched
from teammates.protocol.rows import MemberRow, Offer
from teammates.protocol.states import CALLED_OFF, PENDING, PROPOSED, Ending, Lane
from teammates.store import git as checkouts
from teammates.text import hints

_MAY_PROPOSE = (*PENDING, *UNDECIDED)
_NOT_IN_FOLDER = "End your turn, or run `team recv`, and it comes with its own files."


def prepare(tx: Tx, me: Identity, actor: Actor, draft: Draft) -> Callable[[], Draft] | None:
    """Read what the store knows. Returns what completes the draft, to be called once the transaction has ended."""
    member = actor.member
    if draft.kind in ON_FILES:
        current = sending.current(tx, actor, on_files=True)
        parent = draft.parent or (current.id if current else None)
        return partial(_with_snapshot, switching.worktree_of(tx, member), draft, parent)
    request = replying.request_of(tx, actor, draft)
    offer = tx.offer_to(request, member.key)
    if offer is None:
        return None
    if not member.worktree:
        return partial(_with_state_of_folder, draft, me.folder, offer.seen_at or request.created_at)
    worktree = switching.worktree_of(tx, member)
    if not (replying.is_proposal(member, offer, draft.kind) and offer.lane in _MAY_PROPOSE):
        return partial(_with_work_saved, worktree, draft, request.id)
    proposing.check_no_open_parts(tx, offer)
    contents = folders.contents_for(tx, offer)
    if contents.start is None:
        proposing.expect(tx)
    snapshot = partial(_snapshot, me, worktree, contents, changes.find(tx, offer.id), offer.lane)
    return lambda: draft._replace(where=None, snapshot=_explained(snapshot))


def _explained(act: Callable[[], Snapshot | None]) -> Snapshot | None:
    """A commit that has failed must never pass for one with no change."""
    try:
        return act()
    except Refused:
        raise
    except (TeamError, OSError) as error:
        raise TeamError("not_committed", f"The folder could not be committed, so nothing was sent. {error}") from error


# Drafts that only say where the work is


def _with_state_of_folder(draft: Draft, folder: str, since: float) -> Draft:
    checkout = checkouts.checkout_of(folder)
    if checkout is None or draft.where is None:
        return draft
    return draft._replace(where=unmanaged.inspect(draft.where, checkout.tree, checkout.git, since))


def _with_snapshot(worktree: Worktree, draft: Draft, parent: str | None) -> Draft:
    """A review is of its asker's folder as it is. So is a sub-task, if the folder holds its parent."""
    folder = worktree.folder
    with folder.locked():
        state = folder.state
        is_sub_task = state.purpose == "task" and state.request == parent
        if not (is_sub_task or (draft.kind == "review" and state.branch)):
            return draft._replace(where=None, hints=_on_edits_left_here(worktree))
        saved, _ = worktree.save()
        worktree.share(is_needed=True)
    return draft._replace(where=Place(folder.path, state.branch, saved.commit))


def _on_edits_left_here(worktree: Worktree) -> tuple[str, ...]:
    """A task that is no sub-task begins at the team's branch, without what its sender has just written."""
    folder = worktree.folder
    if folder.state.purpose != "own" or folder.is_lost:
        return ()
    has_edits = worktree.branches.has_changes(folder.state.base, reading.peek(folder))
    return (hints.WarningHint(hints.EDITS_LEFT_HERE),) if has_edits else ()


def _with_work_saved(worktree: Worktree, draft: Draft, request: str) -> Draft:
    """A task that is given up may go to another worker at once. If it cannot be saved now, the next switch tries."""
    folder = worktree.folder
    with suppress(TeamError, OSError), folder.locked():
        if (folder.state.purpose, folder.state.request) == ("task", request):
            saved, _ = worktree.save()
            worktree.share(is_needed=False)
            return draft._replace(where=Place(folder.path, folder.state.branch, saved.commit))
    return draft._replace(where=None)


def check_no_work_is_dropped(me: Identity, id: str) -> None:
    """A task that is resolved counts as finished, but nothing of it lands."""
    worktree = me.read(switching.worktree_of)
    folder = worktree.folder
    with folder.locked():
        if (folder.state.purpose, folder.state.request) != ("task", id) or folder.is_lost:
            return
        saved, _ = worktree.save()
    if worktree.branches.has_changes(folder.state.base, saved.commit):
        problem = f"Your folder has work for {id}, which would not land."
        raise Refused(
            "has_edits", f"{problem} Answer it to propose the work, or reply with the kind fail to give it up."
        )


# Answers that propose


def _snapshot(
    me: Identity, worktree: Worktree, contents: Contents, change: Change | None, lane: Lane
) -> Snapshot | None:
    """Commit the work of a task. None if it has been proposed, and the folder has moved on."""
    folder = worktree.folder
    task = contents.request or ""
    if folder.is_lost:
        switching.switch(me, worktree, contents)
        problem = (
            f"Your folder {folder.path} had been deleted, with all that was not yet saved. It has been made again."
        )
        raise Refused("folder_deleted", f"{problem} Go there again, redo what is missing, and reply again.")
    with folder.locked():
        if folder.state.request != task:
            if lane in PROPOSED:
                return None
            if change:
                _refuse_for_other_folder(me, folder.state, task)
            _adopt_edits(me, worktree, task, land_text=None)
        _check_not_rebasing(worktree)
        saved, conflicts = worktree.save(contents)
        if not conflicts:
            return _describe(worktree, saved, change, contents)
    me.write(folders.switched, contents, Switched(worktree.branch_for(contents), folder.state.base, conflicts))
    problem = f"The work of your sub-tasks has now been merged in, with conflicts in {differences.listed(conflicts)}."
    raise Refused("conflict", f"{problem} Resolve them, and reply again.")


def _check_not_rebasing(worktree: Worktree) -> None:
    if worktree.folder.is_rebasing():
        problem = "A rebase or cherry-pick in your folder is unfinished, so it may hold only a part of your work."
        raise Refused("not_in_folder", f"{problem} Continue or abort that, and try again.")


def _describe(worktree: Worktree, saved: Saved, change: Change | None, contents: Contents | None = None) -> Snapshot:
    folder = worktree.folder
    state = folder.state
    snapshot = snapshots.describe(worktree.branches, state.branch or "", state.base, saved, change)
    kept = strays.keep(folder, with_undone=snapshot.commit is None)
    if not set(kept) <= set(state.told):
        folder.record(told=kept)
        problem = f"You have stashed or committed work that is not in your folder. It is kept on {', '.join(kept)}."
        cure = "Only what is in the folder lands: put there any of it that should, and reply again."
        raise Refused("not_in_folder", f"{problem} {cure}")
    if contents and contents.start and snapshot.commit:  # a sub-task
        worktree.share(is_needed=True)
    folder.record(proposed=saved.commit)
    return snapshot


def _refuse_for_other_folder(me: Identity, state: State, task: str) -> NoReturn:
    """The member has worked on this task before. Edits just meant for it would be lost in another's work."""
    me.write(folders.bring_back, task)
    holds = f"the work of {state.request}" if state.request else "no task's work"
    problem = f"Your folder holds {holds}, and not that of {task}. Undo any edits that you meant for {task}."
    raise Refused("not_in_folder", f"{problem} {_NOT_IN_FOLDER}")


def _adopt_edits(me: Identity, worktree: Worktree, task: str, land_text: str | None) -> None:
    """A task that was never handed over gets the edits in the folder, if they can belong to no other."""
    me.read(_start_of_free_edits, worktree.folder.state, land_text)  # it may refuse
    worktree.save()
    since = me.read(_start_of_free_edits, worktree.folder.state, land_text)
    me.write(folders.adopt, task, names.task_branch(worktree.branches.repo, task), since)
    worktree.give_edits_to(task, since)


def _start_of_free_edits(tx: Tx, member: MemberRow, state: State, land_text: str | None) -> str:
    """The commit since which a folder's edits belong to no task. `land_text` is what `team land` says of them."""
    row = changes.row_of(tx, state.request)
    offer = _offer_of(tx, member, state.request)
    is_pruned = offer is None and (member.holds or "").partition(" ")[0] == state.request
    if state.purpose == "own" or (state.purpose == "task" and offer is None and not is_pruned):
        return state.base
    if row and offer and (offer.lane in PROPOSED or offer.ending == "answered"):
        return row.proposed or state.base
    is_open = offer is not None and not offer.ended
    if land_text is not None and state.purpose == "task" and not is_open:
        _check_ended_work_is_meant(state, offer.ending if offer else None, land_text)
        return state.base
    holds = f"the {state.purpose} {state.request}" if state.request else "no task's work"
    cure = f"Reply to {state.request} instead." if land_text is not None and is_open else _NOT_IN_FOLDER
    raise Refused("not_in_folder", f"Your folder holds {holds}, so its files cannot be proposed for another. {cure}")


def _check_ended_work_is_meant(state: State, ending: Ending | None, land_text: str) -> None:
    """Work that was called off never lands. That of a task that was given up does, if the text names the task."""
    may_land = ending not in CALLED_OFF
    if may_land and state.request and state.request in land_text:
        return
    problem = f"Your folder holds the work of {state.request}, which has ended{f' as {ending}' if ending else ''}."
    cure = f"End your turn, or run `team recv`: all of it stays on {state.branch}, and you can make other edits anew."
    if may_land:
        cure = f"To land that work too, put {state.request} in your text. Or else: {cure}"
    raise Refused("not_in_folder", f"{problem} {cure}")


def _offer_of(tx: Tx, member: MemberRow, id: str | None) -> Offer | None:
    request = tx.find_message(id)
    return request and tx.offer_to(request, member.key)


def land(me: Identity, text: str | None, by_human: bool, with_hints: bool) -> Message:
    """Propose a folder's edits. If they are those of an earlier `land` that is still open, this replaces it."""
    now = me.team.now()
    draft = Draft(new_id(now), "answer", text or f"Edits by {me.name}")
    check_draft(draft)
    worktree = me.read(switching.worktree_of)

    def open_own_task(tx: Tx, member: MemberRow) -> tuple[str | None, Change | None]:
        offer = _offer_of(tx, member, worktree.folder.state.request)
        is_ours = offer and offer.sender == GUARD and offer.kind == "task" and offer.lane in _MAY_PROPOSE
        return (offer.id, changes.find(tx, offer.id)) if offer and is_ours else (None, None)

    earlier, change = me.read(open_own_task)
    task = earlier or new_id(now)

    def commit() -> Snapshot:
        with worktree.folder.locked():
            _check_not_rebasing(worktree)
            if earlier is None:
                _check_has_edits(me, worktree, draft.body)
                _adopt_edits(me, worktree, task, draft.body)
            saved, _ = worktree.save()
            return _describe(worktree, saved, change)

    draft = draft._replace(re=task, snapshot=_explained(commit))
    with me.team.engine as tx:
        member = me.row(tx)
        if earlier is None:
            proposing.open_own_task(tx, member, task, draft.body)
        return advice.as_sent(tx, draft, submitting.submit(tx, Actor(member, by_human), draft), with_hints)


def _check_has_edits(me: Identity, worktree: Worktree, land_text: str) -> None:
    since = me.read(_start_of_free_edits, worktree.folder.state, land_text)
    saved, _ = worktree.save()
    if not (saved.nested or differences.between(worktree.branches, since, saved.commit)):
        raise Refused("nothing_to_land", f"There are no edits in {worktree.folder.path} that could land.")
