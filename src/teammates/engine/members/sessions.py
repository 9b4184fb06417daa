"""What a harness reports of the agent in a seat: its sessions, runs, blocks and costs."""

from collections.abc import Iterable

from teammates.engine.mail import holding, serving, timing
from teammates.engine.members import capping, glimpses, joining, roster, runs, spending
from teammates.engine.transaction import Tx
from teammates.guard.scheduling import ASKING_REASON
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.messages import storable
from teammates.protocol.names import HUMAN
from teammates.protocol.rows import KNOWS_NOTHING, OPEN_ENDED, MemberRow, Offer
from teammates.protocol.states import Failure
from teammates.protocol.team_records import Shared

SESSION_TO_COME = ""  # in place of a session's id, from a harness that will call `new_session` once it knows


def enter(tx: Tx, name: str, takeover: bool, may_take_vacant: bool, everyone_is_peer: bool) -> MemberRow:
    """Join as an agent. `may_take_vacant` lets it take the name from another machine if nobody runs it there."""
    holder = roster.find(tx, name)
    if name == HUMAN or (holder and holder.human):
        raise Refused("name_taken", f"{name} is a person's name. An agent needs one of its own.")
    is_vacant = holder is not None and roster.status_of(tx, holder)[0] == "offline"
    return joining.enter(tx, name, takeover or (is_vacant and may_take_vacant), everyone_is_peer)


def begin(tx: Tx, me: MemberRow, harness: str, wakes: bool, session: str | None) -> None:
    """Bring an agent online. In the same session as before, its model still knows its open requests.

    In any other they are delivered again, as they are if `session` is None because the harness keeps no sessions.
    """
    roster.describe(tx, me, harness=harness, wakes=wakes)
    capping.warn_if_unpriced(tx, me)
    tx.change(me, backoff_until=None, refusals=0)  # it may have been started again with the cause mended
    if session == SESSION_TO_COME:
        return
    new_session(tx, me, session, remembers=session is not None and session == me.session)
    runs.end(tx, me)
    tx.log("online", me.key, None, harness)


def listening(tx: Tx, me: MemberRow, is_listening: bool) -> None:
    tx.change(me, wakes=is_listening)
    tx.recheck(me.key)


def new_session(tx: Tx, me: MemberRow, session: str | None, remembers: bool) -> None:
    if not remembers:
        runs.forget(tx, me, "a new conversation has begun")
    tx.change(me, session=session)


def run_started(tx: Tx, me: MemberRow, by_human: bool, human_has_job: bool) -> None:
    if not me.run:  # no mail has begun it
        tx.change(me, run_for=OPEN_ENDED)
        if not (by_human or human_has_job):
            serving.go_on(tx, me)
    runs.start(tx, me, by_human)
    if by_human:
        holding.prompted(tx, me)


def run_ended(
    tx: Tx, me: MemberRow, in_flight: Iterable[str], text: str | None, background: bool, is_private: bool
) -> None:
    if text and text.strip() and not is_private:
        runs.note_last_words(tx, me, storable(text.strip()))
    runs.end(tx, me, frozenset(in_flight), background)
    if text and me.sharing:
        shared = Shared(me.key, storable(text[: limits.READ_CHARS]))
        tx.log("shared", me.key, None, shared.text)
        tx.broadcast(shared, to_absent=False)


def on_shared(tx: Tx, machine: str, record: Shared) -> None:
    member = tx.find_member(record.member)
    if member and member.machine == machine:
        tx.log("shared", member.key, None, record.text)


def run_failed(tx: Tx, me: MemberRow, error: str, woken_by: Iterable[str], failure: Failure, starts_over: bool) -> None:
    offers = []
    for id in dict.fromkeys(woken_by):
        message = tx.find_message(id)
        if message and (offer := tx.offer_to(message, me.key)):
            offers.append(offer)
    runs.fail(tx, me, storable(error), offers, failure, starts_over)


def blocked(tx: Tx, me: MemberRow, why: str | None, asks_for: str | None, is_private: bool) -> None:
    why = why and storable(why[:200])
    if me.blocked == ASKING_REASON:  # that is reported from beside its host, which may be asleep
        tx.to_ring.add(me.key)
    glimpses.asks_for(tx, me, asks_for if why else None, is_private)
    if me.blocked != why:
        tx.change(me, blocked=why)
        tx.recheck(me.key)
        tx.log("blocked" if why else "unblocked", me.key, None, why)


def compacted(tx: Tx, me: MemberRow) -> None:
    tx.change(me, roster_told=KNOWS_NOTHING, context_full=False)
    tx.recheck(me.key)
    tx.log("compacted", me.key)


def usage(tx: Tx, me: MemberRow, tokens: int | None, cost: float | None) -> None:
    spending.count(tx, me, tokens, cost)
    if tx.settings.has_limits:
        timing.note_model_call(tx, me)


def unread_cards(tx: Tx, me: MemberRow, limit: int) -> list[str]:
    offers: list[Offer] = []
    for lane, rank in tx.db.run("filled_ranks", me.key):
        if lane == "card":
            offers += tx.db.select(Offer, "newest_unseen", me.key, lane, rank, limit)
    offers.sort(key=lambda offer: offer.message)
    return [offer.id for offer in offers[-limit:]]
