"""The sender's side stores a message, and offers it to its recipients or to a pool."""

from typing import Any

from teammates.engine import moves
from teammates.engine.mail import awaiting
from teammates.engine.transaction import Tx
from teammates.guard.lifecycle import Event
from teammates.protocol import limits
from teammates.protocol.kinds import PRIORITIES, REQUESTS, WORK
from teammates.protocol.messages import Message
from teammates.protocol.names import HERE
from teammates.protocol.records import FILE_STREAM, Asked, Chunk, Mail, Target
from teammates.protocol.rows import Machine, MemberRow, Offer
from teammates.protocol.states import Lane, State
from teammates.store import messages

_INDEX_EVERY = 256  # messages; adding them to the search index in batches costs a tenth as much as one by one
_INDEX_AT_ONCE = 16_384  # characters; a longer body is indexed at once, so that no batch gets slow

# What the log says of a new offer, by its lane or its event.
_WHY = {
    "step": "suppressed: rides along, and wakes nobody",
    "run": "suppressed: rides along, and wakes nobody",
    "early": "suppressed: waits for its request",
    "card": "suppressed: for the human only",
    "hold": "its sender is not a peer",
    "brake": "the loop brake",
    "defer": "waits for other requests",
}


# Storing a message


def next_numbers(tx: Tx, author: str, thread: str) -> tuple[int, int]:
    """The `number` and the `seq` of a message that starts here, and is about to be kept."""
    number, seq = tx.db.run("next_numbers", author, thread)[0]
    tx.db.run("set_seq", author, thread, seq)
    return number, seq


def keep_arrived(tx: Tx, message: Message) -> Message:
    """Store a message from another machine."""
    return keep(tx, message._replace(number=tx.db.value("last_message") + 1))


def keep(tx: Tx, message: Message, key: str | None = None) -> Message:
    """Store a message that has its numbers."""
    messages.add(tx.db, message, key, tx.now)
    if message.kind == "decision" and message.supersedes:
        tx.db.run("retire", message.supersedes)
    if message.kind == "notice":
        tx.log("notice", message.author, message.id)
    else:
        tx.log("reply" if message.re else "send", message.author, message.id)
    tx.durable = True
    if message.number - tx.settings.indexed >= _INDEX_EVERY or len(message.body) > _INDEX_AT_ONCE:
        index(tx)
    return tx.cache(message)


def index(tx: Tx) -> None:
    """Add the newest messages to the search index."""
    tx.db.update(tx.settings, indexed=messages.index(tx.db, tx.settings.indexed))


# Offering it


def route(tx: Tx, message: Message, targets: list[Target]) -> None:
    """Post a message to the machine of each recipient, once; or put it in a label's pool."""
    by_machine: dict[str, list[Target]] = {}
    for target in targets:
        if target.recipient == target.pool:
            place(tx, message, target, "pool", "subpool" if message.parent else "pool")
            tx.pooled.append(target.recipient)
            continue
        machine = _machine_of(tx, tx.member(target.recipient))
        by_machine.setdefault(machine, []).append(target)
        if machine != HERE:
            place(tx, message, target, "post", "away" if message.kind in REQUESTS else "posted", machine=machine)
    for machine, its_targets in by_machine.items():
        post(tx, machine, message, tuple(its_targets))
        if machine != HERE and tx.settings.has_code:
            from teammates.engine.code import changes

            changes.pass_on(tx, message.id, machine)


def post(tx: Tx, machine: str, message: Message, targets: tuple[Target, ...] = ()) -> None:
    """Post a message to one machine. Its files and results join the record only as it leaves, to be stored once."""
    if machine == HERE or not (message.attachments or message.results):
        tx.post(machine, Mail(message, targets))
        return
    for number, file in enumerate(message.attachments):
        for start in range(0, file.size or 1, limits.CHUNK_BYTES):
            tx.post(machine, Chunk(message.id, number, file.name, start, size=file.size), filled_from=message.id)
    last_chunk = tx.db.value("written", machine, FILE_STREAM) if message.attachments else 0
    without_paths = tuple(file._replace(path="") for file in message.attachments)
    bare = message._replace(attachments=without_paths, results=())
    tx.post(machine, Mail(bare, targets, last_chunk or 0), filled_from=message.id if message.results else None)


def copy_to_asker(tx: Tx, request: Message) -> None:
    """If a request's asker has moved to a third machine, let that machine know of it."""
    asker = tx.find_member(request.author)
    if asker and asker.machine not in (HERE, request.origin):
        tx.post(asker.machine, Asked(request._replace(attachments=(), results=())))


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
        time_limit=message.limit,
        worked=target.worked,
        awaited_by=awaiter(message) if request and message.origin == HERE else None,
    )
    if message.limit:
        tx.db.update(tx.settings, has_limits=True)
    moves.apply(tx, offer, event, lane, state, _WHY.get(lane or event), **columns)
    return offer


def target_of(offer: Offer) -> Target:
    return Target(offer.recipient, offer.offer, offer.attempt, bool(offer.named), offer.pool, offer.worked)


def next_target(offer: Offer, attempt: int) -> Target:
    """The target of the offer that replaces this one: the same member, or the pool that it came from."""
    return Target(offer.pool or offer.recipient, offer.offer + 1, attempt, bool(offer.named), offer.pool, offer.worked)


def awaiter(request: Message) -> str | None:
    """The `awaited_by` of a part: its parent, or the request that it clarifies, in the hands of its sender."""
    above = request.re or request.parent
    return above and awaiting.name_of(above, request.author)


def messages_of(tx: Tx, offers: list[Offer]) -> list[Message]:
    return [tx.message(id) for id in dict.fromkeys(offer.id for offer in offers)]


def _machine_of(tx: Tx, member: MemberRow) -> str:
    """Mail for a member whose machine has been removed stays here, where it is refused at once."""
    was_removed = member.gone and not tx.db.get(Machine, member.machine)
    return HERE if was_removed else member.machine
