"""This sends a stored reply to its asker, and ends the worker's side of the request if the reply closes it."""

from teammates.engine import moves
from teammates.engine.mail import outbound, sending
from teammates.engine.transaction import Tx
from teammates.protocol.kinds import CLOSING
from teammates.protocol.messages import Message
from teammates.protocol.names import GUARD
from teammates.protocol.records import Target
from teammates.protocol.rows import MemberRow, Offer
from teammates.protocol.states import ENDING_OF


def send(tx: Tx, worker: MemberRow, offer: Offer, reply: Message) -> None:
    asker = None if offer.sender == GUARD else tx.member(offer.sender)
    if reply.kind in CLOSING:
        if not reply.late:
            seen_at = offer.seen_at or tx.now
            moves.apply(tx, offer, "finish", state=ENDING_OF[reply.kind], reply=reply.id, seen_at=seen_at)
        for machine in moves.asking_machines(tx, offer):
            # The machine that accepted the request commits the outcome, even if its asker has moved or is the guard.
            if asker is None or machine != asker.machine:
                outbound.post(tx, machine, reply)
    if asker:
        sending.dispatch(tx, worker, reply, [Target(asker.key)])
