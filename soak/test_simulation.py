"""The simulation, on many more seeds: `SEEDS=10000 scripts/soak -k simulation -n 2`."""

import os

import pytest

from net.simulation import simulate

SEEDS = int(os.environ.get("SEEDS", 10_000))
AT_ONCE = 100  # seeds in one test


@pytest.mark.parametrize("first", range(0, SEEDS, AT_ONCE))
def test_many_seeds(first):
    failures = {}
    for seed in range(first, min(first + AT_ONCE, SEEDS)):
        if breaches := simulate(seed, strict=False).witness.breaches:
            failures[seed] = next(iter(breaches))
    assert not failures, "`simulate(seed)` tells the story of each"
