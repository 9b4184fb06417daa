"""One transaction: the rows that it has read, and all that must follow from what it has changed."""

import json
from collections import deque
from collections.abc import Callable
from typing import Any

from teammates.guard import recovery
from teammates.protocol.errors import Refused
from teammates.protocol.messages import Message, is_id
from teammates.protocol.names import HERE
from teammates.protocol.records import Chunk, Record
from teammates.protocol.rows import Machine, Mate, Offer, Settings
from teammates.protocol.states import Lane, may_move
from teammates.store import messages
from teammates.store.database import Database

ALL = -1  # as a query's limit
_WINDOW = 101  # of a queue: a page of a listing, and one more


class Tx:
    def __init__(self, db: Database, now: float) -> None:
        self.db = db
        self.now = now
        (opening,) = db.run("opening")
        self.settings = db.load(Settings, opening)
        self.due: float = opening[-1]  # no timer fires before this
        self.durable = False  # sync before returning
        self.posted = False  # the link has something to send
        self.local: deque[Record] = deque()  # records from this machine to itself
        self.ended: list[str] = []  # requests that others may be waiting for
        self.touched: dict[str, bool] = {}  # members whose status may have changed; true to announce it anyway
        self.restated: dict[Mate, None] = {}  # members whose card goes out at the end
        self.rung: set[str] = set()
        self.events: list[tuple[float, str, str | None, str | None, str | None]] = []
        self.afterwards: list[Callable[[], object]] = []
        self._before: dict[Mate, dict[str, Any]] = {}
        self._shelves: dict[str, dict[Lane, int]] = {}
        self._positions: dict[tuple[str, int], int] = {}
        self._messages: dict[str, Message] = {}

    def log(self, event: str, member: str | None = None, id: str | None = None, detail: str | None = None) -> None:
        self.events.append((self.now, event, member, id, detail))

    def post(self, machine: str, record: Record) -> None:
        if machine == HERE:
            self.local.append(record)
            return
        lane = int(isinstance(record, Chunk))
        self.db.run("count_record", machine, lane)
        self.db.run("add_record", machine, lane, json.dumps([type(record).__name__, record], ensure_ascii=False))
        self.posted = True

    def announce(self, record: Record, to_absent: bool = True) -> None:
        """Post a record to every other machine."""
        if self.settings.machine:
            for machine in self.db.select(Machine, "machines"):
                if to_absent or machine.reachable:
                    self.post(machine.id, record)

    # Members

    def find_mate(self, key: str) -> Mate | None:
        return self.db.get(Mate, key)

    def mate(self, key: str) -> Mate:
        mate = self.db.get(Mate, key)
        assert mate is not None, key  # members are marked gone, never deleted
        return mate

    def name(self, key: str) -> str:
        mate = self.db.get(Mate, key)
        return mate.name if mate else key

    def roster(self) -> list[Mate]:
        return [mate for mate in self.db.select(Mate, "members") if not mate.gone]

    def change(self, mate: Mate, **changes: Any) -> None:
        """Change a member. Only the net change is written, at the end: most runs end and start in one transaction."""
        before = self._before.setdefault(mate, {})
        for column, value in changes.items():
            before.setdefault(column, mate.__dict__[column])
            mate.__dict__[column] = value

    def touch(self, key: str, announce: bool = False) -> None:
        self.touched[key] = announce or self.touched.get(key, False)

    def flush(self) -> None:
        for mate, before in self._before.items():
            now = mate.__dict__
            self.db.write(mate, {column: now[column] for column, value in before.items() if now[column] != value})
        self._before.clear()

    def before(self, mate: Mate, column: str) -> Any:
        """A member's column as it is stored."""
        return self._before.get(mate, {}).get(column, mate.__dict__[column])

    # Messages

    def find_message(self, id: str | None) -> Message | None:
        if id is None or not is_id(id):
            return None
        if id not in self._messages and (found := messages.select(self.db, "message", id)):
            self._messages[id] = found[0]
        return self._messages.get(id)

    def message(self, id: str) -> Message:
        message = self.find_message(id)
        if message is None:
            raise Refused("unknown_id", f"There is no message {id[:100]!r} in {self.db.root}.", argument="id")
        return message

    def cache(self, message: Message) -> Message:
        self._messages[message.id] = message
        return message

    # Offers

    def offers(self, message: Message) -> list[Offer]:
        """The current offer to each recipient."""
        return [offer for offer in self.db.select(Offer, "offers", message.number) if not offer.replaced]

    def offer_to(self, message: Message, key: str) -> Offer | None:
        return self.db.first(Offer, "offer_to", message.number, key)

    def shelf(self, key: str) -> dict[Lane, int]:
        if key not in self._shelves:
            self._shelves[key] = dict(self.db.run("shelf", key))
        return self._shelves[key]

    def lanes(self, key: str, lanes: tuple[Lane, ...], limit: int = ALL, query: str = "lane") -> list[Offer]:
        """A member's offers in these lanes, at most `limit` from each."""
        shelf = self.shelf(key)
        return [it for lane in lanes if lane in shelf for it in self.db.select(Offer, query, key, lane, limit)]

    def position(self, key: str, rank: int, message: int) -> int:
        """A queued request's place in line. It is counted from the nearer end, along with those just behind it."""
        if (key, message) not in self._positions:
            run = self.db.column("queued_from", key, rank, message, _WINDOW)
            if len(run) < _WINDOW:
                ahead = self.db.value("queued_up_to_rank", key, rank) - len(run)
            else:
                ahead = self.db.value("queued_up_to_rank", key, rank - 1)
                ahead += self.db.value("queued_before", key, rank, message)
            self._positions |= {(key, number): place for place, number in enumerate(run, ahead + 1)}
        return self._positions[key, message]

    def place(self, offer: Offer) -> Offer:
        offer.due = recovery.first_due(offer)
        self.db.insert(offer)
        self._count(offer, None, offer.lane)
        return offer

    def unplace(self, offer: Offer) -> None:
        self.db.delete(offer)
        self._count(offer, offer.lane, "done")

    def move(self, offer: Offer, **changes: Any) -> None:
        """Change an offer, and restart its timer."""
        lane = offer.lane
        assert "progress" not in changes or may_move(offer.progress, changes["progress"]), (offer, changes)
        if changes.get("lane") == "done":
            changes.update(rank=0, awaited_by=None)
        changes["since"] = self.now
        fields = offer.__dict__
        changes = {column: value for column, value in changes.items() if fields[column] != value}
        fields.update(changes)
        if (due := recovery.first_due(offer)) != offer.due:
            changes["due"] = due
        self.db.write(offer, changes)
        self._count(offer, lane, offer.lane)

    def _count(self, offer: Offer, left: Lane | None, entered: Lane) -> None:
        if offer.due is not None and offer.due < self.due:
            self.due = offer.due
        if left == entered:
            return
        if offer.request and offer.machine == HERE:
            self._positions.clear()
            self.touch(offer.recipient)
        if (shelf := self._shelves.get(offer.recipient)) is not None:
            if entered != "done":
                shelf[entered] = shelf.get(entered, 0) + 1
            if left in shelf and (count := shelf.pop(left) - 1):
                shelf[left] = count
