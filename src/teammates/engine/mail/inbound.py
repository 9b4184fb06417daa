"""When a message reaches its recipient's machine, this puts it in the lane that the guard chooses."""

from typing import Any

from teammates.engine import moves
from teammates.engine.mail import endings, outbound
from teammates.engine.transaction import Tx
from teammates.guard import scheduling
from teammates.guard.lifecycle import Event
from teammates.protocol.kinds import CLOSING, REQUESTS, WORK
from teammates.protocol.messages import Message
from teammates.protocol.names import GUARD, HERE
from teammates.protocol.records import Mail, Progress, Target
from teammates.protocol.rows import FREE_NAME, MemberRow, Offer
from teammates.protocol.states import ACTIVE, MOVED, QUEUES, TOLD_ALREADY, Ending, Lane


def on_mail(tx: Tx, machine: str, mail: Mail) -> None:
    """Take in a message from `machine`, which may be this one."""
    message = mail.message
    request = tx.find_message(message.re)
    if request and request.origin == HERE and message.kind in CLOSING:
        endings.take_reply(tx, message, request)
        if not mail.targets and machine != HERE and tx.find_member(request.author):
            _keep_for_moved_asker(tx, message, Target(request.author))
    for target in mail.targets:
        member = tx.find_member(target.recipient)
        if member is None:  # it was a member before this machine started anew
            _report_nobody(tx, machine, message, target)
        elif member.machine == HERE or machine == HERE:  # if the name has moved away, the sender offers it again there
            _arrive(tx, message, target, member)
        elif request and request.author == member.key and message.kind in CLOSING and not target.is_read:
            _keep_for_moved_asker(tx, message, target)
        elif member.gone and member.epoch == FREE_NAME:
            # Its new machine was removed, so the sender may never hear of it.
            _report_nobody(tx, machine, message, target)
    if machine != HERE and message.kind in REQUESTS:
        outbound.copy_to_asker(tx, message)


def requeue(tx: Tx, offer: Offer, why: str, **changes: Any) -> None:
    """Put a message back in line, because it was held, or because it was handed over and must come again."""
    lane = lane_for(tx, tx.message(offer.id), offer.recipient, offer.named)
    event: Event = "allow" if offer.lane == "held" else "requeue"
    moves.apply(tx, offer, event, lane, why=why, reminded=False, updated=False, **changes)


def lane_for(tx: Tx, message: Message, key: str, named: bool) -> Lane:
    """Where a message waits for the member `key`. For a reply, that depends on how its request stands."""
    request = None if message.kind in WORK else tx.find_message(message.re)
    if request is None or request.kind not in REQUESTS:
        return scheduling.lane_of(message, named, request=None, offer=None, to_asker=False)
    to_asker = request.author == key
    if to_asker and request.origin != HERE and _is_past_waiting_for(tx, request, message):
        return "card" if request.by_human else "run"  # nobody is waiting for it any more
    offer = tx.db.get(Offer, request.number, message.author, message.offer) if to_asker else tx.offer_to(request, key)
    return scheduling.lane_of(message, named, request, offer, to_asker)


def _arrive(tx: Tx, message: Message, target: Target, member: MemberRow) -> None:
    held = scheduling.is_held(message, tx.find_member(message.author), member)
    lane = "held" if held else lane_for(tx, message, member.key, target.named)
    if refusal := _refusal(tx, member, message, target, lane):
        ending, reason = refusal
        outbound.place(tx, message, target, "refuse", state=ending, reason=reason)
        return
    if target.is_read or _has_read_earlier_offer(tx, message, target):
        endings.mark_read(tx, outbound.place(tx, message, target, "arrive", "run"))
        return
    offer = outbound.place(tx, message, target, "hold") if held else outbound.place(tx, message, target, "arrive", lane)
    if message.re:
        _follow_reply(tx, message, offer)
    if tx.settings.machine:
        from teammates.engine.mail import quotations

        quotations.drop_unread(tx, member, message, target)
    if member.human and tx.notifies():
        tx.db.run("add_unannounced", tx.message(message.id).number, tx.now)
        tx.has_news_for_human = True


def _has_read_earlier_offer(tx: Tx, message: Message, target: Target) -> bool:
    """A sender may hear that a name has moved away and back before it hears that its mail was read."""
    earlier = tx.offer_to(message, target.recipient) if target.offer > 1 else None
    return bool(earlier and not earlier.request and earlier.machine == HERE and earlier.progress == "seen")


def _report_nobody(tx: Tx, machine: str, message: Message, target: Target) -> None:
    reason = "there is no such member on its machine"
    tx.post(machine, Progress(message.id, target.recipient, target.offer, "failed", None, 1, reason))


def _keep_for_moved_asker(tx: Tx, reply: Message, target: Target) -> None:
    """Treat a reply as unread when its asker moved away, since its sender may never reach the asker's new machine."""
    from teammates.engine.machines import stranded

    if tx.offer_to(reply, target.recipient):
        return
    offer = outbound.place(tx, reply, target, "arrive", "next")
    moves.apply(tx, offer, "finish", state="superseded", reason=MOVED)
    stranded.tell(tx, offer)


def _refusal(tx: Tx, member: MemberRow, message: Message, target: Target, lane: Lane) -> tuple[Ending, str] | None:
    """The ending and the reason with which a message is turned away, if it is."""
    if tx.settings.machine:
        from teammates.engine.mail import quotations

        if quotations.is_old_news(tx, member, message, target):
            return "superseded", TOLD_ALREADY
    if member.gone:
        return "failed", f"{member.name} has left the team"
    if target.pool:
        tx.recheck(member.key, broadcast=True)  # the asker's machine has marked it as taken, and must hear either way
        status, _, available = scheduling.status(member, tx.lane_sizes(member.key), tx.settings)
        if lane == "held":
            return "rejected", f"the asker is not a peer of {member.name}"
        is_free = scheduling.takes_from_pool(status, available, has_parent=bool(message.parent))
        return None if is_free else ("canceled", f"{member.name} is busy")
    if member.when_busy == "reject" and lane in QUEUES:
        activity = scheduling.activity_of(member, tx.lanes(member.key, ACTIVE))
        if scheduling.is_too_busy(member, lane, activity, tx.lane_sizes(member.key)):
            return "rejected", f"{member.name} is busy. Ask again later, or ask someone else"
    return None


def _follow_reply(tx: Tx, message: Message, offer: Offer) -> None:
    """Tie an answer to the request that waits for it, or let an update replace the unread one before it."""
    request = tx.find_message(message.re)
    if request is None or request.author != offer.recipient:
        return
    if offer.lane == "next" and message.kind in (*CLOSING, "notice"):
        tx.db.update(offer, awaited_by=outbound.awaiter(request))
        if tx.settings.has_limits:  # its reader may have been waiting for a human until now
            tx.recheck(offer.recipient)
    elif message.author == GUARD and (undone := tx.find_message(message.supersedes)):
        unread = tx.offer_to(undone, offer.recipient)
        if unread and unread.lane == "next":
            moves.apply(tx, unread, "ride", awaited_by=None)
    elif offer.lane == "run" and message.kind == "update":
        older = tx.db.first(Offer, "previous_update", message.task, message.author, message.number, offer.recipient)
        if older and older.lane == "run":
            endings.give_up(tx, older, "superseded", "a later update replaces it")


def _is_past_waiting_for(tx: Tx, request: Message, reply: Message) -> bool:
    """For an asker who has moved here: whether this reply crossed its cancel, or the request goes on in spite of it."""
    if reply.kind not in CLOSING:
        return False
    was_called_off = tx.db.value("called_off_here", request.task, request.id, tx.name(request.author))
    return bool(was_called_off) or endings.is_undone(tx, reply)
