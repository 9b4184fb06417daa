"""A backlog lands on real Claude Code, Codex and Pi, with their own retries, although much goes wrong."""

import json
import threading

import pytest

from demo.model import error
from rig.night import AGENT, ask_the_human, do_the_item, harness_of, step_of

ASKS = 8  # the item that needs the human
TOO_LONG = error(400, "Your input exceeds the context window of this model.")
MEMBERS = "members: [claude, codex, pi, {name: typo, harness: pi, provider: night, model: m2}]\n"


class Troubles:
    """The scripted model. No item is done until each trouble is over, so that no worker can be too quick."""

    def __init__(self, night):
        self._night = night
        self._to_come = ["no such model", "kill", "kill", "overflow", "claude works", "codex works", "pi works"]
        self._changed = threading.Condition()

    def _happens(self, trouble):
        with self._changed:
            is_due = trouble in self._to_come
            if is_due:
                self._to_come.remove(trouble)
                self._changed.notify_all()
            return is_due

    def __call__(self, request):
        if request.model == "m2":
            self._happens("no such model")
            return error(404, "The model m2 does not exist.")
        if harness_of(request) == "claude" and self._happens("kill"):
            self._night.kill_worker("claude")
            return "Nobody hears this."
        if harness_of(request) == "codex" and self._happens("overflow"):
            return TOO_LONG
        self._happens(f"{harness_of(request)} works")
        with self._changed:
            assert self._changed.wait_for(lambda: not self._to_come, 200), self._to_come
        return ask_the_human(request) if step_of(request).item == ASKS else do_the_item(request)


@pytest.mark.timeout(400)
def test_nineteen_of_twenty_tasks_land_and_the_last_waits_for_the_human(night_of, model):
    night = night_of(20)
    night.commit({"team.yaml": MEMBERS})
    night.with_default_retries()
    model.always(AGENT, Troubles(night))
    done = night.work(status=5)

    assert night.items_landed() == [number for number in range(1, 21) if number != ASKS]
    assert done.stdout.startswith("Answered: 19 of 20. 1 cannot go on without you.")
    assert "Which colour is it to be?" in done.stdout.partition("== Landed")[0]
    assert done.stdout.rstrip().splitlines()[-1].startswith("Merge: git merge")
    team = night.open()
    events = [(event.event, event.member, event.detail) for event in team.events()]
    assert events.count(("offline", "claude", "crashed")) == 2
    assert {member for event, member, _ in events if event == "error"} == {"typo", "codex"}
    assert {member for event, member, _ in events if event == "answered"} == {"claude", "codex", "pi"}
    assert team.breaches() == []
    night.until_nothing_runs()

    (question,) = night.run("pending")
    night.run("reply", question["id"], "Blue.")
    (task,) = json.loads(night.work("--json").stdout)["tasks"]
    assert (task["change"]["landed"], night.items_landed()) == (True, list(range(1, 21)))
