"""The random histories of landing, on many more seeds. `LANDING_SEEDS=100:200` chooses others."""

import os

import pytest

from landing.histories.playing import play


@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("LANDING_SEEDS", "100").split(":"))))
def test_many_histories_of_landing(seed):
    play(seed, steps=100)
