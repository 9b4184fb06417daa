"""Random histories on one store and on two. Hypothesis draws them from the catalog, and shrinks one that fails."""

import contextlib
import random
import sys

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from core.histories import catalog, endings
from core.histories.world import small_world

seeds = st.integers(0, 1 << 16)


class OneStore(RuleBasedStateMachine):
    machines = 1

    def __init__(self):
        super().__init__()
        self.stack = contextlib.ExitStack()
        self.world = None

    @initialize(seed=seeds, ending=st.sampled_from(endings.ENDINGS))
    def begin(self, seed, ending):
        self.entries = catalog.mix(random.Random(seed), self.machines)
        self.ending = ending
        self.world = self.stack.enter_context(small_world(seed, self.machines))

    @rule(data=st.data(), choices=seeds)
    def step(self, data, choices):
        self.world.step(data.draw(st.sampled_from(self.entries)), choices)

    def teardown(self):
        with self.stack:
            if self.world and sys.exc_info()[0] is None:  # A history that was cut short has no end.
                endings.finish(self.world, self.ending)


class TwoStores(OneStore):
    machines = 2


SETTINGS = settings(
    max_examples=40,
    stateful_step_count=80,
    derandomize=True,
    database=None,
    deadline=None,
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
)
TestOneStore, TestTwoStores = OneStore.TestCase, TwoStores.TestCase
TestOneStore.settings = TestTwoStores.settings = SETTINGS
