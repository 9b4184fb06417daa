"""This sends replies, and finds the request that each is for."""

from teammates.engine.mail import answering, delivering, endings, sending, serving
from teammates.engine.members import roster
from teammates.engine.transaction import ALL, Tx
from teammates.guard import permissions
from teammates.guard.lifecycle import UNSENT
from teammates.guard.permissions import Actor
from teammates.protocol.drafts import Draft
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import CLOSING, VERDICTS, Kind
from teammates.protocol.messages import Message, quote
from teammates.protocol.names import GUARD, HERE
from teammates.protocol.records import Target
from teammates.protocol.rows import MemberRow, Offer

_LISTED = 20  # the most requests that are listed when a reply with no id is ambiguous


def reply(tx: Tx, actor: Actor, draft: Draft) -> Message:
    request = request_of(tx, actor, draft)
    actor = _replier(tx, actor, request)
    if request.author == actor.key and draft.kind == "update" and tx.offer_to(request, actor.key) is None:
        return _update_workers(tx, actor, draft, request)
    offer = _own_offer(tx, actor.member, request, closing=draft.kind in CLOSING)
    permissions.check_may_close(actor, offer)
    _check_kind(request, draft)
    permissions.check_may_grant(actor, request, draft)
    message = _keep(tx, actor, draft, request, (tx.name(request.author),), offer)
    if message.kind == "update":
        sending.at_work(tx, offer, updated=True)
    elif message.kind == "clarify":
        sending.at_work(tx, offer, reminded=False)
        serving.put_aside(tx, actor.member, offer)
    elif is_proposal(actor.member, offer, message.kind):
        from teammates.engine.code import proposing

        proposing.propose(tx, offer, message, draft.snapshot)
        return message
    answering.send(tx, actor.member, offer, message)
    return message


def request_of(tx: Tx, actor: Actor, draft: Draft) -> Message:
    return tx.message(_only_pending(tx, actor, draft.to) if draft.re is None else draft.re)


def is_proposal(me: MemberRow, offer: Offer, kind: Kind) -> bool:
    """Whether a reply of this kind proposes the work in a member's worktree."""
    return bool(me.worktree) and kind == "answer" and offer.kind == "task" and not offer.ended


def resolve(tx: Tx, actor: Actor, id: str, reason: str) -> Message:
    """Close a request with no reply, or mark any other message as seen."""
    request = tx.message(id)
    actor = _replier(tx, actor, request)
    me = actor.member
    offer = tx.offer_to(request, me.key)
    if offer:
        permissions.check_may_close(actor, offer)
    if offer and not offer.request:
        delivering.see(tx, offer)
    else:
        endings.give_up(tx, _own_offer(tx, me, request, closing=False), "resolved", reason)
    tx.durable = True
    return request


def _keep(tx: Tx, actor: Actor, draft: Draft, request: Message, to: tuple[str, ...], offer: Offer | None) -> Message:
    """Store a reply in its request's thread. `offer` is the replier's own, which an asker does not have."""
    number = offer.offer if offer else 0
    late = offer.ended if offer else False
    thread, task = request.thread, request.task
    return sending.keep(tx, actor, draft, to, thread, task, re=request.id, hops=request.hops, offer=number, late=late)


def _check_kind(request: Message, draft: Draft) -> None:
    if draft.kind in VERDICTS and request.kind != "review":
        raise Refused("bad_kind", f"Only a review is closed with {draft.kind}, and {request.id} is a {request.kind}.")
    if request.author == GUARD and draft.kind == "clarify":
        raise Refused("bad_kind", "The guard sent this, and it answers no questions. Ask a teammate, or the human.")
    if request.author == GUARD and request.kind == "review" and draft.kind == "answer":
        problem = "This review decides whether a change lands, so give it the kind approve or changes."
        raise Refused("needs_verdict", problem, VERDICTS, "kind")


def _update_workers(tx: Tx, actor: Actor, draft: Draft, request: Message) -> Message:
    """Send an asker's update to all who have its request."""
    open_offers = [offer for offer in tx.offers(request) if offer.request and not offer.ended]
    workers = [offer.recipient for offer in open_offers if offer.lane not in UNSENT]
    if request.origin != HERE and not workers:
        workers = _workers_elsewhere(tx, request)
    if not workers:
        raise Refused("not_pending", f"Nobody has {request.id} at present. To change a waiting request, supersede it.")
    message = _keep(tx, actor, draft, request, tuple(map(tx.name, workers)), None)
    sending.dispatch(tx, actor.member, message, [Target(worker) for worker in workers], from_asker=True)
    return message


def _workers_elsewhere(tx: Tx, request: Message) -> list[str]:
    """For an asker who has moved here: the recipients from whom it has yet to hear how its request ended."""
    heard = endings.heard_of(tx, request)
    if len(heard) >= len(request.to):
        return []
    if request.to[0].startswith("@"):
        problem = f"Only the machine that {request.id} was sent from knows who has it."
        raise Refused("not_pending", f"{problem} Send its worker an urgent note, or supersede it.")
    have_replied = {reply.author for reply in heard}
    members = [roster.find(tx, name) for name in request.to]
    return [member.key for member in members if member and not member.gone and member.key not in have_replied]


def _replier(tx: Tx, actor: Actor, request: Message) -> Actor:
    """Who replies. A person who speaks through an agent replies as `human` to mail that only they were sent."""
    human = _human_behind(tx, actor)
    if human is None:
        return actor
    if human is actor.member or (tx.offer_to(request, human.key) and not tx.offer_to(request, actor.key)):
        return Actor(human)
    return actor


def _human_behind(tx: Tx, actor: Actor) -> MemberRow | None:
    return tx.find_member(roster.key_of_person_here(tx)) if actor.by_human else None


def _own_offer(tx: Tx, me: MemberRow, request: Message, closing: bool) -> Offer:
    """A member's offer of a request, if it may still reply. Its first `closing` reply is taken even if it is late."""
    offer = tx.offer_to(request, me.key)
    if offer is None or not offer.request or offer.lane in ("held", "away", *UNSENT):
        _check_is_not_elsewhere(tx, me, request)
        problem = f"The {request.kind} {request.id} from {request.sender} is not an open request to {me.name}."
        clarifies = tx.db.select(Offer, "open_replies", request.task, request.id, "clarify", me.key)
        advice = "It needs no reply from you."
        if clarifies:
            advice = f"Reply to its clarify, {clarifies[0].id}."
        elif request.author == me.key and any(other.request and not other.ended for other in tx.offers(request)):
            advice = "To steer its worker, reply with the kind update."
        raise Refused("not_pending", f"{problem} {advice}", argument="id")
    if offer.lane == "landing":
        raise Refused("landing", f"The work of {request.id} is landing at this moment. It needs no other reply.")
    if offer.ended:
        closed = offer.state == "resolved" or tx.db.value("has_closed", request.task, request.id, me.key, offer.offer)
        if closed or not closing:
            raise Refused("already_closed", f"{request.id} has already ended as {offer.state}. Send a note instead.")
    return offer


def _check_is_not_elsewhere(tx: Tx, me: MemberRow, request: Message) -> None:
    """At a machine that has an owner, the person who types is most likely that owner."""
    owner = roster.owner(tx) if me.human else None
    offer = tx.offer_to(request, owner.key) if owner else None
    if owner and offer and offer.request and not offer.ended:
        where = roster.machine_name(tx, owner)
        problem = f"{request.id} waits for {owner.name} on {where}, to whom this machine belongs."
        raise Refused("not_pending", f"{problem} Reply to it there.", argument="id")


def _only_pending(tx: Tx, actor: Actor, asker: str | None) -> str:
    """The id of the one request that a reply without an id can mean."""
    me = actor.member
    human = _human_behind(tx, actor)
    most = _LISTED if asker is None else ALL
    offers = [offer for offer in delivering.pending(tx, me, most) if permissions.may_close(actor, offer)]
    if human and human is not me:
        offers += delivering.pending(tx, human, most)
    if asker is not None:
        key = roster.require(tx, asker).key
        offers = [offer for offer in offers if offer.sender == key][:_LISTED]
    if me.worktree and any(offer.seen_at for offer in offers):  # it can mean none that it has yet to be given
        offers = [offer for offer in offers if offer.seen_at]
    if len(offers) == 1 and offers[0].seen_at is None:
        offers = endings.untold(tx, me, _LISTED) + offers  # it may mean one that it does not know has ended
    if len(offers) == 1:
        return offers[0].id
    if not offers:
        whose = f" from {asker}" if asker else ""
        raise Refused("nothing_pending", f"{me.name} has no open request{whose} to reply to. Send a note instead.")
    lines = "".join(f"\n  {_summary(tx.message(offer.id))}" for offer in offers)
    count = f"{len(offers)} or more" if len(offers) >= _LISTED else str(len(offers))
    problem = f"Ambiguous reply: {count} requests may be meant, so the reply needs an id.\nPending:{lines}"
    raise Refused("ambiguous_reply", problem, [offer.id for offer in offers], "id")


def _summary(message: Message) -> str:
    return f"{message.id} · from={message.sender} · {message.kind} · {quote((message.subject or message.body)[:60])}"
