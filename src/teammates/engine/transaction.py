"""One transaction: the rows that it has read, and all that must follow from what it has changed."""

import json
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from teammates.guard.clock import Clock
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.messages import Message, Result, is_id
from teammates.protocol.names import HERE
from teammates.protocol.records import FILE_STREAM, MAIL_STREAM, Chunk, Mail, Progress
from teammates.protocol.rows import Machine, MemberRow, Offer, Settings
from teammates.protocol.states import Lane
from teammates.store import messages
from teammates.store.database import Database
from teammates.system import bells

if TYPE_CHECKING:
    from teammates.protocol.team_records import Record

ALL = -1  # as a query's limit
_WINDOW = 101  # of a queue: a page of a listing, and one more


class Tx:
    def __init__(self, db: Database, now: float) -> None:
        self.db = db
        self.now = now
        self.durable = False  # sync before returning
        self.posted = False  # the link has something to send
        self.presence_changed: dict[str, None] = {}  # members whose presence goes out at the end
        self.to_ring: set[str] = set()
        self.events: list[tuple[float, str, str | None, str | None, str | None]] = []
        self.afterwards: list[Callable[[], object]] = []
        self._open()

    def _open(self) -> None:
        (opening,) = self.db.run("opening")
        last_event_at, catch_up_until, due = opening[-3:]
        self.settings = self.db.load(Settings, opening)
        self.last_event_at: float = last_event_at or 0
        self.catching_up = catch_up_until is not None  # with some machine, whose mail must wait
        self.due: float = max(due, self.settings.timers_from) if self.timers_must_wait() else due  # the next timer
        if catch_up_until is not None:
            self.due = min(self.due, catch_up_until if self.is_soon(catch_up_until) else self.now)
        # What `settling` has yet to follow up:
        self.freed: deque[Offer] = deque()  # requests whose worker's share has ended
        self.local: deque[Mail | Progress] = deque()  # records from this machine to itself
        self.ended: deque[str] = deque()  # requests that others may be waiting for
        self.blocked: deque[str] = deque()  # requests that may no longer have to wait
        self.pooled: deque[str] = deque()  # labels whose pools have got a request
        self.unstaffed: deque[str] = deque()  # labels that may have lost a member
        self.to_recheck: dict[str, bool] = {}  # members whose status may have changed; true to announce it anyway
        # What has been read or worked out:
        self.results: dict[tuple[str, int], Result] = {}
        self._before: dict[MemberRow, dict[str, Any]] = {}
        self._lane_sizes: dict[str, dict[Lane, int]] = {}
        self._positions: dict[tuple[str, int], int] = {}
        self._messages: dict[str, Message] = {}
        self._uncounted: tuple[tuple[float, float], ...] | None = None

    def is_soon(self, end_of_hold: float) -> bool:
        """Whether a hold still stands. One that would last too long is from before the clock was set back."""
        return self.now < end_of_hold <= self.now + limits.CATCH_UP_SECONDS

    def has_live_link(self) -> bool:
        return bool(self.settings.link and bells.is_alive(self.db.root, self.settings.link))

    def unheard_machines(self) -> list[Machine]:
        """Those that still count as reachable, although our link has died or hangs, and so could not say otherwise."""
        is_silent = self.settings.networked and self.now - self.settings.link_ticked_at > limits.SILENCE_SECONDS
        return [it for it in self.machines() if it.reachable] if is_silent else []

    def timers_must_wait(self) -> bool:
        return bool(self.settings.networked) and self.is_soon(self.settings.timers_from)

    def clock(self) -> Clock:
        if self._uncounted is None:
            self._uncounted = tuple(self.db.run("uncounted"))
        return Clock(self.now, bool(self.settings.paused), self._uncounted)

    def log(self, event: str, member: str | None = None, id: str | None = None, detail: str | None = None) -> None:
        self.events.append((self.now, event, member, id, detail))

    # Save points

    def mark(self) -> tuple[int, int, int]:
        """Begin a part that can be undone. All before it must have been settled."""
        self.flush()
        self.db.save_point()
        return len(self.events), len(self.afterwards), len(self.presence_changed)

    def keep(self, mark: tuple[int, int, int]) -> None:
        self.flush()
        for event in self.events[mark[0] :]:
            (event[4] or "").encode()  # what cannot be stored must fail this part, not the commit
        self.db.end_point(undo=False)

    def undo(self, mark: tuple[int, int, int]) -> None:
        events, actions, presence_changed = mark
        self.db.end_point(undo=True)
        del self.events[events:], self.afterwards[actions:]
        self.presence_changed = dict.fromkeys(list(self.presence_changed)[:presence_changed])
        self._open()

    # Machines and their records

    def machines(self) -> list[Machine]:
        """The other machines of the team."""
        return self.db.select(Machine, "machines")

    def post(self, machine: str, record: "Record", filled_from: str | None = None) -> None:
        """`filled_from` is a message whose file or results are put into the record only as it leaves."""
        if machine == HERE:
            assert isinstance(record, Mail | Progress), record
            self.local.append(record)
            return
        from binascii import crc32

        stream_kind = FILE_STREAM if isinstance(record, Chunk) else MAIL_STREAM
        text = json.dumps([type(record).__name__, record], ensure_ascii=False)
        self.db.run("count_record", machine, stream_kind, crc32(text.encode()))
        self.db.run("add_record", machine, stream_kind, text, filled_from)
        self.posted = True

    def announce(self, record: "Record", to_absent: bool = True) -> None:
        """Post a record to every other machine."""
        if self.settings.machine:
            for machine in self.machines():
                if to_absent or machine.reachable:
                    self.post(machine.id, record)

    def announce_presence(self, member: MemberRow, to_absent: bool = True) -> None:
        from teammates.protocol.team_records import presence_of

        self.announce(presence_of(member), to_absent)

    # Members

    def find_member(self, key: str) -> MemberRow | None:
        return self.db.get(MemberRow, key)

    def member(self, key: str) -> MemberRow:
        member = self.db.get(MemberRow, key)
        assert member is not None, key  # members are marked gone, never deleted
        return member

    def name(self, key: str) -> str:
        member = self.db.get(MemberRow, key)
        return member.name if member else key

    def roster(self) -> list[MemberRow]:
        return self.db.select(MemberRow, "members_present")

    def change(self, member: MemberRow, **changes: Any) -> None:
        """Change a member. Only the net change is written, at the end: most runs end and start in one transaction."""
        before = self._before.setdefault(member, {})
        fields = member.__dict__
        for column in changes:
            if column not in before:
                before[column] = fields[column]
        fields.update(changes)

    def recheck(self, key: str, announce: bool = False) -> None:
        self.to_recheck[key] = announce or self.to_recheck.get(key, False)

    def flush(self) -> None:
        for member, before in self._before.items():
            now = member.__dict__
            self.db.write(member, {column: now[column] for column, value in before.items() if now[column] != value})
        self._before.clear()

    def before(self, member: MemberRow, column: str) -> Any:
        """A member's column as it is stored."""
        return self._before.get(member, {}).get(column, member.__dict__[column])

    # Messages

    def find_message(self, id: str | None) -> Message | None:
        if id is None:
            return None
        if id not in self._messages and is_id(id) and (found := messages.select(self.db, "message", id)):
            self._messages[id] = found[0]
        return self._messages.get(id)

    def message(self, id: str) -> Message:
        message = self._messages.get(id) or self.find_message(id)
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

    def lane_sizes(self, key: str) -> dict[Lane, int]:
        if key not in self._lane_sizes:
            self._lane_sizes[key] = dict(self.db.run("lane_sizes", key))
        return self._lane_sizes[key]

    def lanes(self, key: str, lanes: tuple[Lane, ...], limit: int = ALL, query: str = "lane") -> list[Offer]:
        """A member's offers in these lanes, at most `limit` from each."""
        sizes = self.lane_sizes(key)
        found: list[Offer] = []
        for lane in lanes:
            if lane in sizes:
                found += self.db.select(Offer, query, key, lane, limit)
        return found

    def position(self, key: str, rank: int, message: int) -> int:
        """A queued request's place in line. It is counted from the nearer end, along with those just behind it."""
        if (key, message) not in self._positions:
            if sum(self.lane_sizes(key).values()) == 1:  # the usual case: it is all the mail that its recipient has
                return 1
            run = self.db.column("queued_from", key, rank, message, _WINDOW)
            if len(run) < _WINDOW:
                ahead = self.db.value("queued_up_to_rank", key, rank) - len(run)
            else:
                ahead = self.db.value("queued_up_to_rank", key, rank - 1)
                ahead += self.db.value("queued_before", key, rank, message)
            self._positions |= {(key, number): place for place, number in enumerate(run, ahead + 1)}
        return self._positions[key, message]

    def count(self, offer: Offer, left: Lane | None, entered: Lane) -> None:
        """Keep what this transaction has worked out in step with an offer's move."""
        if offer.due is not None and offer.due < self.due:
            self.due = offer.due
        if left == entered:
            return
        if offer.request and offer.machine == HERE:
            self._positions.clear()
            self.recheck(offer.recipient)
        if (sizes := self._lane_sizes.get(offer.recipient)) is not None:
            if entered != "done":
                sizes[entered] = sizes.get(entered, 0) + 1
            if left in sizes and (count := sizes.pop(left) - 1):
                sizes[left] = count
