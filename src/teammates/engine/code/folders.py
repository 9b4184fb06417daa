"""A worktree follows its member's requests. This says what it must hold, and records what it does hold.

A folder is switched only between runs. So a message that needs other files waits for the run to end, and then for the
process in the seat to switch the folder.
"""

import os
from typing import Literal

from teammates.engine import moves
from teammates.engine.code import changes, tying
from teammates.engine.mail import awaiting, endings, notices
from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.guard import scheduling
from teammates.guard.scheduling import Activity
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import ON_FILES
from teammates.protocol.messages import Message, is_commit, path_as_text, quote
from teammates.protocol.names import LANDING_THREAD
from teammates.protocol.repository import Contents, LateEdits, Switched
from teammates.protocol.rows import MemberRow, Offer
from teammates.protocol.states import ACTIVE, BEGUN, PENDING, PROPOSED, Lane

_LOOKED_AT = 50  # offers in one lane, in search of one that needs no switch


def give(tx: Tx, member: MemberRow, folder: str) -> None:
    """From now on a member works in this worktree."""
    if problem := tying.objection(tx, tying.require(tx)):
        raise Refused("tied_elsewhere", problem)
    if member.human or member.guest:
        raise Refused("needs_name", "A worktree is for a member with a name of its own. Give it one with --as.")
    if member.seat and not member.worktree:
        raise Refused("seat_taken", f"{member.name} is running in its old folder. Stop it, and then try again.")
    roster.describe(tx, member, worktree=True, folder=folder)
    tx.change(member, holds=None)


def check_edit(tx: Tx, member: MemberRow, tree: str) -> tuple[Literal["free", "stop"], str]:
    """Whether a member may edit a file in this working tree. An edit in another of ours would never land."""
    own = os.path.realpath(member.folder or "")
    is_a_teammates = os.path.dirname(tree) == os.path.dirname(own) and tree != own
    if is_a_teammates or tree == path_as_text(tying.require(tx).root):
        return "stop", f"That file is outside your folder, so the edit could not land. Edit the same path in {own}."
    return "free", ""


# What may be delivered


def deliverable(tx: Tx, member: MemberRow, activity: Activity) -> list[Offer]:
    """The offer that is next for a member, if its folder is ready for that.

    If the folder cannot be switched now, those that need a switch are passed over.
    """
    cannot_switch = bool(member.run or member.unready)
    offer = _first_in_line(tx, member, activity, only_if_ready=cannot_switch)
    return [offer] if offer and _is_ready_for(tx, member, offer) else []


def _first_in_line(
    tx: Tx, member: MemberRow, activity: Activity, only_if_ready: bool, past_replies: bool = False
) -> Offer | None:
    query = "lane_caught_up" if tx.catching_up else "lane"
    sizes: dict[Lane, int] = dict(tx.lane_sizes(member.key))
    if past_replies:
        sizes.pop("next", None)
    while lanes := scheduling.open_lanes(member, activity, sizes):
        offers = tx.lanes(member.key, tuple(lanes), _LOOKED_AT if only_if_ready else 1, query)
        for offer in sorted(offers, key=lambda offer: (offer.rank, offer.message)):
            if not only_if_ready or _is_ready_for(tx, member, offer):
                return offer
        sizes = {lane: size for lane, size in sizes.items() if lane not in lanes}
    return None


def _is_ready_for(tx: Tx, member: MemberRow, offer: Offer) -> bool:
    work = work_behind(tx, member, offer)
    if work is None:
        # Between runs, an answer waits for the landed code, and a notice for the task that may share its model call.
        may_wait = offer.kind in ("answer", "notice") and not (member.run or member.unready)
        return not may_wait or member.holds == next_contents(tx, member).label
    return (member.holds or "").startswith(work.id) and member.holds == contents_for(tx, work).label


def work_behind(tx: Tx, member: MemberRow, offer: Offer) -> Offer | None:
    """The member's own task or review that an offer is, or is about. A question is about none."""
    if offer.kind in ON_FILES:
        return offer
    message = tx.message(offer.id)
    about = tx.find_message(message.task)
    is_from_its_part = about is not None and about.author == member.key
    request = tx.find_message(about.parent) if about and is_from_its_part else about
    if offer.awaited_by and not offer.request:
        request = tx.find_message(awaiting.request_in(offer.awaited_by))
    work = tx.offer_to(request, member.key) if request and request.kind in ON_FILES else None
    return work if work and work.lane in BEGUN else None


def resume(tx: Tx, member: MemberRow, offer: Offer) -> None:
    """An offer is being handed over. If it is about a suspended task, the member is at work on that again."""
    work = work_behind(tx, member, offer)
    if work and work.lane == "suspended":
        moves.apply(tx, work, "resume")


def bring_back(tx: Tx, member: MemberRow, id: str) -> None:
    """A member wants to finish a task that its folder no longer holds, so deliver that again."""
    offer = tx.offer_to(tx.message(id), member.key)
    if offer and offer.lane in ("active", "suspended"):
        moves.apply(tx, offer, "remind", why="it was answered from a folder that held other work")


def task_in_folder(tx: Tx, member: MemberRow) -> Offer | None:
    """The open task or review whose files the folder is known to hold."""
    held = [offer for offer in tx.lanes(member.key, BEGUN) if (member.holds or "").startswith(offer.id)]
    return held[0] if held else None


# What the folder must hold


def wanted(tx: Tx, member: MemberRow) -> Contents | None:
    """What the folder should be switched to now, if anything."""
    if member.run:
        return None
    if not scheduling.obstacle(member, tx.settings):
        contents = next_contents(tx, member)
    elif _holds_ended_work(tx, member):  # or what its human has it do next would go to that work's branch
        contents = _at_rest(tx, member)
    else:
        return None
    is_due = member.unready or contents.label != member.holds
    return contents._replace(keeps_late_edits=bool(member.prompted)) if is_due else None


def _holds_ended_work(tx: Tx, member: MemberRow) -> bool:
    if member.holds is None:
        return True
    request = tx.find_message(member.holds.partition(" ")[0])
    offer = tx.offer_to(request, member.key) if request else None
    return offer is not None and offer.lane not in PENDING


def next_contents(tx: Tx, member: MemberRow) -> Contents:
    """What the folder must hold for the member's next delivery."""
    first = next_after_switch(tx, member)
    work = first and work_behind(tx, member, first)
    if work and (problem := changes.rivalry(tx, work)):  # a switch would take the branch from its worker's folder
        endings.give_up(tx, work, "rejected", problem)
        return next_contents(tx, member)
    return contents_for(tx, work) if work else _at_rest(tx, member)


def next_after_switch(tx: Tx, member: MemberRow) -> Offer | None:
    """The offer that the member's next run is for, whatever its folder holds now."""
    activity = scheduling.activity_of(member, tx.lanes(member.key, ACTIVE), between_runs=True)
    first = _first_in_line(tx, member, activity, only_if_ready=False)
    if first and _only_stops(tx, member, first):
        return _first_in_line(tx, member, activity, only_if_ready=False, past_replies=True)
    return first


def _only_stops(tx: Tx, member: MemberRow, offer: Offer) -> bool:
    """Whether all that waits in the lane `next` says that requests to this member have ended."""
    waiting = tx.lanes(member.key, ("next",), _LOOKED_AT) if offer.lane == "next" else []
    return bool(waiting) and all(notices.only_stops(tx, member, tx.message(it.id)) for it in waiting)


def _at_rest(tx: Tx, member: MemberRow) -> Contents:
    """With nothing to deliver, the folder stays on a task that is open, or else is on the member's own branch."""
    begun = [offer for offer in tx.lanes(member.key, BEGUN) if offer.kind in ON_FILES]
    if begun:
        return contents_for(tx, task_in_folder(tx, member) or max(begun, key=lambda offer: offer.since))
    return Contents(f"own {tying.row_of(tx).tip}", "own")


def contents_for(tx: Tx, work: Offer) -> Contents:
    request = tx.message(work.id)
    if work.kind == "review":
        where = request.where
        is_of_snapshot = not request.after or request.parent
        start = (where.branch or "", where.commit) if where and where.commit and is_of_snapshot else None
        return Contents(work.id, "review", work.id, start, merges=_answered_before(request))
    change = changes.find(tx, work.id)
    returns = change.returns if change else 0
    parts = change.parts if change else ()
    start = changes.parent_snapshot(request)
    return Contents(
        label=f"{work.id} {work.offer} {returns} {len(parts)}",
        purpose="task",
        request=work.id,
        start=start,
        base=change.base if change else None,
        merges=_answered_before(request) + parts,
        is_returned=bool(change and change.problem and start is None),
        has_moved=work.offer > 1,
    )


def _answered_before(request: Message) -> tuple[tuple[str, str], ...]:
    """For a part that comes after other sub-tasks, their commits. Other work is on the team's branch."""
    if not (request.parent and request.where):
        return ()
    found = []
    for result in request.results:
        where = result.where
        if where and (where.branch or "").endswith(result.task) and is_commit(where.commit or ""):
            found.append((result.task, where.commit or ""))
    return tuple(found)


# What it does hold


def leave_in_doubt(tx: Tx, member: MemberRow) -> None:
    """The folder is about to be switched, or has been changed in another way, so it must be looked at again."""
    tx.change(member, holds=None)


def make_ready(tx: Tx, member: MemberRow) -> None:
    """The edits that kept a member from its tasks have been proposed or set aside."""
    tx.change(member, holds=None, unready=None)
    tx.recheck(member.key)
    tx.to_ring.add(member.key)


def adopt(tx: Tx, member: MemberRow, task: str, branch: str, base: str) -> None:
    """A task that was never handed over is about to get a folder's edits, so record where those begin.

    The base may hold another task's work. If it were forgotten in a crash, that work would pass for this task's.
    """
    request = tx.find_message(task)
    offer = request and tx.offer_to(request, member.key)
    if request and changes.parent_snapshot(request):
        problem = f"{task} is a sub-task, and must begin at its parent's files, which your folder does not hold."
        raise Refused("not_in_folder", f"{problem} End your turn, or run `team recv`, and it comes with them.")
    if offer and offer.lane in PENDING and not changes.rivalry(tx, offer):
        changes.begin(tx, offer, branch, base)


def switched(tx: Tx, member: MemberRow, contents: Contents, result: Switched) -> None:
    tx.change(member, holds=contents.label, unready=member.unready if result.has_edits else None, prompted=False)
    tx.recheck(member.key)
    if result.late_edits:
        _tell_of_late_edits(tx, member, result.late_edits)
    request = tx.find_message(contents.request)
    offer = request and tx.offer_to(request, member.key)
    # An answer may have overtaken the switch. Its commit must keep its own base, or landing it would undo other work.
    if offer and contents.purpose == "task" and offer.lane in PENDING:
        _begin(tx, offer, result)


def _tell_of_late_edits(tx: Tx, member: MemberRow, edits: LateEdits) -> None:
    """They have left the folder, and will be back only if their task returns."""
    task = tx.find_message(edits.task)
    offer = tx.offer_to(task, member.key) if task else None
    if offer and (offer.lane in PROPOSED or offer.ending == "answered"):
        text = f"Edits that were made in the folder of {member.name} after its answer to {edits.task} do not land"
        text += f": {quote(edits.files)}. They are kept on the branch {edits.branch}."
        notices.send(tx, member, text, kind="note")
        notices.send(tx, roster.human(tx), text, thread=LANDING_THREAD)


def _begin(tx: Tx, offer: Offer, result: Switched) -> None:
    if problem := changes.rivalry(tx, offer):
        endings.give_up(tx, offer, "rejected", problem)
        return
    row = changes.begin(tx, offer, result.branch, result.base)
    if result.conflicts:
        ever = tuple(dict.fromkeys((*result.conflicts, *changes.read(row).conflicted)))
        most = limits.LISTED_FILES
        changes.update(tx, row, conflicts=result.conflicts[:most], conflicted=ever[:most])


def not_switched(tx: Tx, member: MemberRow, why: str) -> None:
    """The member takes no task until its folder can be switched. That is a stall, so the human hears of it."""
    if why != member.unready:
        tx.log("blocked", member.key, None, why)
    tx.change(member, holds=None, unready=why)
    tx.recheck(member.key)
