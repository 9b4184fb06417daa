"""This sends what is not a reply: requests, notes and decisions."""

from typing import Any

from teammates.engine import moves
from teammates.engine.mail import dependencies, endings, holding, outbound, persons, serving
from teammates.engine.members import roster, seats
from teammates.engine.transaction import Tx
from teammates.guard import scheduling
from teammates.guard.permissions import Actor
from teammates.protocol import limits
from teammates.protocol.drafts import Draft
from teammates.protocol.errors import Refused, Usage
from teammates.protocol.kinds import ON_FILES, REQUESTS, WORK
from teammates.protocol.messages import Message
from teammates.protocol.names import HUMAN, PERMISSION_THREAD, checked, key_of, pair_thread, split
from teammates.protocol.records import Target
from teammates.protocol.rows import MemberRow, Offer
from teammates.protocol.states import ACTIVE, CALLED_OFF, OWED, PENDING


def send(tx: Tx, actor: Actor, draft: Draft) -> Message:
    """Check a draft, find its recipients, store the message and send it on its way."""
    if draft.deadline_at is not None and draft.deadline_at <= tx.now:
        raise Refused("deadline_passed", "That deadline has already passed, so nothing was sent.")
    me = actor.member
    is_work = draft.kind in WORK
    targets = _pool(tx, draft) if draft.any else _recipients(tx, actor, draft)
    names = tuple(tx.name(target.recipient) for target in targets)
    parent = _parent(tx, actor, draft) if is_work else None
    if is_work:
        _check_is_wanted(tx, actor, draft, parent)
        _check_open_limit(tx, targets)
        dependencies.check_after(tx, draft.after)
    if draft.after and tx.settings.has_code:
        _check_may_come_after(tx, draft, parent)
    if draft.kind == "task" and len(targets) > 1:
        _check_one_worker(tx, targets)
    if draft.supersedes:
        from teammates.engine.mail import canceling

        canceling.supersede(tx, actor, draft)
    thread = draft.thread
    if not thread:
        thread = pair_thread(me.name, names[0]) if len(names) == 1 else f"group/{me.name}"
    task = draft.id if is_work else None
    hops = parent.hops + 1 if parent else 0
    person = persons.key_for_new(tx, actor, parent) if is_work else None
    message = keep(tx, actor, draft, names, thread, task, parent=parent and parent.id, hops=hops, for_person=person)
    if parent and tx.settings.has_code:
        _check_can_land(tx, message)
    if draft.planned:
        from teammates.engine.code import plans

        plans.remember(tx, message, draft.planned)
    dispatch(tx, me, message, targets)
    if message.kind == "decision" and tx.settings.machine:
        _share_decision(tx, message)
    return message


def keep(
    tx: Tx,
    actor: Actor,
    draft: Draft,
    to: tuple[str, ...],
    thread: str,
    task: str | None,
    *,
    re: str | None = None,
    parent: str | None = None,
    hops: int = 0,
    offer: int = 0,
    late: bool = False,
    for_person: str | None = None,
) -> Message:
    """Store the message that a draft becomes."""
    number, seq = outbound.next_numbers(tx, actor.key, thread)
    message = Message(
        id=draft.id,
        sender=actor.member.name,
        to=to,
        kind=draft.kind,
        body=draft.body,
        thread=thread,
        created_at=tx.now,
        author=actor.key,
        subject=draft.subject,
        task=task,
        re=re,
        parent=parent,
        priority=draft.priority,
        hops=hops,
        seq=seq,
        deadline_at=draft.deadline_at,
        offer=offer,
        supersedes=draft.supersedes,
        by_human=actor.by_human,
        late=late,
        number=number,
        attachments=draft.attachments,
        where=draft.where,
        after=draft.after,
        limit=draft.limit,
        for_person=for_person,
        typed=draft.typed and actor.is_person,
    )
    return outbound.keep(tx, message, draft.key)


def dispatch(tx: Tx, me: MemberRow, message: Message, targets: list[Target], from_asker: bool = False) -> None:
    """Send a stored message to its targets, except to those for whom the loop brake holds it."""
    roster.seen_now(tx, me)
    if message.kind in REQUESTS:
        # The sender's own waiting process must now mind a new timer, and whether the worker is alive.
        tx.to_ring.add(me.key)
    if scheduling.spends_a_wake(message, me, from_asker):
        targets = [target for target in targets if not holding.brake(tx, me, message, target)]
    dependencies.launch(tx, message, targets)


def current(tx: Tx, actor: Actor, on_files: bool) -> Offer | None:
    """The open request that a member is working on: the one that its run has in hand, or else the one handed last.

    What is done `on_files` in a worktree is for the task whose files are there.
    """
    me = actor.member
    if actor.by_human or me.run == "human" or me.guest:  # a guest has all its requests at once
        return None
    active = [offer for offer in tx.lanes(actor.key, ACTIVE) if offer.kind != "clarify"]
    held = next((offer for offer in active if me.holds and me.holds.startswith(offer.id)), None)
    if held and on_files:
        return held
    in_hand = serving.in_hand(tx, me)
    if in_hand:
        in_hand = serving.parent_behind(tx, me, in_hand) or in_hand
    return max(active, key=lambda it: (it.id == in_hand, it is held, it.seen_at or it.since, it.message), default=None)


def at_work(tx: Tx, offer: Offer, **changes: Any) -> None:
    """Acting on a request is proof that it was seen, and makes a reminder that is on its way needless."""
    if offer.lane in PENDING:
        moves.apply(tx, offer, "work", **changes)


def _pool(tx: Tx, draft: Draft) -> list[Target]:
    address = draft.to or ""
    if draft.kind not in WORK or not address.startswith("@"):
        raise Usage("bad_address", "--any sends a request to one label, as in: team ask @qa 'Test this' --any")
    label = "@" + key_of(checked(address[1:], "label"))
    if draft.if_online and not any(label in member.groups and roster.is_online(tx, member) for member in tx.roster()):
        raise Refused("offline", f"Nobody with {label} is online, so nothing was sent.")
    return [Target(label, named=False, pool=label)]


def _recipients(tx: Tx, actor: Actor, draft: Draft) -> list[Target]:
    found = roster.resolve(tx, actor.member, draft.to, _person_to_ask(tx, actor, draft))
    if len(found) > limits.WAKES_AT_ONCE and scheduling.wakes(draft) and not draft.yes:
        problem = f"This would wake {len(found)} members. Over {limits.WAKES_AT_ONCE}, confirm it with --yes."
        raise Refused("needs_yes", problem)
    for member in found:
        seats.check(tx, member)
        if draft.if_online and not roster.is_online(tx, member):
            problem = f"{member.name} is offline, so nothing was sent. Without --if-online it is queued."
            raise Refused("offline", problem)
    return [Target(member.key, named=named) for member, named in found.items()]


def _person_to_ask(tx: Tx, actor: Actor, draft: Draft) -> MemberRow | None:
    """Whom `human` means in a request that is sent during another. A permission is for the machine's own to give."""
    if draft.kind not in WORK or draft.thread == PERMISSION_THREAD or HUMAN not in split(key_of(draft.to or "")):
        return None
    return persons.behind(tx, _find_parent(tx, actor, draft))


def _find_parent(tx: Tx, actor: Actor, draft: Draft) -> Message | None:
    """The request that the draft names, or else the one that its sender is working on."""
    if draft.parent:
        return tx.message(draft.parent)
    offer = current(tx, actor, draft.kind in ON_FILES)
    return tx.message(offer.id) if offer else None


def _parent(tx: Tx, actor: Actor, draft: Draft) -> Message | None:
    """A new request's parent, which is checked, and is thereby shown to be worked on."""
    parent = _find_parent(tx, actor, draft)
    if parent is None:
        return None
    if parent.kind not in WORK:
        raise Refused("bad_parent", f"{parent.id} is a {parent.kind}; a parent is a question, task or review.")
    if parent.hops >= limits.HOPS:
        problem = f"This request would be more than {limits.HOPS} hops deep. Do the work yourself, or report back."
        raise Refused("too_many_hops", problem)
    mine = tx.offer_to(parent, actor.key)
    if mine and draft.thread != PERMISSION_THREAD:  # or a model that is refused at every run would be reminded for ever
        at_work(tx, mine, reminded=False)
    return parent


def _check_is_wanted(tx: Tx, actor: Actor, draft: Draft, parent: Message | None) -> None:
    """Refuse a part of work that has been called off.

    A run that is being stopped may still be in a step, and nothing can stop a script before it reads the notice.
    """
    me = actor.member
    if actor.by_human or draft.thread == PERMISSION_THREAD:
        return
    if parent and draft.parent:
        named = tx.offer_to(parent, me.key)
        unwanted = [named] if named and named.ending in CALLED_OFF else []
    else:
        unwanted = _unknowingly_served(tx, me, parent)
    if unwanted:
        fate = f"has ended as {unwanted[0].state}" if unwanted[0].ending else "has ended and will come again"
        problem = f"This is for {unwanted[0].id}, which {fate}, so nothing was sent."
        is_told_anyway = me.hosted and me.wakes
        advice = "" if draft.parent or is_told_anyway else " If it is for something else, receive your mail first."
        raise Refused("not_wanted", problem + advice)


def _unknowingly_served(tx: Tx, me: MemberRow, in_hand: Message | None) -> list[Offer]:
    """The requests that a run may still be at work on, as it has yet to learn that they are not wanted."""
    last = serving.in_hand(tx, me)
    if me.run == "human" or me.human or (in_hand is not None and in_hand.id == last):
        return []
    if me.hosted and not me.stopping:  # a deadline stops no run, and an MCP client may act between two runs
        last = last if me.run else me.served
        return [offer for offer in endings.untold(tx, me, limits.BATCH) if offer.id == last]
    if not (last or me.stopping):
        return []
    stops = (*CALLED_OFF, "timed_out") if me.hosted else CALLED_OFF
    return [offer for offer in endings.untold(tx, me, limits.BATCH) if offer.ending in stops]


def _check_open_limit(tx: Tx, targets: list[Target]) -> None:
    for target in targets:
        open_requests = sum(count for lane, count in tx.lane_sizes(target.recipient).items() if lane in OWED)
        if open_requests >= limits.OPEN_REQUESTS:
            who = tx.name(target.recipient)
            raise Refused("limit", f"{who} has {limits.OPEN_REQUESTS:,} open requests, which is the limit.")


def _check_can_land(tx: Tx, request: Message) -> None:
    from teammates.engine.code import changes

    if changes.could_never_land(tx, request):
        problem = f"A sub-task lands with its parent, and you have closed {request.parent}."
        raise Refused("already_closed", f"{problem} Send this as a task of its own, with no parent.")


def _check_may_come_after(tx: Tx, draft: Draft, parent: Message | None) -> None:
    """Until its parent has landed, the work of a sub-task is only in that parent's folder, and in its other parts'."""
    from teammates.engine.code import changes

    for needed in map(tx.message, draft.after if draft.kind in ON_FILES else ()):
        change = changes.find(tx, needed.id)
        is_sibling = parent is not None and parent.id == needed.parent and draft.where is not None
        if changes.parent_snapshot(needed) and not (is_sibling or (change and change.landed)):
            problem = f"{needed.id} is a sub-task, whose work lands only with its parent's."
            raise Refused("bad_dependency", f"{problem} Send this --after {needed.parent} instead.")


def _check_one_worker(tx: Tx, targets: list[Target]) -> None:
    names = [tx.name(target.recipient) for target in targets if tx.member(target.recipient).worktree]
    if len(names) > 1:
        problem = f"A task has one branch, so it can have only one worker with a worktree, not {', '.join(names)}."
        raise Refused("one_worker", f"{problem} Send it with --any, or send each a task of its own.", names, "to")


def _share_decision(tx: Tx, decision: Message) -> None:
    """Post a decision to the machines that no offer takes it to, since every machine keeps all decisions."""
    addressed = {offer.machine for offer in tx.offers(decision)}
    for machine in tx.machines():
        if machine.id not in addressed:
            outbound.post(tx, machine.id, decision)
