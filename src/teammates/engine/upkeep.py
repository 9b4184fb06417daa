"""What the first transaction does for everyone, after an upgrade or a sleep, or when timers are due."""

from teammates.engine import machines, timers
from teammates.engine.tx import Tx
from teammates.guard import alarms


def run(tx: Tx, slept: float) -> None:
    """Do one bounded part of it. `slept` is how long the machine has been suspended since its boot."""
    settings = tx.settings
    if not settings.mended:
        from teammates.engine.mending import mend

        mend(tx)
    elif abs(slept - settings.slept) > 1:
        if slept > settings.slept:  # else it has been booted again
            tx.db.run("add_lull", tx.now, slept - settings.slept)
            machines.catch_up(tx)
        tx.db.update(settings, slept=slept)
    elif alarms.has_been_away(settings, tx.now):
        machines.catch_up(tx)
    else:
        timers.apply(tx)
