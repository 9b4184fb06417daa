"""The bridge hears of changes on both sides, and for each plans a job that makes the other side agree.

A job reads how things stand, not what it was told, so doing one twice is harmless. That is all the recovery there
is: after a crash the bridge replays the team's log from the place that it last saved, and goes through every mailbox.
"""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from teammates.api.guests import GuestMail, Guests
from teammates.api.team import Team
from teammates.bridges.amq import ids, incoming, letters, mailboxes, outgoing
from teammates.bridges.amq.directory import Directory
from teammates.bridges.amq.mailboxes import Mailbox
from teammates.protocol.errors import Refused
from teammates.protocol.names import GUARD, HUMAN, key_of
from teammates.protocol.views import LogEntry

_TAKEN = ("delivered", "seen", "answered", "resolved")
_CALLED_OFF = ("canceled", "superseded", "timed_out")
_WRITING_SECONDS = 10  # an empty file this young may be one that is being written in place


class Job(NamedTuple):
    """A call to be made. Equal jobs are planned only once."""

    function: Callable[..., object]
    arguments: tuple[str, ...]


class Bridge:
    def __init__(self, team: Team, root: Path, cursor: int, before_job: Callable[[], None] = lambda: None) -> None:
        self.team = team
        self.root = root
        self.guests = Guests(team, "amq")
        self.directory = Directory(root, team.root, self.guests)
        self.jobs: dict[Job, str] = {}  # in order, each with why it has failed, if it has
        self.done_up_to = cursor  # the last entry of the team's log whose jobs are done
        self._planned_up_to = cursor  # the last entry that has been turned into jobs
        self._before_job = before_job

    def problem(self) -> str:
        """Why the first job that has failed did so, or nothing."""
        return next(filter(None, self.jobs.values()), "")

    def plan(self, function: Callable[..., object], *arguments: str) -> None:
        self.jobs.setdefault(Job(function, arguments), "")

    def work(self) -> None:
        """Do all that there is to do. A job that cannot use its files stays for the next time."""
        self._do(list(self.jobs))  # first, so that the guests are known
        for entry in self.team.events(after=self._planned_up_to):
            self._on_log_entry(entry)
            self._planned_up_to = entry.number
        while not all(self.jobs.values()):  # a job may plan others
            self._do([job for job, problem in self.jobs.items() if not problem])
        if not self.jobs:
            self.done_up_to = self._planned_up_to

    def _do(self, jobs: list[Job]) -> None:
        for job in jobs:
            self._before_job()
            try:
                job.function(*job.arguments)
                del self.jobs[job]
            except OSError as error:
                if not self.jobs[job]:
                    self.guests.log("error", f"The AMQ bridge will try again: {error}")
                self.jobs[job] = str(error) or repr(error)

    # What calls for a job

    def sweep(self) -> None:
        """Plan to go through every member and every mailbox."""
        self.plan(self.directory.announce)
        for handle in mailboxes.handles_in(self.root):
            self.plan(self._check_mailbox, handle)

    def _on_log_entry(self, entry: LogEntry) -> None:
        guests = self.directory.guests
        if entry.event in ("join", "resume", "caught_up"):
            self.sweep()
        elif entry.id and entry.member in guests:
            self.plan(self._carry_to_guest, entry.member, entry.id)
        elif entry.id and entry.member and entry.sender in guests and entry.event in _TAKEN:
            self.plan(self._acknowledge, entry.sender, entry.id, entry.member)

    def on_file(self, path: Path) -> None:
        """A file or folder has appeared in a mailbox, or has changed."""
        handle, *inside = path.relative_to(self.root / "agents").parts
        guest = self.directory.guest_at(handle)
        id = ids.ours_in(path.name)
        if handle in self.directory.members:
            if inside[:2] == ["inbox", "new"]:
                self.plan(self._check_mailbox, handle)
        elif guest and id:
            if inside[0] == "receipts":
                self.plan(self._carry_to_guest, guest, id)
        elif guest and inside == ["presence.json"]:
            self.plan(self._admit, handle)
        elif inside[:1] == ["dlq"] or (not guest and re.match(letters.HANDLE, handle)):
            self.plan(self._check_mailbox, handle)

    def _check_mailbox(self, handle: str) -> None:
        """Plan a job for everything in one mailbox that may need one."""
        if handle in self.directory.members:
            box = Mailbox(self.root, handle)
            box.make()
            for file in box.arrivals():
                self.plan(self._carry_to_team, handle, str(file))
            return
        guest = self._admit(handle)
        if guest:
            box = self.directory.guests[guest]
            lying_there = [*box.dead_letters(), *(file.name for file in box.arrivals())]
            for id in (*self.guests.untaken(guest), *filter(None, map(ids.ours_in, lying_there))):
                self.plan(self._carry_to_guest, guest, id)

    def _admit(self, handle: str, seen_at: float = 0) -> str | None:
        self.plan(self.directory.register)  # it may be the first time that the guest is seen
        try:
            return self.directory.admit(handle, seen_at)
        except Refused as refusal:  # the team is full
            self.guests.log("dropped", f"The AMQ handle {handle} cannot join: {refusal}")
            return None

    # From the team to AMQ

    def _carry_to_guest(self, guest: str, id: str) -> None:
        """Make a guest's mailbox and the team agree about one message."""
        box = self.directory.guests.get(guest)
        mail = self.guests.find_mail(guest, id)
        if not (box and mail and mail.offer):
            return
        amq_id = ids.known_to_guest(mail)
        for earlier_offer in range(1, mail.offer.offer):
            box.withdraw(ids.of_offer(mail.message, earlier_offer))
        if mail.offer.state in _CALLED_OFF:
            box.withdraw(amq_id)
            if box.holds(amq_id, "cur"):
                self.guests.call_off(guest, id)
            return
        # The guest may be moving the letter just now. Each place is checked in the order in which a letter passes
        # through them, so that it is never missed, and so never delivered twice.
        is_in_inbox = box.holds(amq_id, "new", "cur")
        why_dead = box.dead_letters().get(amq_id)
        if why_dead is not None:
            self.guests.lost(guest, id, f"AMQ moved it to its dead-letter folder ({why_dead})")
        elif box.has_drained(amq_id):
            self.guests.taken(guest, id)
        elif mail.due and not is_in_inbox:
            self._deliver(guest, box, mail)

    def _deliver(self, guest: str, box: Mailbox, mail: GuestMail) -> None:
        message = mail.message
        refs = []
        if message.re:
            found = (self.guests.find_mail(guest, id) for id in dict.fromkeys((message.task, message.re)))
            refs = list(filter(None, found))
        sender = message.sender
        if message.author == GUARD and refs:  # AMQ has no guard, and a reply to this should reach the other party
            request = refs[-1].message
            sender = request.to[0] if request.sender == guest else request.sender
        senders_box = self.directory.guests.get(sender) or self.directory.mailbox_of(sender)
        letter = outgoing.letter_of(mail, refs, senders_box.handle, box.handle)
        senders_box.keep_sent(letter)
        box.deliver(letter)

    # From AMQ to the team

    def _carry_to_team(self, handle: str, path: str) -> None:
        """Send on one file from a member's mailbox, and only then put it away."""
        box = Mailbox(self.root, handle)
        file = Path(path)
        with suppress(FileNotFoundError):  # someone has drained it by hand
            data = file.read_bytes()
            if not data and time.time() - file.stat().st_mtime < _WRITING_SECONDS:
                return
            letter = None
            try:
                letter = letters.parse(data)
                self._post(letter, handle)
                box.mark_taken(file)
            except Refused as refusal:
                if letter:
                    self._tell_of_refusal(letter.header, file, handle, refusal)
                box.make_dead_letter(file, data, letter.header if letter else None, refusal)
                self.guests.log("dropped", f"{file} is a dead letter. {refusal}")

    def _tell_of_refusal(self, header: letters.Header, file: Path, handle: str, refusal: Refused) -> None:
        """`amq send` has said that it was sent, and its sender has no reason to look at another's dead letters."""
        box = Mailbox(self.root, header.sender)
        if not mailboxes.has_sender_in(self.root, header) or box.is_kept_by_a_team():
            return  # its sender is not here, or is a bridge, which does look
        id = ids.of_refusal(file, file.stat().st_mtime)
        if not box.holds(id, "new", "cur"):
            box.deliver(outgoing.refusal_of(header, id, handle, refusal.message))

    def _post(self, letter: letters.Letter, handle: str) -> None:
        header = letter.header
        if header.sender in self.directory.members:
            if ids.ours_in(header.id):
                return  # our own, from when this mailbox was a guest's: its new owner has it from the store
            raise Refused("forged", f"{header.sender} is a member of the team, and sends with `team`, not `amq`.")
        if header.is_from_outside(self.root.name):
            raise Refused(
                "foreign", "It is from another AMQ root, which no reply could reach. Send it within this one."
            )
        guest = self._admit(header.sender, header.created.timestamp())
        if guest is None:
            raise Refused("no_member", f"{header.sender} was removed from the team, or the team is full.")
        incoming.post(self.guests, guest, letter, self._recipients(header, handle), self.team.now())

    def _recipients(self, header: letters.Header, handle: str) -> list[str]:
        """The member who has this mailbox, and then the other members on the team that the letter names."""
        members = self.directory.members
        reader = self._name_at(handle)
        others = [self._name_at(other) for other in header.to if other != handle and other in members]
        if not others:
            return [reader]
        on_the_team = {key_of(member.name) for member in self.guests.non_guests()}
        return list(dict.fromkeys([reader, *(name for name in others if key_of(name) in on_the_team)]))

    def _name_at(self, handle: str) -> str:
        name = self.directory.members[handle]
        return self.team.profile(HUMAN).name if name == HUMAN else name

    def _acknowledge(self, guest: str, id: str, member: str) -> None:
        """Write AMQ's `drained` receipt, now that a guest's message has been handed to a member."""
        box = self.directory.guests.get(guest)
        mail = self.guests.find_mail(guest, id)
        if box and mail and mail.key:
            amq_id = ids.known_to_guest(mail)
            humans_box = self.directory.mailbox_of(HUMAN)
            readers = [self.directory.mailbox_of(member)]
            if humans_box.holds(amq_id, "cur") and self._name_at(humans_box.handle) == member:
                readers.append(humans_box)
            for readers_box in readers:
                readers_box.acknowledge(amq_id, "drained", box.handle, thread=mail.message.thread)
