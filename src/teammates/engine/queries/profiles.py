"""Making the views that a reader is shown of members: their profiles, and the summary of one member's mail."""

from teammates.engine.members import roster, seats
from teammates.engine.queries import reading
from teammates.engine.settling import settle
from teammates.engine.transaction import Tx
from teammates.guard import addressing
from teammates.protocol.names import HERE, split
from teammates.protocol.rows import MemberRow
from teammates.protocol.states import BEGUN, INBOX, QUEUES
from teammates.protocol.views import MemberSummary, Profile

_QUEUED = (*QUEUES, "away")


def of(tx: Tx, member: MemberRow) -> Profile:
    sizes = tx.lane_sizes(member.key)
    status, since = roster.status_of(tx, member)
    is_present = member.seat or (member.machine != HERE and status in ("idle", "working", "waiting", "blocked"))
    why = "reserved; has not joined yet" if roster.is_reserved(member) else member.why or member.unready
    asks_for = member.asks_for if status == "blocked" else None
    profile = Profile(
        name=member.name,
        about=member.about,
        labels=split(member.labels),
        status=status,
        machine=roster.machine_name(tx, member),
        harness=member.harness,
        folder=member.folder,
        last_seen=tx.now if is_present else member.last_seen,
        why=f"{why}: {asks_for}" if asks_for else why,
        status_at=since,
        human=bool(member.human),
        guest=bool(member.guest),
        wakes=bool(member.wakes),
        local=member.machine == HERE,
        gone=bool(member.gone),
        queued=sum(size for lane, size in sizes.items() if lane in _QUEUED) if sizes else 0,
        worktree=bool(member.worktree),
        is_managed=roster.is_managed(tx, member),
        doing=member.doing if status in ("working", "blocked") else None,
        last_words=member.last_words,
        asks_for=asks_for,
    )
    return profile.for_models() if tx.is_read_by_model else profile


def of_all(tx: Tx, members: list[MemberRow]) -> list[Profile]:
    settle(tx)
    return [of(tx, member) for member in members]


def everyone(tx: Tx) -> list[Profile]:
    seats.check_all(tx)
    members = tx.roster()
    tx.read_all_lane_sizes(members)
    return of_all(tx, members)


def named(tx: Tx, name: str) -> Profile:
    member = roster.require(tx, name)
    seats.check(tx, member)
    return of_all(tx, [member])[0]


def peers_of(tx: Tx, me: MemberRow) -> list[Profile]:
    return of_all(tx, addressing.peers_of(me, tx.roster()))


def summary(tx: Tx, me: MemberRow) -> MemberSummary:
    seats.check(tx, me)
    mine = of_all(tx, [me])[0]
    sizes = tx.lane_sizes(me.key)
    peers = addressing.peers_of(me, tx.roster())
    other_requests = tx.lanes(me.key, ("next", "card"), query="lane_requests")
    actionable = sum(sizes.get(lane, 0) for lane in (*BEGUN, *QUEUES)) + len(other_requests)
    held = sizes.get("held", 0)
    return MemberSummary(
        me=mine,
        peers=[peer.name for peer in peers],
        primary=peers[0].name if peers and peers[0].key == me.primary_peer else None,
        actionable=actionable,
        unread=sum(sizes.get(lane, 0) for lane in INBOX) - actionable - held,
        held=held,
        active=reading.numbered(tx, [offer.message for offer in tx.lanes(me.key, BEGUN)]),
        auto=me.auto,
        paused=bool(tx.settings.paused),
        sharing=bool(me.sharing),
        networked=bool(tx.settings.networked),
    )
