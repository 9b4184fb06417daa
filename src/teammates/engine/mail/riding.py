"""Notes and news of the team ride along with a model call that happens anyway."""

from operator import attrgetter
from typing import NamedTuple

from teammates.engine.mail import delivering
from teammates.engine.transaction import Tx
from teammates.guard import addressing, scheduling
from teammates.protocol.messages import Message
from teammates.protocol.rows import KNOWS_NO_PEERS, KNOWS_NOTHING, MemberRow, Offer
from teammates.protocol.states import ACTIVE, BEGUN, RIDING, Lane
from teammates.store import messages

_RIDERS = 20  # notes; more than fit in one delivery
_LISTED = 20  # open requests; more than the news has room for


class Riders(NamedTuple):
    offers: list[Offer]  # the first few
    waiting: int  # how many there are in all


class News(NamedTuple):
    members: list[MemberRow]  # peers that are new or have changed
    owed: list[Message]  # its active requests
    awaited: list[Message]  # the open requests that it has sent
    decisions: list[Message]


def riders(tx: Tx, member: MemberRow, new_run: bool) -> Riders:
    """What may ride along with a model call that happens anyway. Notes on the work in hand go before older ones."""
    lanes: tuple[Lane, ...] = RIDING if new_run else ("step",)
    sizes = tx.lane_sizes(member.key)
    digest = delivering.digest(tx, member, _RIDERS) if new_run else []
    waiting = sum(sizes.get(lane, 0) for lane in lanes)
    if not (waiting or digest):
        return Riders([], 0)
    from_askers = _notes_from_askers(tx, member, lanes) if waiting > 1 else []
    others = tx.lanes(member.key, lanes, _RIDERS) + digest
    by_age = attrgetter("message")
    in_order = list(dict.fromkeys(sorted(from_askers, key=by_age) + sorted(others, key=by_age)))
    return Riders(delivering.caught_up(tx, in_order)[:_RIDERS], waiting + len(digest))


def news(tx: Tx, me: MemberRow, delivered: Offer | None = None) -> News | None:
    """What has changed in the team since this member was last told. A script is told only the decisions."""
    if me.roster_told == tx.settings.roster:
        return None
    found = News([], [], [], [])
    if me.hosted:
        knows_peers = me.roster_told > KNOWS_NO_PEERS
        changed = tx.db.select(MemberRow, "members_changed", me.roster_told) if knows_peers else tx.roster()
        found.members.extend(addressing.peers_of(me, changed))
    if me.hosted and me.roster_told == KNOWS_NOTHING:
        asked = dict.fromkeys(offer.id for offer in tx.db.select(Offer, "asked", me.key, _LISTED))
        found.owed.extend(tx.message(offer.id) for offer in tx.lanes(me.key, BEGUN) if offer is not delivered)
        found.awaited.extend(map(tx.message, asked))
    if me.roster_told == KNOWS_NOTHING:
        for decision in messages.select(tx.db, "decisions"):
            is_delivered = delivered is not None and decision.id == delivered.id
            if not (is_delivered or scheduling.is_held(decision, tx.find_member(decision.author), me)):
                found.decisions.append(decision)
    tx.change(me, roster_told=tx.settings.roster)
    return found


def _notes_from_askers(tx: Tx, member: MemberRow, lanes: tuple[Lane, ...]) -> list[Offer]:
    """The notes that the askers of a member's active requests have sent it since they asked."""
    notes = []
    for request in tx.lanes(member.key, ACTIVE):
        for lane in lanes:
            notes += _notes_since(tx, member.key, lane, request.sender, request.message)
    return notes


def crossing_notes(tx: Tx, worker: str, request: Message) -> list[Offer]:
    """The notes from a request's asker that would ride along with its worker's next step."""
    return _notes_since(tx, worker, "step", request.author, request.number)


def _notes_since(tx: Tx, reader: str, lane: Lane, sender: str, number: int) -> list[Offer]:
    """The first few notes in a lane that a sender has sent since the message with this number."""
    return tx.db.select(Offer, "notes_from", reader, lane, sender, number, _RIDERS)
