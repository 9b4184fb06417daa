"""The core's state machine, on many more histories."""

from hypothesis import settings
from hypothesis.stateful import run_state_machine_as_test

from core import test_state_machine as machines


def test_many_histories():
    for machine in (machines.OneStore, machines.TwoStores):
        run_state_machine_as_test(machine, settings=settings(machines.SETTINGS, max_examples=1000))
