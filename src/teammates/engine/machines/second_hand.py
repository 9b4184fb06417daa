"""What a newcomer hears at second hand, as those who could tell it are away or gone.

It only fills gaps. A machine's own word always replaces it.
"""

from teammates.engine.machines import meeting, moving
from teammates.engine.mail import outbound
from teammates.engine.members import claims
from teammates.engine.transaction import Tx
from teammates.protocol.names import ELSEWHERE
from teammates.protocol.rows import Machine, MemberRow
from teammates.protocol.team_records import Absent, Decided


def on_absent(tx: Tx, _: str, record: Absent) -> None:
    """Its members' names are taken, and mail for them waits. One that has been removed here stays removed."""
    has_spoken = any(member.machine == record.machine for member in tx.db.select(MemberRow, "members"))
    known = tx.db.get(Machine, record.machine)
    if has_spoken or record.machine == tx.settings.machine or (known and known.store != record.store):
        return
    if known is None:
        meeting.add(tx, record.machine, record.store, record.name, record.family)
    for presence in record.presences:
        if tx.find_member(presence.key) is None:
            moving.on_presence(tx, record.machine, presence)
    for claim in record.claims:
        claims.on_claimed(tx, record.machine, claim)


def on_decided(tx: Tx, _: str, record: Decided) -> None:
    if tx.find_message(record.message.id) is None:
        outbound.keep_arrived(tx, record.message._replace(origin=ELSEWHERE))
