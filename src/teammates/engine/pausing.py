"""A pause stops the whole team. All machines share it."""

from teammates.engine.transaction import Tx
from teammates.protocol.names import HERE
from teammates.protocol.team_records import Paused, next_counter


def pause(tx: Tx, paused: bool) -> None:
    """Pause or resume the team."""
    tx.db.check_exists()
    counter = next_counter(tx.settings.pause_counter, tx.now)
    on_paused(tx, HERE, Paused(paused, counter, tx.settings.machine))


def note_return(tx: Tx) -> None:
    """The team is to come back from an archive. Any entry in an archive's log notes how long it has stood still."""
    for member in tx.roster():
        if member.holds:  # its worktree was not archived, and may have been used since
            tx.change(member, holds=None)
    tx.log("restore")
    tx.durable = True


def note_standstill(tx: Tx, since: float) -> None:
    """The time since then is to count only towards deadlines."""
    if tx.settings.is_stopped:  # it will be noted when the team is resumed
        return
    if not tx.db.run("extend_uncounted_time", since, tx.now):
        tx.db.run("add_uncounted_time", tx.now, max(0, tx.now - since))


def current(tx: Tx) -> Paused:
    return Paused(bool(tx.settings.paused), tx.settings.pause_counter, tx.settings.pause_machine)


def on_paused(tx: Tx, machine: str, record: Paused) -> None:
    """Apply a pause or a resume from any machine, unless a later one is known."""
    settings = tx.settings
    if (record.counter, record.machine) <= (settings.pause_counter, settings.pause_machine):
        return
    stop_or_go_on(tx, paused=record.paused)
    tx.db.update(settings, pause_counter=record.counter, pause_machine=record.machine)
    tx.log("pause" if record.paused else "resume")
    tx.broadcast(record)  # each machine passes it on, since the first may not reach them all


def stop_or_go_on(tx: Tx, **reasons: bool) -> None:
    """Set `paused` or `capped`. While either holds, nothing is delivered and the timers stand still."""
    settings = tx.settings
    was_stopped = settings.is_stopped
    tx.db.update(settings, **reasons)
    if settings.is_stopped and not was_stopped:
        tx.db.update(settings, paused_at=tx.now)
    elif was_stopped and not settings.is_stopped:
        tx.db.run("add_uncounted_time", tx.now, max(0, tx.now - settings.paused_at))
        # A timer that came due during the pause was put off too far, so have the timers worked out again.
        tx.db.run_with("rewind_timers", {"now": tx.now})
        tx.due = tx.now
    tx.durable = True
    for member in tx.roster():
        tx.recheck(member.key)
        tx.to_ring.add(member.key)
