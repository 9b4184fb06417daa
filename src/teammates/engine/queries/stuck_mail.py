"""Mail that is not moving, although the store is sound and nothing else would show it. Only the doctor asks."""

from collections.abc import Iterator
from typing import NamedTuple

from teammates.engine.mail import delivering
from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.protocol import limits
from teammates.protocol.names import FAULT_THREAD, HERE
from teammates.protocol.times import span

_STUCK_SECONDS = 30
_LONG_RUN_SECONDS = 2 * 3600


class StuckMail(NamedTuple):
    text: str
    fix: str  # `{team}` stands for the start of a command
    is_fault: bool = True


def find(tx: Tx) -> list[StuckMail]:
    return [*_untaken(tx), *_unsent(tx), *_passed_over(tx)]


def _untaken(tx: Tx) -> Iterator[StuckMail]:
    for member in tx.roster():
        if member.machine != HERE or not member.seat or member.human:
            continue
        fix = f"look at the terminal of {member.name}, or start it again"
        if member.run:
            if member.status == "working" and tx.now - member.ran_at > _LONG_RUN_SECONDS:
                text = f"{member.name} has been in one run for {span(tx.now - member.ran_at)}"
                yield StuckMail(text, fix, is_fault=False)
        elif member.wakes and (offer := delivering.next_for(tx, member)):
            waited = tx.now - max(offer.since, member.status_at, member.ran_at)
            allowed = _STUCK_SECONDS if member.hosted else limits.QUIET_SECONDS  # A script may read only at times.
            if waited > allowed:
                text = f"{member.name} is {member.status}, yet has not taken {offer.id} for {span(waited)}"
                yield StuckMail(text, fix)


def _unsent(tx: Tx) -> Iterator[StuckMail]:
    for machine in tx.machines():
        count, oldest, id = tx.db.run("not_arrived", machine.id)[0]
        if not count:
            continue
        noun = "message" if count == 1 else "messages"
        what = f"{count:,} {noun} for {machine.name}"
        waited = tx.now - max(oldest, machine.changed_at)
        is_there = roster.unreachable_since(tx, machine.id) is None
        has_left = not tx.db.value("has_backlog", machine.id)  # The link's own checks report on a backlog.
        if not tx.settings.networked:
            yield StuckMail(f"the network is off, and holds up {what}", "{team} net start", is_fault=False)
        elif is_there and has_left and waited > _STUCK_SECONDS:
            text = f"{what} left {span(waited)} ago, but reached no member there; the first is {id}"
            yield StuckMail(text, f"run `team doctor` on {machine.name}; if the name has moved, cancel and resend")


def _passed_over(tx: Tx) -> Iterator[StuckMail]:
    if tx.db.value("unread_in_thread", roster.key_of_person_here(tx), FAULT_THREAD):
        text = "a timer or a record from another machine failed, and was passed over"
        yield StuckMail(text, f"read about it: {{team}} inbox --thread {FAULT_THREAD} --mark-read")
