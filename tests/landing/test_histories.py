"""Random histories of landing keep the promises, whatever is killed. `soak/` plays many more."""

from collections import Counter

import pytest

from landing.histories.playing import METHODS, play
from landing.histories.steps import STEPS

SEEDS = 6


@pytest.mark.parametrize("seed", range(2))
def test_a_random_history_keeps_the_promises(seed):
    assert play(seed)


@pytest.mark.long
def test_random_histories_leave_no_step_and_no_method_out():
    """It plays a few more, if that takes more."""
    missing = {*STEPS, *METHODS}
    succeeded = Counter()
    for seed in range(10 * SEEDS):
        succeeded += play(seed)
        missing -= set(succeeded)
        if seed + 1 >= SEEDS and not missing:
            break
    assert sorted(it.__qualname__ for it in missing) == []
