"""Which requests a run is at work on. That decides what a cancel stops, and whose its jobs, parts and costs are.

A run takes up each request that it is handed, or that other mail lets it go on with. It works on one at a time, and
goes back to the one before when that is finished. `MemberRow.serving` lists them, and the last is the one in hand.
"""

from teammates.engine.mail import awaiting
from teammates.engine.transaction import Tx
from teammates.protocol.rows import MemberRow, Offer
from teammates.protocol.states import ACTIVE, BEGUN


def taken_up(tx: Tx, member: MemberRow) -> list[str]:
    """Those that it has not finished with. Once it has with all, the rest of the run still belongs to one."""
    ids = member.serving.split() if member.serving else []
    if len(ids) < 2 or member.stopping:  # a run that is to be stopped has yet to learn what has ended
        return ids
    return _unfinished(tx, member, ids) or ids[:1]


def _unfinished(tx: Tx, member: MemberRow, ids: list[str]) -> list[str]:
    active = [offer.id for offer in tx.lanes(member.key, ACTIVE)]
    return [id for id in ids if id in active]


def in_hand(tx: Tx, member: MemberRow) -> str | None:
    """The request that the run under way is at work on now."""
    return taken_up(tx, member)[-1] if member.serving else None


def take_up(tx: Tx, member: MemberRow, offer: Offer) -> None:
    """A message is on its way to the model, which goes on with what it has in hand until it sees that."""
    request = _request_behind(tx, member, offer)
    if request is None:
        return
    ids = taken_up(tx, member)
    if request in ids:
        return
    if ids:
        tx.change(member, served=ids[-1])
        ids = _unfinished(tx, member, ids)
    if not ids and offer.kind == "clarify" and (parent := parent_behind(tx, member, offer.id)):
        tx.change(member, serving=f"{parent} {request}")  # the model may go on with it after the answer
    else:
        tx.change(member, serving=" ".join([request, *ids]))


def _request_behind(tx: Tx, member: MemberRow, offer: Offer) -> str | None:
    if offer.request:
        return offer.id
    if offer.awaited_by:
        return awaiting.request_in(offer.awaited_by)
    if offer.kind == "update" and (updated := tx.message(offer.id).re) in _begun(tx, member):
        return updated
    return parent_behind(tx, member, offer.id)


def parent_behind(tx: Tx, member: MemberRow, id: str) -> str | None:
    """If this message is about a part that the member has sent away, the open request whose part that is."""
    begun = _begun(tx, member)
    message = tx.find_message(id) if begun else None
    part = tx.find_message(message.task) if message and message.re else None
    return part.parent if part and part.author == member.key and part.parent in begun else None


def _begun(tx: Tx, member: MemberRow) -> list[str]:
    return [offer.id for offer in tx.lanes(member.key, BEGUN)]


def turn_to(tx: Tx, member: MemberRow, offer: Offer) -> None:
    """The model sees a message, and so has the request behind it in hand. Call this before that is recorded."""
    ids = taken_up(tx, member)
    request = _request_behind(tx, member, offer) if len(ids) > 1 else None
    if request in ids[:-1] and (offer.request or not _comes_first(tx, member, ids[-1], offer)):
        tx.change(member, serving=" ".join([*(id for id in ids if id != request), request]))


def _comes_first(tx: Tx, member: MemberRow, id: str, news: Offer) -> bool:
    """Whether a model will finish this request before it acts on news of another."""
    active = [offer for offer in tx.lanes(member.key, ACTIVE) if offer.id == id]
    if active and news.kind == "update":
        return True
    return any(tx.message(id).priority == "urgent" and not awaiting.awaits(tx, offer) for offer in active)


def put_aside(tx: Tx, member: MemberRow, offer: Offer) -> None:
    """The model has asked back about a request, so it goes on with the others first."""
    ids = taken_up(tx, member)
    if offer.id in ids:
        tx.change(member, serving=" ".join([offer.id, *(id for id in ids if id != offer.id)]))


def go_on(tx: Tx, member: MemberRow) -> None:
    """The harness has begun a run by itself, as when a job has ended. A request that only waits is less likely its."""
    active = sorted(tx.lanes(member.key, ACTIVE), key=lambda offer: (offer.id == member.served, offer.since))
    going_on = [offer for offer in active if offer.updated] or active
    tx.change(member, serving=" ".join(offer.id for offer in going_on) or None)


def interrupted(tx: Tx, member: MemberRow) -> list[Offer]:
    """The requests with which a stopped run would have gone on. One with a part away may have had more to do here."""
    ids = taken_up(tx, member)
    offers = [offer for offer in tx.lanes(member.key, ("active",)) if offer.id in ids]
    if member.cut_short:  # the call that passed the cap may be the one with which the model began to wait
        return [offer for offer in offers if not awaiting.awaits(tx, offer)]
    return [offer for offer in offers if all(part.kind != "clarify" for part in awaiting.parts(tx, offer))]


def stop_run(tx: Tx, member: MemberRow) -> None:
    """Have its host stop the run. Call this before the request that is the cause has ended."""
    tx.change(member, serving=" ".join(taken_up(tx, member)) or None, stopping=True)
