"""A transaction holds the rows that it has read, and all that must follow from what it has changed."""

import os
from collections import deque
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from teammates.guard.clock import Clock
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.messages import Message, Result, is_id
from teammates.protocol.names import GUARD, HERE
from teammates.protocol.records import FILE_STREAM, MAIL_STREAM, Chunk, Mail, Progress
from teammates.protocol.rows import Machine, MemberRow, Offer, Settings
from teammates.protocol.states import Lane
from teammates.store import messages
from teammates.store.database import Database
from teammates.system import bells, processes

if TYPE_CHECKING:
    from teammates.protocol.team_records import Record

ALL = -1  # as a query's limit
_POSITIONS_AT_ONCE = 101  # a page of a listing, and one more


class Tx:
    """The engine's functions read and write through this, and `Engine` acts on its fields when it commits."""

    inner_failure: BaseException | None = None  # of a transaction inside this one
    durable = False  # the commit must be on the disk before the caller goes on
    posted = False  # the link has something to send
    proposed = False  # the landing queue has something new to look at
    glimpsed = False  # something has changed that concerns only those who draw the members
    has_news_for_human = False  # they have mail, or the roster has changed, so the notifier must look

    def __init__(self, db: Database, now: float, is_read_by_model: bool = False) -> None:
        self.db = db
        self.now = now
        self.is_read_by_model = is_read_by_model
        self.orders: list[str] = []  # the ids of orders for each of which a process is to be started
        self.presence_changed: dict[str, None] = {}  # members whose presence goes out at the end
        self.glimpses_to_broadcast: dict[str, None] = {}  # the same, but it is no news to anyone here
        self.presences_heard: list[str] = []  # members of other machines whose presence has come
        self.to_ring: set[str] = set()  # the keys of members whose bells are rung at the end
        self.log_entries: list[tuple[float, str, str | None, str | None, str | None]] = []  # new entries of the log
        self.afterwards: list[Callable[[], object]] = []  # called after the commit, with no lock held
        self.reset()

    def reset(self) -> None:
        """Start with nothing cached or left to settle, and read the settings and the time of the next timer."""
        opening = self.db.opening()
        last_event_at, catch_up_until, due = opening[-3:]
        self.settings = self.db.load(Settings, opening[:-3])
        self.last_event_at: float = last_event_at or 0
        self.catching_up = catch_up_until is not None  # with some machine, whose mail must wait
        self.due: float = due  # when upkeep is next needed
        if self.timers_must_wait():
            self.due = max(due, self.settings.timers_from)
        if catch_up_until is not None:
            self.due = min(self.due, catch_up_until if self.is_catching_up_until(catch_up_until) else self.now)
        # What `settling` has yet to follow up:
        self.freed: deque[Offer] = deque()  # requests whose worker's side has ended
        self.local: deque[Mail | Progress] = deque()  # records from this machine to itself
        self.ended: deque[str] = deque()  # requests that others may be waiting for
        self.to_reconsider: deque[str] = deque()  # requests that may no longer have to wait
        self.pooled: deque[str] = deque()  # labels whose pools have a new request
        self.unstaffed: deque[str] = deque()  # labels that may have lost a member
        self.to_recheck: dict[str, bool] = {}  # members whose status may have changed; true to broadcast it anyway
        # What has been read or worked out:
        self.results: dict[tuple[str, int], Result] = {}  # so that requests that wait for one answer share it
        self._stored: dict[MemberRow, dict[str, Any]] = {}  # what the store has in the columns that `change` has set
        self._lane_sizes: dict[str, dict[Lane, int]] = {}
        self._positions: dict[tuple[str, int], int] = {}
        self._messages: dict[str, Message] = {}
        self._uncounted: tuple[tuple[float, float], ...] | None = None

    def clock(self) -> Clock:
        if self._uncounted is None:
            self._uncounted = tuple(self.db.run("uncounted"))
        return Clock(self.now, self.settings.is_stopped, self._uncounted)

    def log(self, event: str, member: str | None = None, id: str | None = None, detail: str | None = None) -> None:
        self.log_entries.append((self.now, event, member, id, detail))

    def notifies(self) -> bool:
        """Whether this process has `TEAM_NOTIFY`, or another may have."""
        return bool(self.settings.notifies or processes.notify_command())

    def hasten_timer(self, offer: Offer, due: float) -> None:
        """Have an offer's timer looked at by this time, at the latest."""
        self.db.update(offer, due=min(due, offer.due or due))
        self.due = min(self.due, due)

    # Machines and their records

    @cached_property
    def name_of_this_machine(self) -> str:
        return os.uname().nodename

    def machines(self) -> list[Machine]:
        """The other machines of the team."""
        return self.db.select(Machine, "machines")

    def is_catching_up_until(self, end_of_catch_up: float) -> bool:
        """Whether a catch-up is still under way. An end that is too far off dates from before a clock was set back."""
        return self.now < end_of_catch_up <= self.now + limits.CATCH_UP_SECONDS

    def has_live_link(self) -> bool:
        return bool(self.settings.link and bells.is_alive(self.db.root, self.settings.link))

    def unheard_machines(self) -> list[Machine]:
        """The machines that count as reachable only because our link has died or hangs, and cannot say otherwise."""
        is_silent = self.settings.networked and self.now - self.settings.link_ticked_at > limits.SILENCE_SECONDS
        return [machine for machine in self.machines() if machine.reachable] if is_silent else []

    def timers_must_wait(self) -> bool:
        """No timer fires while the link catches up, since what it waits for may be about to arrive."""
        return bool(self.settings.networked) and self.is_catching_up_until(self.settings.timers_from)

    def post(self, machine: str, record: "Record", filled_from: str | None = None) -> None:
        """Send a record to a machine. The files or results of the message `filled_from` are added only as it leaves."""
        if machine == HERE:
            assert isinstance(record, Mail | Progress), record
            self.local.append(record)
            return
        import json
        from binascii import crc32

        stream_kind = FILE_STREAM if isinstance(record, Chunk) else MAIL_STREAM
        text = json.dumps([type(record).__name__, record], ensure_ascii=False)
        self.db.run("count_record", machine, stream_kind, crc32(text.encode()))
        self.db.run("add_record", machine, stream_kind, text, filled_from)
        self.posted = True

    def broadcast(self, record: "Record", to_absent: bool = True) -> None:
        """Post a record to every other machine."""
        if self.settings.machine:
            for machine in self.machines():
                if to_absent or machine.reachable:
                    self.post(machine.id, record)

    def broadcast_presence(self, member: MemberRow, to_absent: bool = True) -> None:
        from teammates.protocol.team_records import presence_of

        self.broadcast(presence_of(member), to_absent)

    # Members

    def find_member(self, key: str) -> MemberRow | None:
        return self.db.get(MemberRow, key)

    def member(self, key: str) -> MemberRow:
        member = self.db.get(MemberRow, key)
        assert member is not None, key  # members are marked gone, never deleted
        return member

    def asker(self, key: str) -> MemberRow:
        """The sender of a request. The guard also asks, and counts as one who has left, since it reads no mail."""
        return MemberRow(key=GUARD, name=GUARD, handle=GUARD, gone=True) if key == GUARD else self.member(key)

    def name(self, key: str) -> str:
        member = self.db.get(MemberRow, key)
        return member.name if member else key

    def roster(self) -> list[MemberRow]:
        return self.db.select(MemberRow, "members_present")

    def change(self, member: MemberRow, **changes: Any) -> None:
        """Change a member. `flush` writes only the net change, which is often none, as when a run follows a run."""
        stored = self._stored.setdefault(member, {})
        for column, value in changes.items():
            if column not in stored:
                stored[column] = getattr(member, column)
            setattr(member, column, value)

    def recheck(self, key: str, broadcast: bool = False) -> None:
        """Have `settling` work out a member's status again. With `broadcast`, it goes out even if it is the same."""
        self.to_recheck[key] = broadcast or self.to_recheck.get(key, False)

    def flush(self) -> None:
        """Write the changes to members."""
        for member, stored in self._stored.items():
            self.db.write(member, [column for column, old in stored.items() if getattr(member, column) != old])
        self._stored.clear()

    def stored_value(self, member: MemberRow, column: str) -> Any:
        """A member's column as the store has it, without the changes that have yet to be flushed."""
        return self._stored.get(member, {}).get(column, getattr(member, column))

    # Messages

    def find_message(self, id: str | None) -> Message | None:
        if id is None:
            return None
        if id not in self._messages and is_id(id):
            for message in messages.select(self.db, "message", id):
                self._messages[id] = message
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
        """A message's latest offer to one member."""
        return self.db.first(Offer, "offer_to", message.number, key)

    def lane_sizes(self, key: str) -> dict[Lane, int]:
        """How many offers a member or a pool has in each lane that is not empty."""
        if key not in self._lane_sizes:
            self._lane_sizes[key] = dict(self.db.run("lane_sizes", key))
        return self._lane_sizes[key]

    def read_all_lane_sizes(self, members: list[MemberRow]) -> None:
        """For a whole roster, one query is quicker than one for each."""
        found: dict[str, dict[Lane, int]] = {member.key: {} for member in members}
        for key, lane, size in self.db.run("all_lane_sizes"):
            found.setdefault(key, {})[lane] = size
        self._lane_sizes = found | self._lane_sizes

    def lanes(self, key: str, lanes: tuple[Lane, ...], limit: int = ALL, query: str = "lane") -> list[Offer]:
        """A member's offers in these lanes, at most `limit` from each."""
        sizes = self.lane_sizes(key)
        found: list[Offer] = []
        for lane in lanes:
            if lane in sizes:
                found += self.db.select(Offer, query, key, lane, limit)
        return found

    def position(self, key: str, rank: int, message: int) -> int:
        """A queued request's place in line, from 1."""
        if (key, message) not in self._positions:
            if sum(self.lane_sizes(key).values()) == 1:  # the usual case: it is all the mail that its recipient has
                return 1
            self._find_positions(key, rank, message)
        return self._positions[key, message]

    def _find_positions(self, key: str, rank: int, message: int) -> None:
        """Work out a request's place, and those of the requests just behind it, which a listing will want next."""
        from_here = self.db.column("queued_from", key, rank, message, _POSITIONS_AT_ONCE)
        if len(from_here) < _POSITIONS_AT_ONCE:  # these are the last of their rank, so count from the back
            ahead = self.db.value("queued_up_to_rank", key, rank) - len(from_here)
        else:
            ahead = self.db.value("queued_up_to_rank", key, rank - 1)
            ahead += self.db.value("queued_before", key, rank, message)
        self._positions |= {(key, number): place for place, number in enumerate(from_here, ahead + 1)}

    def track_move(self, offer: Offer, left: Lane | None, entered: Lane) -> None:
        """Keep the next timer, the positions and the lanes' sizes in step with an offer's move."""
        if offer.due is not None and offer.due < self.due:
            self.due = offer.due
        if left == entered:
            return
        if offer.request and offer.machine == HERE:
            self._positions.clear()
            self.recheck(offer.recipient)
        sizes = self._lane_sizes.get(offer.recipient)
        if sizes is None:
            return
        if entered != "done":
            sizes[entered] = sizes.get(entered, 0) + 1
        if left in sizes:
            remaining = sizes.pop(left) - 1
            if remaining:
                sizes[left] = remaining
