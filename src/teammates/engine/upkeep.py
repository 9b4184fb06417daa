"""Upkeep is what the next transaction does for everyone after an upgrade or a sleep, or when timers are due."""

from teammates.engine import timers
from teammates.engine.machines import reaching
from teammates.engine.transaction import Tx
from teammates.guard.clock import has_been_away
from teammates.protocol import limits
from teammates.system import sleep


def run(tx: Tx, slept: float) -> None:
    """Do one bounded part of the upkeep. `slept` is a count of seconds that rises while the machine sleeps."""
    settings = tx.settings
    if not settings.mended:
        from teammates.engine.mending import mend

        mend(tx)
    elif abs(slept - settings.slept) > 1:
        boot = sleep.boot()
        if boot == settings.boot and slept > settings.slept:
            tx.db.run("add_uncounted_time", tx.now, slept - settings.slept)
            reaching.catch_up(tx)
        tx.db.update(settings, slept=slept, boot=boot)
        tx.durable = True
    elif has_been_away(settings, tx.now):
        reaching.catch_up(tx)
    elif unheard := tx.unheard_machines():
        for machine in unheard:
            reaching.set_reachable(tx, machine.id, False)
            tx.db.update(machine, changed_at=settings.link_ticked_at)
            if machine.catch_up_until is None:
                reaching.await_catch_up(tx, machine, limits.CATCH_UP_SECONDS)
    else:
        timers.apply(tx)
