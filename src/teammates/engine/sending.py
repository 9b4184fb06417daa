"""What a member says: new messages, and replies to requests."""

from typing import NamedTuple

from teammates.engine import control, delivering, dependencies, endings, members, outbound, runs
from teammates.engine.tx import ALL, Tx
from teammates.guard import scheduling
from teammates.protocol import limits
from teammates.protocol.errors import Refused, Usage
from teammates.protocol.kinds import CLOSING, WORK
from teammates.protocol.messages import Message
from teammates.protocol.names import HERE, checked, key_of, pair_thread
from teammates.protocol.records import Target
from teammates.protocol.rows import Machine, Mate, Offer
from teammates.protocol.states import ACTIVE, ENDING_OF, HELD, OWED, PENDING
from teammates.store import messages


class Address(NamedTuple):
    to: str | None
    any: bool = False  # one free member of a label
    if_online: bool = False
    yes: bool = False  # wake any number of members
    key: str | None = None  # makes the send safe to repeat


def send(tx: Tx, me: Mate, draft: Message, address: Address) -> Message:
    """Send a request or a note. `draft` has what the sender chose; the rest is filled in here."""
    if address.key is not None and (first := repeated(tx, me, address.key)):
        return first
    if draft.deadline_at is not None and draft.deadline_at <= draft.created_at:
        raise Refused("deadline_passed", "That deadline has already passed, so nothing was sent.")
    request = draft.kind in WORK
    targets = _pool(tx, draft, address) if address.any else _recipients(tx, me, draft, address)
    names = tuple(tx.name(target.recipient) for target in targets)
    parent = _parent(tx, me, draft) if request else None
    if request:
        _check_room(tx, targets)
        _check_dependencies(tx, draft)
    thread = draft.thread or (pair_thread(me.name, names[0]) if len(names) == 1 else f"group/{me.name}")
    message = draft._replace(
        sender=me.name,
        author=me.key,
        to=names,
        thread=thread,
        created_at=tx.now,
        task=draft.id if request else None,
        parent=parent and parent.id,
        hops=parent.hops + 1 if parent else 0,
    )
    if message.supersedes:
        control.supersede(tx, me, message)
    message = outbound.keep(tx, message, address.key)
    _dispatch(tx, me, message, targets)
    if message.kind == "decision" and tx.settings.machine:
        addressed = {tx.mate(target.recipient).machine for target in targets}
        for machine in tx.db.select(Machine, "machines"):
            if machine.id not in addressed:
                outbound.post(tx, machine.id, message)
    return message


def repeated(tx: Tx, me: Mate, key: str) -> Message | None:
    tx.durable = True  # the first send may have died before its sync
    return messages.by_key(tx.db, me.key, key)


def _pool(tx: Tx, draft: Message, address: Address) -> list[Target]:
    if draft.kind not in WORK or not (address.to or "").startswith("@"):
        raise Usage("bad_address", "--any sends a request to one label, as in: team ask @qa 'Test this' --any")
    label = "@" + key_of(checked((address.to or "")[1:], "label"))
    if address.if_online and not any(label in mate.groups and members.is_online(tx, mate) for mate in tx.roster()):
        raise Refused("offline", f"Nobody with {label} is online, so nothing was sent.")
    return [Target(label, named=False, pool=label)]


def _recipients(tx: Tx, me: Mate, draft: Message, address: Address) -> list[Target]:
    found = members.resolve(tx, me, address.to)
    if len(found) > limits.WAKES_AT_ONCE and scheduling.wakes(draft) and not address.yes:
        problem = f"This would wake {len(found)} members. Over {limits.WAKES_AT_ONCE}, confirm it with --yes."
        raise Refused("needs_yes", problem)
    for mate in found:
        runs.check_seat(tx, mate)
        if address.if_online and not members.is_online(tx, mate):
            raise Refused("offline", f"{mate.name} is offline, so nothing was sent. Without --if-online it is queued.")
    return [Target(mate.key, named=named) for mate, named in found.items()]


def _parent(tx: Tx, me: Mate, draft: Message) -> Message | None:
    if draft.parent:
        parent = tx.message(draft.parent)
        if parent.kind not in WORK:
            raise Refused("bad_parent", f"{parent.id} is a {parent.kind}; a parent is a question, task or review.")
    elif offer := None if draft.by_human else current(tx, me):
        parent = tx.message(offer.id)
    else:
        return None
    if parent.hops >= limits.HOPS:
        problem = f"This request would be more than {limits.HOPS} hops deep. Do the work yourself, or report back."
        raise Refused("too_many_hops", problem)
    if mine := tx.offer_to(parent, me.key):
        _at_work(tx, mine, reminded=False)
    return parent


def current(tx: Tx, me: Mate) -> Offer | None:
    """The request that a member is working on: the open one that it was handed last."""
    if me.run == "human" or me.guest:  # a guest has all its requests at once
        return None
    active = [offer for offer in tx.lanes(me.key, ACTIVE) if offer.kind != "clarify"]
    return max(active, key=lambda offer: (offer.seen_at or offer.since, offer.message), default=None)


def _check_room(tx: Tx, targets: list[Target]) -> None:
    for target in targets:
        if sum(count for lane, count in tx.shelf(target.recipient).items() if lane in OWED) >= limits.OPEN_REQUESTS:
            who = tx.name(target.recipient)
            raise Refused("limit", f"{who} has {limits.OPEN_REQUESTS:,} open requests, which is the limit.")


def _check_dependencies(tx: Tx, draft: Message) -> None:
    if len(draft.after) > limits.DEPENDENCIES:
        raise Refused("limit", f"A request may come after {limits.DEPENDENCIES} others at most.")
    for id in draft.after:
        needed = tx.message(id)
        if needed.kind not in WORK or needed.origin != HERE:
            raise Refused("bad_dependency", f"--after takes requests that were sent from this machine; {id} is not.")


def _dispatch(tx: Tx, me: Mate, message: Message, targets: list[Target], from_asker: bool = False) -> None:
    members.seen_now(tx, me)
    if message.task == message.id or message.kind == "clarify":
        tx.rung.add(me.key)  # its receiver now has a deadline and a seat to watch
    if scheduling.spends_a_wake(message, me, from_asker):
        targets = [target for target in targets if not control.brake(tx, me, message, target)]
    dependencies.launch(tx, message, targets)


def pending(tx: Tx, me: Mate, limit: int = ALL) -> list[Offer]:
    """The open requests to a member, oldest first."""
    offers = sorted(tx.lanes(me.key, PENDING, limit, "lane_requests"), key=lambda offer: offer.message)
    return offers if limit < 0 else offers[:limit]


def only_pending(tx: Tx, me: Mate, asker: str | None, by_human: bool) -> str:
    """The id of the one request that a reply without an id can mean."""
    human = tx.find_mate(members.human_key(tx)) if by_human else None
    offers = [offer for mate in (me, human) if mate for offer in pending(tx, mate, 20 if asker is None else ALL)]
    if asker is not None:
        key = members.named(tx, asker).key
        offers = [offer for offer in offers if offer.sender == key][:20]
    if len(offers) == 1 and offers[0].seen_at is None:
        offers = _called_off(tx, me) + offers  # the reply may be meant for one that it does not know has ended
    if len(offers) == 1:
        return offers[0].id
    if not offers:
        whose = f" from {asker}" if asker else ""
        raise Refused("nothing_pending", f"{me.name} has no open request{whose} to reply to. Send a note instead.")
    lines = "".join(f"\n  {_summary(tx.message(offer.id))}" for offer in offers)
    count = f"{len(offers)}{' or more' if len(offers) >= 20 else ''}"
    problem = f"Ambiguous reply: {count} requests may be meant, so the reply needs an id.\nPending:{lines}"
    raise Refused("ambiguous_reply", problem, [offer.id for offer in offers], "id")


def _called_off(tx: Tx, me: Mate) -> list[Offer]:
    notices = [tx.message(it.id) for it in tx.lanes(me.key, ("next", "handed"), 20) if it.kind == "notice"]
    return [offer for it in notices if it.re and (offer := tx.offer_to(tx.message(it.re), me.key))]


def _summary(message: Message) -> str:
    return f"{message.id} · from={message.sender} · {message.kind} · {(message.subject or message.body)[:60]!r}"


def _replier(tx: Tx, me: Mate, request: Message, by_human: bool) -> Mate:
    """A person who speaks through an agent's name answers their own mail in their own."""
    human = tx.find_mate(members.human_key(tx)) if by_human and not tx.offer_to(request, me.key) else None
    return human if human and tx.offer_to(request, human.key) else me


def reply(tx: Tx, me: Mate, draft: Message, id: str | None, asker_name: str | None, key: str | None = None) -> Message:
    request = tx.message(only_pending(tx, me, asker_name, draft.by_human) if id is None else id)
    me = _replier(tx, me, request, draft.by_human)
    draft = draft._replace(by_human=draft.by_human and not me.human)
    offer = tx.offer_to(request, me.key)
    if offer is None and request.author == me.key and draft.kind == "update":
        return _update_workers(tx, me, draft, request, key)
    offer = mine(tx, me, request, closing=draft.kind in CLOSING)
    asker = tx.mate(request.author)
    late = offer.ended
    draft = draft._replace(offer=offer.offer, late=late)
    message = outbound.keep(tx, _as_reply(tx, me, draft, request, (asker.name,)), key)
    if message.kind not in CLOSING:
        _at_work(tx, offer, **({"updated": True} if message.kind == "update" else {"reminded": False}))
    elif not late:
        endings.finish(tx, offer, ENDING_OF[message.kind], reply=message.id, seen_at=offer.seen_at or tx.now)
    _dispatch(tx, me, message, [Target(asker.key)])
    if message.kind in CLOSING and asker.machine != request.origin:  # the name has moved; the outcome has not
        outbound.post(tx, request.origin, message)
    return message


def mine(tx: Tx, me: Mate, request: Message, closing: bool) -> Offer:
    """A member's share of a request, if it may still reply to it. A first closing reply may come late."""
    offer = tx.offer_to(request, me.key)
    if offer is None or not offer.request or offer.lane in (*HELD, "after"):
        problem = f"{request.id} is a {request.kind} from {request.sender}, not an open request to {me.name}."
        raise Refused("not_pending", f"{problem} It needs no reply from you.", argument="id")
    if offer.ended:
        closed = offer.state == "resolved" or tx.db.value("has_closed", request.task, request.id, me.key, offer.offer)
        if closed or not closing:
            raise Refused("already_closed", f"{request.id} has already ended as {offer.state}. Send a note instead.")
    return offer


def _as_reply(tx: Tx, me: Mate, draft: Message, request: Message, to: tuple[str, ...]) -> Message:
    reply = draft._replace(thread=request.thread, task=request.task, re=request.id, hops=request.hops)
    return reply._replace(sender=me.name, author=me.key, to=to, created_at=tx.now)


def _at_work(tx: Tx, offer: Offer, **changes: bool) -> None:
    """Acting on a request is proof that it was seen, and makes a reminder that is on its way needless."""
    if not offer.ended and offer.lane in PENDING:
        delivering.see(tx, offer)
        tx.move(offer, **changes)
        if offer.lane == "remind":
            tx.move(offer, lane="active", reminded=changes.get("reminded", True))


def _update_workers(tx: Tx, me: Mate, draft: Message, request: Message, key: str | None) -> Message:
    offers = [offer for offer in tx.offers(request) if offer.request and not offer.ended]
    workers = [offer.recipient for offer in offers if offer.lane not in ("braked", "after", "pool", "subpool")]
    if not workers:
        raise Refused("not_pending", f"Nobody has {request.id} at present. To change a waiting request, supersede it.")
    message = outbound.keep(tx, _as_reply(tx, me, draft, request, tuple(map(tx.name, workers))), key)
    _dispatch(tx, me, message, [Target(worker) for worker in workers], from_asker=True)
    return message


def resolve(tx: Tx, me: Mate, id: str, reason: str, by_human: bool) -> Message:
    """Close a request with no reply, or put away any other message."""
    request = tx.message(id)
    me = _replier(tx, me, request, by_human)
    offer = tx.offer_to(request, me.key)
    if offer and not offer.request:
        delivering.see(tx, offer)
    else:
        endings.give_up(tx, mine(tx, me, request, closing=False), "resolved", reason)
    tx.durable = True
    return request
