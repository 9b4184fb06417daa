"""A night of three workers on one label, in which models fail in every way. Nobody is there to help."""

import pytest

from core.local import DAY, HOUR, MINUTE, Wire, breaches, crash, deliver, unread
from teammates.ui.needs import needs

NAMES = ("w1", "w2", "w3")


class Night:
    """`model(name, text)` says how a run goes: `ok`, `crash`, or the class of its failure."""

    def __init__(self, local, workers_at=None, names=NAMES, turn_clock=None):
        self.local = local
        self.workers_at = workers_at or local
        self.turn_clock = turn_clock or self._turn_clock
        self.workers = {name: self.start(name) for name in names}
        self.human = local.human()
        self.runs = {}  # by name: the request, how the run will go, and when it ends
        self.tries = []  # the text, the worker and how it went
        self.turn_clock(0)

    def _turn_clock(self, seconds):
        self.local.now += seconds

    def start(self, name):
        return self.workers_at.agent(name, labels=["dev"])

    def send(self, *texts, **options):
        return [self.human.ask("@dev", text, "task", any=True, **options) for text in texts]

    def play(self, model, seconds, step=10, work_seconds=MINUTE, failure_seconds=0):
        end = self.local.now + seconds
        while self.local.now < end:
            for name in self.workers:
                self._end_run(name)
                for delivery in deliver(self.workers[name]):
                    if delivery.message.kind == "task":
                        how = model(name, delivery.message.body)
                        length = work_seconds if how == "ok" else failure_seconds
                        self.runs[name] = delivery.message, how, self.local.now + length
                if name not in self.runs:
                    self.workers[name].run_ended()
            self.turn_clock(step)
        assert breaches(self.local) == []

    def _end_run(self, name):
        if name not in self.runs or self.runs[name][2] > self.local.now:
            return
        task, how, _ = self.runs.pop(name)
        self.tries.append((task.body, name, how))
        worker = self.workers[name]
        if how == "ok":
            worker.reply("Done.", task.id)
            worker.run_ended()
        elif how == "crash":
            crash(worker)
            self.workers[name] = self.start(name)
        else:
            worker.run_failed("404 no such model" if how == "outage" else how, failure=how, starts_over=True)
            if how == "overflow":
                worker.new_session(None)

    def receipts(self, tasks):
        found = [receipt for task in tasks for receipt in self.local.team.show(task.id).receipts.values()]
        return [(receipt.state, receipt.attempt) for receipt in found]

    def needs(self):
        team = self.local.team
        return needs(team, team.roster(), team.tasks())


def numbered(count):
    return [f"task {number}" for number in range(count)]


def test_a_worker_that_always_gets_a_404_costs_no_task_and_needs_the_human(local):
    night = Night(local)
    tasks = night.send(*numbered(8))
    night.play(lambda name, _: "outage" if name == "w3" else "ok", 6 * MINUTE)
    assert night.receipts(tasks) == [("answered", 1)] * 8
    local.now += 8 * HOUR
    assert [(it.kind, it.who, "404 no such model" in it.what) for it in night.needs()] == [("blocked", "w3", True)]
    told = [text for text in unread(night.human) if text != "Done."]
    assert told == ['w3 is blocked: "paused after a model error: 404 no such model".']


def test_nor_does_it_cost_a_task_of_a_backlog_that_takes_days(local):
    night = Night(local)
    tasks = night.send(*numbered(8))
    night.play(lambda name, _: "outage" if name == "w3" else "ok", 50 * HOUR, step=HOUR, work_seconds=10 * HOUR)
    assert night.receipts(tasks) == [("answered", 1)] * 8


@pytest.mark.parametrize("how", ["other", "crash", "overflow"])
@pytest.mark.parametrize(("names", "different"), [(NAMES, 3), (NAMES[:2], 2), (NAMES[:1], 1)])
def test_a_task_that_breaks_every_worker_is_dead_after_three_tries_and_harms_no_other(local, how, names, different):
    night = Night(local, names=names)
    bad, *others = night.send("bad", *numbered(5))
    night.play(lambda _, text: how if text == "bad" else "ok", 13 * MINUTE, step=15)
    assert night.receipts([bad, *others]) == [("dead", 3)] + [("answered", 1)] * 5
    tried = [name for text, name, _ in night.tries if text == "bad"]
    assert len(set(tried)) == different
    assert len(tried) == 3 or (how == "overflow" and len(tried) <= 6)  # an old conversation's overflow is no try
    assert [it.message.id for it in night.needs() if it.kind == "dead"] == [bad.id]


@pytest.mark.parametrize("how", ["other", "crash", "overflow"])
def test_a_worker_that_every_task_breaks_kills_none(local, how):
    night = Night(local)
    tasks = night.send(*numbered(6))
    night.play(lambda name, _: how if name == "w3" else "ok", 5 * MINUTE, step=5)
    assert {state for state, _ in night.receipts(tasks)} == {"answered"}


@pytest.mark.parametrize("how", ["stops", "is blocked", "drops the label", "leaves", "waits"])
def test_a_task_is_not_kept_for_a_worker_that_drops_out(local, how):
    night = Night(local, names=NAMES[:2])
    w1, w2 = night.workers.values()
    bad, _ = night.send("bad", "long")
    deliver(w1), deliver(w2), crash(w1)
    w1 = night.start("w1")
    assert deliver(w1) == []
    match how:
        case "stops":
            w2.close()
        case "is blocked":
            w2.blocked("a dialog")
        case "drops the label":
            w2.label(remove=["dev"])
        case "leaves":
            w2.leave()
        case "waits":
            w2.ask("human", "Which way?"), w2.run_ended()
    assert [it.message.id for it in deliver(w1)] == [bad.id]


def test_half_an_hour_of_503s_for_everyone_costs_no_task_nor_any_of_its_limit(local):
    night = Night(local)
    tasks = night.send(*numbered(6), limit="5m")
    night.play(lambda *_: "outage", 30 * MINUTE, step=MINUTE, failure_seconds=3 * MINUTE)
    assert len(night.tries) > 9
    night.play(lambda *_: "ok", 25 * MINUTE, step=MINUTE)
    assert night.receipts(tasks) == [("answered", 1)] * 6


@pytest.mark.parametrize("is_remote", [False, True])
def test_an_outage_holds_no_request_past_24_hours(tmp_path, is_remote):
    with Wire.of(tmp_path, 2) as wire:
        night = Night(wire.a, wire.b if is_remote else wire.a, turn_clock=wire.later)
        tasks = [*night.send(*numbered(12)), night.human.ask("w1", "by name", "task")]
        wire.flush()
        night.play(lambda *_: "outage", MINUTE)
        night.play(lambda *_: "outage", DAY - HOUR, step=15 * MINUTE)
        assert "timed_out" not in {state for state, _ in night.receipts(tasks)}
        night.play(lambda *_: "outage", HOUR, step=2 * MINUTE)
        assert night.receipts(tasks) == [("timed_out", 1)] * 13


def test_a_worker_that_is_started_again_tries_its_model_at_once(local):
    bo = local.agent("bo")
    task = local.human().ask("bo", "Do it.", "task")
    deliver(bo)
    bo.run_failed("no such model", failure="login")
    assert deliver(bo) == []
    bo.close()
    assert [delivery.message.id for delivery in deliver(local.agent("bo"))] == [task.id]


def test_a_capped_taker_who_has_crashed_unnoticed_keeps_no_request_through_an_outage(local):
    night = Night(local, names=("w1",))
    capped = night.start("w2")
    capped.usage(100, None)
    local.team.budget(member="w2", tokens=50)
    crash(capped)
    [task] = night.send("A")
    night.play(lambda name, text: "outage", DAY + 2 * HOUR, step=15 * MINUTE)
    assert [receipt.state for receipt in local.team.show(task.id).receipts.values()] == ["timed_out"]


def test_a_task_that_comes_again_brings_no_answer_that_another_of_its_workers_was_given(local):
    bo, cy, ana = local.agent("bo"), local.agent("cy"), local.human()
    task = ana.ask("bo,cy", "Do it.", "task")
    for worker in (bo, cy):
        deliver(worker)
        ana.reply(f"For {worker.name} alone.", worker.reply("How?", task.id, "clarify").id)
        deliver(worker)
    crash(cy)
    [again] = deliver(local.agent("cy"))
    assert ("For cy alone." in again.text, "For bo alone." in again.text) == (True, False)


def test_an_outage_elsewhere_holds_no_request_past_24_hours_for_a_taker_who_has_rejected_it(tmp_path):
    """Only the asker's machine knows of the rejection."""
    with Wire.of(tmp_path, 2) as wire:
        choosy = wire.a.agent("choosy", labels=["dev"])
        task = wire.a.human().ask("@dev", "A", "task", any=True)
        night = Night(wire.a, wire.b, turn_clock=wire.later)
        wire.flush()
        deliver(choosy)
        choosy.reply("Not for me.", task.id, "reject")
        choosy.run_ended()
        night.play(lambda *_: "outage", 2 * MINUTE)
        night.play(lambda *_: "outage", DAY - HOUR, step=15 * MINUTE)
        assert night.receipts([task]) != [("timed_out", 1)]
        night.play(lambda *_: "outage", 2 * HOUR, step=5 * MINUTE)
        assert night.receipts([task]) == [("timed_out", 1)]
