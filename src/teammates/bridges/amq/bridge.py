"""The bridge's work: it hears of changes on both sides, and for each makes the other side agree.

A job looks at how things stand, not at what it was told, so doing one twice is harmless. That is all the recovery
there is: after a crash the bridge replays the team's log from where it last noted, and looks at every mailbox.
"""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from teammates.api.guests import Guests
from teammates.api.team import Team
from teammates.bridges.amq import letters, mailboxes, translation
from teammates.bridges.amq.directory import Directory
from teammates.bridges.amq.mailboxes import Mailbox
from teammates.protocol.errors import Refused
from teammates.protocol.names import GUARD, key_of
from teammates.protocol.views import LogEntry

_TAKEN = ("delivered", "seen", "answered", "resolved")
_CALLED_OFF = ("canceled", "superseded", "timed_out")
_WRITING_SECONDS = 10  # an empty file this young may be one that is being written in place

Job = tuple[Callable[..., object], tuple[str, ...]]


class Bridge:
    def __init__(self, team: Team, root: Path, cursor: int) -> None:
        self.team, self.root = team, root
        self._cursor = cursor  # the last event that has been turned into jobs...
        self.done = cursor  # ...and the last whose jobs are done
        self.guests = Guests(team, "amq")
        self.directory = Directory(root, team.root, self.guests)
        self.jobs: dict[Job, bool] = {}  # in order; true once a job has failed

    def plan(self, job: Callable[..., object], *arguments: str) -> None:
        self.jobs.setdefault((job, arguments), False)

    def work(self) -> None:
        """Do all that there is to do. A job that cannot use its files stays for the next time."""
        self._do(list(self.jobs))  # first, so that the guests are known
        for event in self.team.events(after=self._cursor):
            self._on_event(event)
            self._cursor = event.number
        while fresh := [job for job, failed in self.jobs.items() if not failed]:
            self._do(fresh)
        if not self.jobs:
            self.done = self._cursor

    def _do(self, jobs: list[Job]) -> None:
        for job in jobs:
            try:
                job[0](*job[1])
                del self.jobs[job]
            except OSError as error:
                if not self.jobs[job]:
                    self.guests.log("error", f"The AMQ bridge will try again: {error}")
                self.jobs[job] = True

    # What calls for a job

    def sweep(self) -> None:
        self.plan(self.directory.announce)
        for handle in mailboxes.handles_in(self.root):
            self.plan(self._visit, handle)

    def _on_event(self, event: LogEntry) -> None:
        if event.event in ("join", "resume", "caught_up"):
            self.sweep()
        elif event.id and event.member in self.directory.guests:
            self.plan(self._carry, event.member, event.id)
        elif event.id and event.member and event.sender in self.directory.guests and event.event in _TAKEN:
            self.plan(self._acknowledge, event.sender, event.id, event.member)

    def on_file(self, path: Path) -> None:
        handle, *inside = path.relative_to(self.root / "agents").parts
        guest = self.directory.guest_at(handle)
        if handle in self.directory.members:
            if inside[:2] == ["inbox", "new"]:
                self.plan(self._visit, handle)
        elif guest and (id := translation.id_in(path.name)):
            if inside[0] == "receipts":
                self.plan(self._carry, guest, id)
        elif guest and inside == ["presence.json"]:
            self.plan(self._admit, handle)
        elif inside[:1] == ["dlq"] or (not guest and re.match(letters.HANDLE, handle)):
            self.plan(self._visit, handle)

    def _visit(self, handle: str) -> None:
        """Look at one whole mailbox."""
        box = Mailbox(self.root, handle)
        if handle in self.directory.members:
            box.make()
            for file in box.arrivals():
                self.plan(self._collect, handle, str(file))
        elif guest := self._admit(handle):
            dead = filter(None, map(translation.id_in, self.directory.guests[guest].dead_letters()))
            for id in (*self.guests.untaken(guest), *dead):
                self.plan(self._carry, guest, id)

    def _admit(self, handle: str, seen_at: float = 0) -> str | None:
        try:
            return self.directory.admit(handle, seen_at)
        except Refused as refusal:  # the team is full
            self.guests.log("dropped", f"The AMQ handle {handle} cannot join: {refusal}")
            return None

    # From the team to AMQ

    def _carry(self, guest: str, id: str) -> None:
        """Make a guest's mailbox and the team agree about one message."""
        box, parcel = self.directory.guests.get(guest), self.guests.parcel(guest, id)
        if not (box and parcel and parcel.offer):
            return
        name, message, state = translation.amq_id(parcel), parcel.message, parcel.offer.state
        for earlier in range(1, parcel.offer.offer):
            box.withdraw(translation.name_of(message, earlier))
        if state in _CALLED_OFF:
            box.withdraw(name)
            if box.holds(name, "cur"):
                self.guests.call_off(guest, id)
            return
        there = box.holds(name, "new", "cur")  # looked for in the order in which it moves, so that it is never missed
        if (why := box.dead_letters().get(name)) is not None:
            self.guests.lost(guest, id, f"AMQ moved it to its dead-letter folder ({why})")
        elif box.has_drained(name):
            self.guests.taken(guest, id)
        elif parcel.due and not there:
            above = [it for ref in dict.fromkeys((message.task, message.re)) if (it := self.guests.parcel(guest, ref))]
            above, speaker = above if message.re else [], message.sender
            if message.author == GUARD and above:  # AMQ has no guard, and a reply should reach the other party
                request = above[-1].message
                speaker = request.to[0] if request.sender == guest else request.sender
            sender = self.directory.guests.get(speaker) or self.directory.mailbox_of(speaker)
            letter = translation.letter_of(parcel, above, sender.handle, box.handle)
            sender.keep_sent(letter)
            box.deliver(letter)

    # From AMQ to the team

    def _collect(self, handle: str, path: str) -> None:
        """Send on one file from a member's mailbox, and only then put it away."""
        box, file, header = Mailbox(self.root, handle), Path(path), None
        with suppress(FileNotFoundError):  # someone has drained it by hand
            data = file.read_bytes()
            if not data and time.time() - file.stat().st_mtime < _WRITING_SECONDS:
                return
            try:
                header = (letter := letters.parse(data)).header
                self._post(letter, handle)
                box.shelve(file)
            except Refused as refusal:
                box.bury(file, data, header, refusal)
                self.guests.log("dropped", f"{file} is a dead letter. {refusal}")

    def _post(self, letter: letters.Letter, handle: str) -> None:
        header, members = letter.header, self.directory.members
        if header.sender in members:
            if translation.id_in(header.id):
                return  # our own, from when this mailbox was a guest's: its new owner has it from the store
            raise Refused("forged", f"{header.sender} is a member of the team, and sends with `team`, not `amq`.")
        if header.reply_to:
            raise Refused(
                "foreign", "It is from another AMQ root, which no reply could reach. Send it within this one."
            )
        guest = self._admit(header.sender, header.created.timestamp())
        if guest is None:
            raise Refused("no_member", f"{header.sender} was removed from the team, or the team is full.")
        present = {key_of(member.name) for member in self.guests.hosts()} if len(header.to) > 1 else set()
        others = [members[it] for it in header.to if it != handle and key_of(members.get(it, "")) in present]
        translation.post(self.guests, guest, letter, [members[handle], *others], self.team.now())

    def _acknowledge(self, guest: str, id: str, member: str) -> None:
        """Write AMQ's `drained` receipt, now that a guest's message has been handed to a member."""
        box, parcel = self.directory.guests.get(guest), self.guests.parcel(guest, id)
        if box and parcel and parcel.key:
            reader = self.directory.mailbox_of(member)
            reader.acknowledge(translation.amq_id(parcel), "drained", box.handle, thread=parcel.message.thread)
