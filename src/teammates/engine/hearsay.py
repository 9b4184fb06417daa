"""What a newcomer hears at second hand, as those who could tell it are away or gone.

It only fills gaps. A machine's own word always replaces it.
"""

from teammates.engine import claims, machines, moving, outbound
from teammates.engine.tx import Tx
from teammates.protocol.names import ELSEWHERE
from teammates.protocol.records import Absent, Decided
from teammates.protocol.rows import Machine, Mate


def on_absent(tx: Tx, _: str, record: Absent) -> None:
    """Its members' names are taken, and mail for them waits. One that has been removed here stays removed."""
    has_spoken = any(mate.machine == record.machine for mate in tx.db.select(Mate, "members"))
    known = tx.db.get(Machine, record.machine)
    if has_spoken or record.machine == tx.settings.machine or (known and known.store != record.store):
        return
    if known is None:
        machines.add(tx, record.machine, record.store, record.name, record.family)
    for card in record.cards:
        if tx.find_mate(card.key) is None:
            moving.on_card(tx, record.machine, card)
    for claim in record.claims:
        claims.on_claimed(tx, record.machine, claim)


def on_decided(tx: Tx, _: str, record: Decided) -> None:
    if tx.find_message(record.message.id) is None:
        outbound.keep(tx, record.message._replace(origin=ELSEWHERE))
