"""The engine only guesses whether a transaction has raised a need. It must never miss one."""

import pytest

from core.histories.machine import GUEST
from core.histories.world import small_world
from net.simulation import history
from teammates.api.needs import Needs
from teammates.ui.needs import all_needs


def occurrences(team):
    """A guest goes offline by the mere passing of time."""
    return {(need.key, need.occurrence) for need in all_needs(team) if GUEST not in need.who}


@pytest.mark.parametrize("seed", range(8))
def test_no_need_arises_without_news_for_the_notifier(seed):
    machines = 1 + seed % 2
    with small_world(seed, machines, strict=False) as world:
        for name, choices in history(seed, machines=machines):
            before = {}
            for machine in world.live:
                with world.trying(machine):
                    known = occurrences(machine.team)
                    with machine.team.engine as tx:
                        tx.db.update(tx.settings, notifies=True, unannounced=False)
                    before[machine.team] = known
            world.step(name, choices)
            for machine in world.live:
                if machine.team in before and name != "announce" and not machine.full:
                    new = occurrences(machine.team) - before[machine.team]
                    assert not new or Needs(machine.team).has_news(), (name, new)
