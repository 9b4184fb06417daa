"""The asker's side of sending: keep a message, and offer it to its recipients or to a label's queue."""

from typing import Any

from teammates.engine import moves
from teammates.engine.mail import awaiting
from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.guard import scheduling
from teammates.guard.lifecycle import Event
from teammates.protocol import limits
from teammates.protocol.kinds import PRIORITIES, REQUESTS, WORK
from teammates.protocol.messages import Message
from teammates.protocol.names import HERE
from teammates.protocol.records import Asked, Chunk, Mail, Target
from teammates.protocol.rows import Machine, MemberRow, Offer
from teammates.protocol.states import POOLS, Lane, State
from teammates.store import messages
from teammates.system import bells

_INDEX_EVERY = 256  # messages; indexing in batches costs a send a tenth of indexing one by one
_INDEX_AT_ONCE = 16_384  # characters; a batch must not pile up long bodies


def keep(tx: Tx, message: Message, key: str | None = None) -> Message:
    """Store a message. One that starts here gets the next `seq` of its sender and thread."""
    seq, number = message.seq, tx.db.value("last_message") + 1
    if message.origin == HERE:
        seq = (tx.db.value("seq", message.author, message.thread) or 0) + 1
        tx.db.run("set_seq", message.author, message.thread, seq)
    message = message._replace(number=number, seq=seq)
    messages.add(tx.db, message, key, tx.now)
    if message.kind == "decision" and message.supersedes:
        tx.db.run("retire", message.supersedes)
    tx.log("notice" if message.kind == "notice" else "reply" if message.re else "send", message.author, message.id)
    tx.durable = True
    if number - tx.settings.indexed >= _INDEX_EVERY or len(message.body) > _INDEX_AT_ONCE:
        index(tx)
    return tx.cache(message)


def index(tx: Tx) -> None:
    tx.db.update(tx.settings, indexed=messages.index(tx.db, tx.settings.indexed))


def awaiter(request: Message) -> str | None:
    """The request that cannot go on until this one is closed: its parent, in the hands of its sender."""
    above = request.re or request.parent
    return above and awaiting.name_of(above, request.author)


def place(
    tx: Tx,
    message: Message,
    target: Target,
    event: Event,
    lane: Lane | None = None,
    state: State | None = None,
    machine: str = HERE,
    **columns: Any,
) -> Offer:
    """Make a new offer, by the event that begins its life."""
    request = message.kind in REQUESTS
    offer = Offer(
        message=message.number,
        recipient=target.recipient,
        offer=target.offer,
        id=message.id,
        sender=message.author,
        kind=message.kind,
        request=request,
        origin=message.origin,
        machine=machine,
        named=target.named,
        pool=target.pool,
        deadline_at=message.deadline_at,
        rank=PRIORITIES.index(message.priority) if message.kind in WORK else 0,
        attempt=target.attempt,
        awaited_by=awaiter(message) if request and message.origin == HERE else None,
    )
    moves.apply(tx, offer, event, lane, state, _WHY.get(lane or event), **columns)
    return offer


_WHY = {
    "step": "suppressed: rides along, and wakes nobody",
    "run": "suppressed: rides along, and wakes nobody",
    "early": "suppressed: waits for its request",
    "card": "suppressed: for the human only",
    "hold": "its sender is not a peer",
    "brake": "the loop brake",
    "block": "waits for other requests",
}


def target_of(offer: Offer) -> Target:
    return Target(offer.recipient, offer.offer, offer.attempt, bool(offer.named), offer.pool)


def next_target(offer: Offer, attempt: int) -> Target:
    """For the offer that replaces this one: the same name, or the label's queue that it came from."""
    return Target(offer.pool or offer.recipient, offer.offer + 1, attempt, bool(offer.named), offer.pool)


def route(tx: Tx, message: Message, targets: list[Target]) -> None:
    """Post a message to the machine of each recipient, once."""
    machines: dict[str, list[Target]] = {}
    for target in targets:
        if target.recipient == target.pool:
            _enqueue(tx, message, target)
            continue
        member = tx.member(target.recipient)
        machine = (
            HERE if member.gone and not tx.db.get(Machine, member.machine) else member.machine
        )  # refused at once, here
        machines.setdefault(machine, []).append(target)
        if machine != HERE:
            place(tx, message, target, "post", "away" if message.kind in REQUESTS else "posted", machine=machine)
    for machine, there in machines.items():
        post(tx, machine, message, tuple(there))


def post(tx: Tx, machine: str, message: Message, targets: tuple[Target, ...] = ()) -> None:
    """For another machine, files and results stay out of the record until it leaves, so that they are stored once."""
    if machine == HERE or not (message.attachments or message.results):
        tx.post(machine, Mail(message, targets))
        return
    for number, file in enumerate(message.attachments):
        for start in range(0, file.size or 1, limits.CHUNK_BYTES):
            tx.post(machine, Chunk(message.id, number, file.name, start, size=file.size), filled_from=message.id)
    last_chunk = tx.db.value("written", machine, 1) if message.attachments else 0
    bare = message._replace(attachments=tuple(it._replace(path="") for it in message.attachments), results=())
    tx.post(machine, Mail(bare, targets, last_chunk or 0), filled_from=message.id if message.results else None)


def copy_to_asker(tx: Tx, request: Message) -> None:
    """If a request's asker has moved to a third machine, let that machine know of it."""
    asker = tx.find_member(request.author)
    if asker and asker.machine not in (HERE, request.origin):
        tx.post(asker.machine, Asked(request._replace(attachments=(), results=())))


def _enqueue(tx: Tx, message: Message, target: Target) -> None:
    place(tx, message, target, "pool", "subpool" if message.parent else "pool")
    tx.flush()  # who is free is looked up in the table
    free = [
        it
        for it in tx.db.select(MemberRow, "members_available")
        if target.pool in it.groups and roster.is_online(tx, it)
    ]
    for member in sorted(free, key=lambda member: member.status != "idle"):
        if serve(tx, member):
            return
    for member in tx.db.select(MemberRow, "members_stalled"):  # it may now be holding work up
        if target.pool in member.groups:
            tx.recheck(member.key)


def serve(tx: Tx, member: MemberRow) -> bool:
    """Offer a free member the best request in the queues of its labels, once its status is up to date."""
    lanes = [lane for lane in POOLS if scheduling.takes_from_pool(member.status, member.available, lane == "subpool")]
    queues = [(label, lane) for label in member.groups for lane in lanes if lane in tx.lane_sizes(label)]
    heads = [head for label, lane in queues if (head := tx.db.first(Offer, "pool_head", label, lane, member.key))]
    if not heads or member.key in tx.to_recheck or (member.seat and not bells.is_alive(tx.db.root, member.seat)):
        return False
    head = min(heads, key=lambda offer: (offer.rank, offer.message))
    moves.apply(tx, head, "launch")
    tx.change(member, available=False)  # until its own machine says otherwise
    route(tx, tx.message(head.id), [target_of(head)._replace(recipient=member.key)])
    return True


def messages_of(tx: Tx, offers: list[Offer]) -> list[Message]:
    return [tx.message(id) for id in dict.fromkeys(offer.id for offer in offers)]
