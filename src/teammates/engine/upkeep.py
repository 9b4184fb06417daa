"""Upkeep is what the next transaction does for everyone after an upgrade or a sleep, or when timers are due."""

from teammates.engine.transaction import Tx
from teammates.guard.clock import Chore
from teammates.protocol import limits
from teammates.system import sleep


def run(tx: Tx, chore: Chore, slept: float) -> None:
    """Do one bounded part of the upkeep. `slept` is a count of seconds that rises while the machine sleeps."""
    match chore:
        case "mend":
            from teammates.engine.mending import mend

            mend(tx)
        case "note_sleep":
            _note_sleep(tx, slept)
        case "catch_up":
            _catch_up(tx)
        case "lose_machines":
            _lose_machines(tx)
        case "fire_timers":
            from teammates.engine import timers

            timers.apply(tx)


def _note_sleep(tx: Tx, slept: float) -> None:
    settings = tx.settings
    boot = sleep.boot()
    if boot == settings.boot and slept > settings.slept:
        tx.db.run("add_uncounted_time", tx.now, slept - settings.slept)
        _catch_up(tx)
    tx.db.update(settings, slept=slept, boot=boot)
    tx.durable = True


def _catch_up(tx: Tx) -> None:
    from teammates.engine.machines import reaching

    reaching.catch_up(tx)


def _lose_machines(tx: Tx) -> None:
    """Our link is dead or hangs, so no machine can be reached."""
    from teammates.engine.machines import reaching

    for machine in tx.unheard_machines():
        reaching.set_reachable(tx, machine.id, False)
        tx.db.update(machine, changed_at=tx.settings.link_ticked_at)
        if machine.catch_up_until is None:
            reaching.await_catch_up(tx, machine, limits.CATCH_UP_SECONDS)
