"""A few seeds of the simulation, and proof that it can fail. `soak/test_simulation.py` runs many more."""

import pytest

from core.histories import story
from net.simulation import simulate
from teammates.engine.machines import streams
from teammates.engine.mail import endings
from teammates.net.exchange import Exchange

PLAIN = ["ask", "ask", "tell", "deliver", "answer", "answer", "cancel_a_request", "cut_the_power"]


@pytest.mark.parametrize("seed", range(30))
def test_every_promise_is_kept(seed):
    world = simulate(seed)
    assert world.witness.sent
    assert not world.witness.breaches


def test_a_seed_decides_all_that_happens():
    def told():
        world = simulate(1, strict=False)
        return story.text(world.story), list(world.witness.outcomes.values())

    assert told() == told()


def acknowledge_before_syncing(monkeypatch):
    step = Exchange.step

    def without_sync(self, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(self._engine.db, "sync", lambda: None)
            return step(self, *arguments)

    monkeypatch.setattr(Exchange, "step", without_sync)


def step_over_gaps(monkeypatch):
    receive = streams.receive

    def trusting(tx, machine, stream_kind, records):
        number, previous_tag, *_ = records[0]
        if number > tx.db.value("received", machine, stream_kind):
            tx.db.run("set_received", machine, stream_kind, number - 1, previous_tag)
        return receive(tx, machine, stream_kind, records)

    monkeypatch.setattr(streams, "receive", trusting)


def let_the_last_ending_win(monkeypatch):
    def overwrite(tx, reply):
        request = tx.message(reply.re)
        if request.origin == "":
            tx.db.run_text("DROP TRIGGER IF EXISTS offer_closes_once")
            tx.db.update(tx.offer_to(request, reply.author) or tx.offers(request)[0], outcome="answered")

    monkeypatch.setattr(endings, "_mark_late", overwrite)


@pytest.mark.parametrize(
    ("break_a_rule", "signs"),
    [
        (acknowledge_before_syncing, {"lost"}),
        (step_over_gaps, {"never_arrives", "deadlock", "never_delivered"}),
        (let_the_last_ending_win, {"closed_again"}),
    ],
)
def test_the_simulation_notices_a_broken_rule(monkeypatch, break_a_rule, signs):
    def shows(seed):
        return any(rule in signs for rule, _ in simulate(seed, PLAIN, strict=False).witness.breaches)

    with monkeypatch.context() as patch:
        break_a_rule(patch)
        seed = next((seed for seed in range(30) if shows(seed)), None)
    assert seed is not None
    assert not shows(seed)
