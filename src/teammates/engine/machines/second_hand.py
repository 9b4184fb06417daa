"""What a new machine is told about other machines that are away or gone, and so cannot speak for themselves.

This only fills gaps. What a machine says of itself always replaces it.
"""

from teammates.engine.machines import meeting, moving
from teammates.engine.mail import outbound
from teammates.engine.members import claims
from teammates.engine.transaction import Tx
from teammates.protocol.names import ELSEWHERE
from teammates.protocol.rows import Machine, MemberRow
from teammates.protocol.team_records import Absent, Decided


def on_absent(tx: Tx, _: str, record: Absent) -> None:
    """Learn of an unreachable machine, so that its members' names count as taken and mail for them waits."""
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
