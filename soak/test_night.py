"""A long night of real Pi workers, through random kills, outages and a reboot. `NIGHT_SEED` chooses another."""

import os
import random
import time
from contextlib import closing, suppress

import psutil

from demo.model import error
from demo.sandbox import until
from rig.night import AGENT, Night, do_the_item

TASKS = 200
WORKERS = ["pi", "pi-2", "pi-3", "pi-4"]
OUTAGE_SECONDS = 1
REBOOTS = 30


class Faults:
    """The scripted model, and all that befalls the team."""

    def __init__(self, night, dice):
        self.night = night
        self.dice = dice
        self.counts = {"kills": 0, "kills of the queue": 0, "outages": 0, "reboots": 0}
        self._outage_ends_at = 0

    def __call__(self, request):
        return error(503, "Service unavailable") if time.monotonic() < self._outage_ends_at else do_the_item(request)

    def strike(self):
        if not self.counts["reboots"] and len(self.night.items_landed()) > TASKS / 2:
            self.reboot()
            return
        fault = self.dice.choices(["kills", "kills of the queue", "outages"], [10, 4, 2])[0]
        self.counts[fault] += 1
        if fault == "kills":
            self.night.kill_worker(self.dice.choice(WORKERS))
        elif fault == "outages":
            self._outage_ends_at = time.monotonic() + OUTAGE_SECONDS
        else:
            kill(self.night.queue_processes())

    def reboot(self):
        """Every process ends at once, with no chance to tidy up."""
        self.counts["reboots"] += 1
        while processes := self.night.processes():
            kill(processes)


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def test_each_of_many_tasks_lands_once_and_nothing_is_left_over(model):
    dice = random.Random(int(os.environ.get("NIGHT_SEED", 0)))
    with closing(Night(model, TASKS)) as night:
        faults = Faults(night, dice)
        model.always(AGENT, faults)
        statuses = []
        while 0 not in statuses:  # the same command carries on after the reboot, and sends again a task that is dead
            assert len(statuses) < 4, (statuses, (night.machine.root / "output").read_text())
            with open(night.machine.root / "output", "w") as output:
                process = night.start(f"pi:{len(WORKERS)}", output=output)
                until(lambda: night.branch in night.branches(), "the team's branch")
                while process.poll() is None:
                    time.sleep(dice.uniform(0.2, 2))
                    faults.strike()
            statuses.append(process.returncode)
        print(f"\n{faults.counts}; the runs ended with {statuses}")

        assert night.items_landed() == list(range(1, TASKS + 1))
        assert all(faults.counts.values())
        assert (night.open().breaches(), "Traceback" in night.log()) == ([], False)
        night.until_nothing_runs()
        assert len(night.git("worktree", "list").splitlines()) == 1 + len(WORKERS) + 1  # the user's, and the queue's
        night.run("delete", "t", "--yes")
        assert (len(night.git("worktree", "list").splitlines()), night.branches()) == (1, ["main", night.branch])


def test_a_night_goes_on_after_a_reboot_at_any_moment(model):
    """A reboot is most harmful in the few milliseconds for which git holds a lock, so this takes many."""
    dice = random.Random(int(os.environ.get("NIGHT_SEED", 0)))
    with closing(Night(model, TASKS)) as night, open(night.machine.root / "output", "w") as output:
        faults = Faults(night, dice)
        model.always(AGENT, faults)
        for _ in range(REBOOTS):
            calls = len(model.log)
            process = night.start("pi:3", output=output)
            model.wait(AGENT, count=calls + 3, timeout=120)
            time.sleep(dice.uniform(0, 0.5))
            faults.reboot()
            process.wait()
        # A task that three reboots have interrupted is dead, and the next run sends it again.
        assert any(night.start("pi:3", output=output).wait() == 0 for _ in range(2))
        assert night.items_landed() == list(range(1, TASKS + 1))
        assert (night.open().breaches(), "Traceback" in night.log()) == ([], False)
