"""Mail that is not moving, although the store is sound and nothing else would show it. Only the doctor asks."""

from collections.abc import Iterator
from typing import NamedTuple

from teammates.engine import delivering, machines, members
from teammates.engine.tx import Tx
from teammates.protocol import limits
from teammates.protocol.names import FAULT_THREAD, HERE
from teammates.protocol.times import span

_PATIENCE_SECONDS = 30
_LONG_RUN_SECONDS = 2 * 3600


class Standstill(NamedTuple):
    text: str
    fix: str  # `{team}` stands for the start of a command
    is_fault: bool = True


def find(tx: Tx) -> list[Standstill]:
    return [*_untaken(tx), *_unsent(tx), *_passed_over(tx)]


def _untaken(tx: Tx) -> Iterator[Standstill]:
    for mate in tx.roster():
        if mate.machine != HERE or not mate.seat or mate.human:
            continue
        fix = f"look at the terminal of {mate.name}, or start it again"
        if mate.run:
            if mate.status == "working" and tx.now - mate.ran_at > _LONG_RUN_SECONDS:
                yield Standstill(f"{mate.name} has been in one run for {span(tx.now - mate.ran_at)}", fix, False)
        elif mate.wakes and (offer := delivering.next_for(tx, mate)):
            waited = tx.now - max(offer.since, mate.status_at, mate.ran_at)
            if waited > (_PATIENCE_SECONDS if mate.hosted else limits.QUIET_SECONDS):  # a script may look now and then
                yield Standstill(f"{mate.name} is {mate.status}, yet has not taken {offer.id} for {span(waited)}", fix)


def _unsent(tx: Tx) -> Iterator[Standstill]:
    for machine in machines.known(tx):
        count, oldest, id = tx.db.run("not_arrived", machine.id)[0]
        if not count:
            continue
        what = f"{count:,} message{'s' * (count > 1)} for {machine.name}"
        waited = tx.now - max(oldest, machine.changed_at)
        is_there = members.unreachable_since(tx, machine.id) is None
        has_left = not tx.db.value("has_backlog", machine.id)  # else the link says whether that moves
        if not tx.settings.networked:
            yield Standstill(f"the network is off, and holds up {what}", "{team} net start", is_fault=False)
        elif is_there and has_left and waited > _PATIENCE_SECONDS:
            text = f"{what} left {span(waited)} ago, but reached no member there; the first is {id}"
            yield Standstill(text, f"run `team doctor` on {machine.name}; if the name has moved, cancel and resend")


def _passed_over(tx: Tx) -> Iterator[Standstill]:
    if tx.db.value("unread_in_thread", members.human_key(tx), FAULT_THREAD):
        text = "a timer or a record from another machine failed, and was passed over"
        yield Standstill(text, f"read about it: {{team}} inbox --thread {FAULT_THREAD} --mark-read")
