"""`SEEDS=10000 scripts/test tests/net/test_simulation.py -n 2` runs more seeds; `simulate(seed)` repeats one."""

import os

import pytest

from net.simulation import simulate
from teammates.engine import endings, streams
from teammates.net.exchange import Exchange

SEEDS = range(int(os.environ.get("SEEDS", 30)))


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_is_lost_doubled_or_left_open(seed):
    assert simulate(seed).sent


def acknowledge_before_syncing(monkeypatch):
    step = Exchange.step

    def without_sync(self, now):
        with monkeypatch.context() as patch:
            patch.setattr(self._engine.db, "sync", lambda: None)
            return step(self, now)

    monkeypatch.setattr(Exchange, "step", without_sync)


def step_over_gaps(monkeypatch):
    receive = streams.receive

    def trusting(tx, machine, lane, records):
        if records[0][0] > tx.db.value("received", machine, lane):
            tx.db.run("set_received", machine, lane, records[0][0] - 1)
        return receive(tx, machine, lane, records)

    monkeypatch.setattr(streams, "receive", trusting)


def let_the_last_ending_win(monkeypatch):
    def overwrite(tx, reply):
        request = tx.message(reply.re)
        if request.origin == "":
            tx.db.update(tx.offer_to(request, reply.author) or tx.offers(request)[0], outcome="answered")

    monkeypatch.setattr(endings, "_mark_late", overwrite)


@pytest.mark.parametrize("break_a_rule", [acknowledge_before_syncing, step_over_gaps, let_the_last_ending_win])
def test_the_simulation_notices_a_broken_rule(monkeypatch, break_a_rule):
    break_a_rule(monkeypatch)
    with pytest.raises(AssertionError, match=r"not on the machine|closed as|stuck|lost|never|open|dropped"):
        for seed in range(30):
            simulate(seed)
