"""The asker's side of sending: keep a message, and offer it to its recipients or to a label's queue."""

from teammates.engine import members
from teammates.engine.tx import Tx
from teammates.guard import scheduling
from teammates.protocol import limits
from teammates.protocol.kinds import PRIORITIES, REQUESTS, WORK, Kind
from teammates.protocol.messages import Message, new_id
from teammates.protocol.names import GUARD, HERE, pair_thread
from teammates.protocol.records import Chunk, Mail, Target
from teammates.protocol.rows import Mate, Offer
from teammates.protocol.states import POOLS, Lane, State
from teammates.store import bells, messages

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
    tx.log("notice" if message.kind == "notice" else "reply" if message.re else "send", message.author, message.id)
    tx.durable = True
    if number - tx.settings.indexed >= _INDEX_EVERY or len(message.body) > _INDEX_AT_ONCE:
        index(tx)
    return tx.cache(message)


def index(tx: Tx) -> None:
    tx.db.update(tx.settings, indexed=messages.index(tx.db, tx.settings.indexed))


def awaiter(request: Message) -> str | None:
    """What cannot go on until this request is closed: its parent, in the hands of its sender."""
    above = request.re or request.parent
    return above and f"{above} {request.author}"


def place(tx: Tx, message: Message, target: Target, lane: Lane, progress: State, machine: str = HERE) -> Offer:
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
        lane=lane,
        rank=PRIORITIES.index(message.priority) if message.kind in WORK else 0,
        progress=progress,
        attempt=target.attempt,
        awaited_by=awaiter(message) if request and message.origin == HERE else None,
        since=tx.now,
    )
    tx.log(progress, target.recipient, message.id, _WHY.get(lane))
    return tx.place(offer)


_WHY: dict[Lane, str] = {
    "step": "suppressed: rides along, and wakes nobody",
    "run": "suppressed: rides along, and wakes nobody",
    "early": "suppressed: waits for its request",
    "card": "suppressed: for the human only",
    "held": "its sender is not a peer",
    "braked": "the loop brake",
    "after": "waits for other requests",
}


def target_of(offer: Offer, again: bool = False) -> Target:
    return Target(offer.recipient, offer.offer + again, offer.attempt, bool(offer.named), offer.pool)


def route(tx: Tx, message: Message, targets: list[Target]) -> None:
    """Post a message to the machine of each recipient, once."""
    machines: dict[str, list[Target]] = {}
    for target in targets:
        if target.recipient == target.pool:
            _enqueue(tx, message, target)
            continue
        machine = tx.mate(target.recipient).machine
        machines.setdefault(machine, []).append(target)
        if machine != HERE:
            place(tx, message, target, "away" if message.kind in REQUESTS else "posted", "sent", machine)
    for machine, there in machines.items():
        post(tx, machine, message, tuple(there))


def post(tx: Tx, machine: str, message: Message, targets: tuple[Target, ...] = ()) -> None:
    if machine != HERE and message.attachments:
        for number, (name, _, size) in enumerate(message.attachments):
            for start in range(0, size or 1, limits.CHUNK_BYTES):
                tx.post(machine, Chunk(message.id, number, name, start))
        message = message._replace(attachments=tuple(it._replace(path="") for it in message.attachments))
    tx.post(machine, Mail(message, targets))


def _enqueue(tx: Tx, message: Message, target: Target) -> None:
    place(tx, message, target, "subpool" if message.parent else "pool", "queued")
    free = [mate for mate in tx.db.select(Mate, "members_clear") if target.pool in mate.groups]
    for mate in sorted(free, key=lambda mate: mate.status != "idle"):
        if serve(tx, mate):
            break


def serve(tx: Tx, mate: Mate) -> bool:
    """Offer a free member the best request in the queues of its labels."""
    lanes = [lane for lane in POOLS if scheduling.takes_from_pool(mate.status, mate.clear, lane == "subpool")]
    queues = [(label, lane) for label in mate.groups for lane in lanes if lane in tx.shelf(label)]
    heads = [head for label, lane in queues if (head := tx.db.first(Offer, "pool_head", label, lane, mate.key))]
    if not heads or not members.is_online(tx, mate) or (mate.seat and not bells.is_alive(tx.db.root, mate.seat)):
        return False
    head = min(heads, key=lambda offer: (offer.rank, offer.message))
    tx.unplace(head)
    tx.change(mate, clear=False)  # until its own machine says otherwise
    route(tx, tx.message(head.id), [target_of(head)._replace(recipient=mate.key)])
    return True


def notice(tx: Tx, to: Mate, text: str, about: Message | None, kind: Kind = "notice", by: str = GUARD) -> Message:
    """Keep a message from the guard. `about` makes it a reply to that request."""
    message = Message(new_id(tx.now), by, (to.name,), kind, text, pair_thread(GUARD, to.name), tx.now, GUARD)
    if about is not None:
        message = message._replace(thread=about.thread, task=about.task, re=about.id, hops=about.hops)
    return keep(tx, message)


def notify(tx: Tx, to: Mate, text: str, about: Message | None = None, kind: Kind = "notice") -> None:
    if not to.gone:
        route(tx, notice(tx, to, text, about, kind), [Target(to.key)])
