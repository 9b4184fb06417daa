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
    """A message is on its way to the model, which goes on with what it has in hand until it sees a new request."""
    request = _request_behind(tx, member, offer)
    if request is None:
        return
    ids = taken_up(tx, member)
    if request in ids:
        return
    if ids:
        tx.change(member, served=ids[-1])
        ids = _unfinished(tx, member, ids)
    tx.change(member, serving=" ".join([request, *ids]))


def _request_behind(tx: Tx, member: MemberRow, offer: Offer) -> str | None:
    if offer.request:
        return offer.id
    if offer.awaited_by:
        return awaiting.request_in(offer.awaited_by)
    if offer.kind != "update":
        return None
    updated = tx.message(offer.id).re
    return updated if updated in [begun.id for begun in tx.lanes(member.key, BEGUN)] else None


def turn_to(tx: Tx, member: MemberRow, offer: Offer) -> None:
    """The model has seen a message. If that is one of the run's requests, it is now the one in hand."""
    ids = member.serving.split() if member.serving else []
    if offer.id in ids[:-1]:
        ids.remove(offer.id)
        tx.change(member, serving=" ".join([*ids, offer.id]))


def put_aside(tx: Tx, member: MemberRow, offer: Offer) -> None:
    """The model has asked back about a request, so it goes on with the others, if it has any."""
    if others := [id for id in taken_up(tx, member) if id != offer.id]:
        tx.change(member, serving=" ".join(others))


def go_on(tx: Tx, member: MemberRow) -> None:
    """The harness has begun a run by itself, as when a job has ended. That may have been any request's job."""
    going_on = [offer for offer in tx.lanes(member.key, ACTIVE) if member.served or offer.updated]
    going_on.sort(key=lambda offer: (offer.id == member.served, offer.since))
    tx.change(member, serving=" ".join(offer.id for offer in going_on) or None)


def stop_run(tx: Tx, member: MemberRow) -> None:
    """Have its host stop the run. Call this before the request that is the cause has ended."""
    tx.change(member, serving=" ".join(taken_up(tx, member)) or None, stopping=True)
