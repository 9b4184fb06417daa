"""The core's state machine, on many more histories."""

import os

import pytest
from hypothesis import Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from core import test_state_machine as machines


@pytest.mark.parametrize("number", range(2))
@pytest.mark.parametrize("machine", ["OneStore", "TwoStores"])
def test_many_histories(machine, number):
    histories = int(os.environ.get("HISTORIES", 500))
    many = settings(machines.SETTINGS, max_examples=histories, derandomize=False, phases=[Phase.generate])
    run_state_machine_as_test(seed(number)(lambda: getattr(machines, machine)()), settings=many)
