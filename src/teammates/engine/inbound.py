"""The worker's side of arrival: put a message in the lane where the guard wants it."""

import json
import os

from teammates.engine import endings, outbound, processes
from teammates.engine.tx import Tx
from teammates.guard import scheduling
from teammates.protocol.kinds import CLOSING, WORK
from teammates.protocol.messages import Message
from teammates.protocol.names import HERE
from teammates.protocol.records import Mail, Target
from teammates.protocol.rows import Mate, Offer
from teammates.protocol.states import ACTIVE, QUEUES, Ending, Lane


def on_mail(tx: Tx, machine: str, mail: Mail) -> None:
    message = mail.message
    request = tx.find_message(message.re)
    if request and request.origin == HERE and message.kind in CLOSING:
        endings.take_reply(tx, message, request)
    for target in mail.targets:
        mate = tx.find_mate(target.recipient)
        if mate and mate.machine == HERE:  # if the name has moved, the sender offers it again there
            _arrive(tx, message, target, mate)


def _arrive(tx: Tx, message: Message, target: Target, mate: Mate) -> None:
    held = scheduling.is_held(message, tx.find_mate(message.author), mate)
    lane = "held" if held else lane_for(tx, message, mate.key, target.named)
    refusal = _refusal(tx, mate, target, lane, bool(message.parent))
    offer = outbound.place(tx, message, target, lane, "held" if held else "queued")
    if refusal:
        endings.give_up(tx, offer, *refusal)
        return
    endings.report(tx, offer)
    tx.rung.add(mate.key)
    if message.re:
        _follow_reply(tx, message, offer)
    if mate.human and (command := os.environ.get("TEAM_NOTIFY")):
        text = json.dumps(message._replace(root=tx.db.root).to_json(), ensure_ascii=False)
        tx.afterwards.append(lambda: processes.detach(["sh", "-c", command], tx.db.root, text))


def _refusal(tx: Tx, mate: Mate, target: Target, lane: Lane, has_parent: bool) -> tuple[Ending, str] | None:
    if mate.gone:
        return "failed", f"{mate.name} has left the team"
    if target.pool:
        tx.touch(mate.key, announce=True)  # the asker's machine has marked it as taken, and must hear either way
        status, _, clear = scheduling.status(mate, tx.shelf(mate.key), tx.settings)
        if lane == "held":
            return "rejected", f"the asker is not a peer of {mate.name}"
        return None if scheduling.takes_from_pool(status, clear, has_parent) else ("canceled", f"{mate.name} is busy")
    if mate.when_busy == "reject" and lane in QUEUES:
        row = scheduling.row_of(mate, tx.lanes(mate.key, ACTIVE))
        if scheduling.is_too_busy(mate, lane, row, tx.shelf(mate.key)):
            return "rejected", f"{mate.name} is busy. Ask again later, or ask someone else"
    return None


def _follow_reply(tx: Tx, message: Message, offer: Offer) -> None:
    request = tx.find_message(message.re)
    if request is None or request.author != offer.recipient:
        return
    if offer.lane == "next" and message.kind in (*CLOSING, "notice"):
        tx.db.update(offer, awaited_by=outbound.awaiter(request))
    elif offer.lane == "run" and message.kind == "update":
        older = tx.db.first(Offer, "previous_update", message.task, message.author, message.number, offer.recipient)
        if older and older.lane == "run":
            endings.give_up(tx, older, "superseded", "a later update replaces it")


def lane_for(tx: Tx, message: Message, key: str, named: bool) -> Lane:
    request = None if message.kind in WORK else tx.find_message(message.re)
    if request is None:
        return scheduling.lane_of(message, named, None, None, False)
    to_asker = request.author == key
    offer = tx.db.get(Offer, request.number, message.author, message.offer) if to_asker else tx.offer_to(request, key)
    return scheduling.lane_of(message, named, request, offer, to_asker)


def requeue(tx: Tx, offer: Offer, why: str, **changes: object) -> None:
    """Put a message back in line: one that was held, or handed over in vain."""
    lane = lane_for(tx, tx.message(offer.id), offer.recipient, offer.named)
    endings.advance(tx, offer, "queued", why, lane=lane, reminded=False, updated=False, **changes)
    tx.rung.add(offer.recipient)
