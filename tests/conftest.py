"""The rig's fixtures, and the options that the tests add to pytest."""

import signal

import pytest
from hypothesis.internal.conjecture import providers

pytest_plugins = ["rig.fixtures"]

# A shell starts a job in the background with Ctrl-C ignored, and the processes of our tests would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Hypothesis mixes in the constants of whichever of our modules have been imported, so a seeded test would draw other
# examples after other tests. It has no setting for that.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(autouse=True)
def _let_ctrl_z_through():
    """The write lock holds Ctrl-Z back. If an earlier test has left it so, our children would inherit that."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTSTP})


def pytest_addoption(parser):
    parser.addoption(
        "--rewrite-tutorial", action="store_true", help="put what its commands print into docs/tutorial.md"
    )
