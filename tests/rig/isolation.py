"""This pytest plugin marks the tests that need the network or privilege, and runs them with loopback alone.

A test has the mark `network` if it uses one of FIXTURES, lies in one of FOLDERS, or carries the mark itself. All the
others run with plain `pytest -m "not network"`, as any user. If one of those starts a harness, a link or a broker all
the same, `rig.sandbox` fails it. Those that need Linux for another reason carry the mark `linux`.

A process enters its namespace at its first marked test and stays there, because one that is root only inside a user
namespace may not go back. The unmarked tests that follow it use no network, so they do not mind.
"""

import os
import shutil
from functools import cache

import pytest

from demo.sandbox import PATH, TOOLS
from rig.network import leave_network
from rig.sandbox import HARNESSES, PLAIN_PATH, CheckedSandbox

FIXTURES = {"model", "cluster", "network", "outside", "stages"}
FOLDERS = ("tests/net/", "tests/pi/")
# These lie in one of those folders, but need no network.
EXCEPTIONS = (
    "tests/net/test_records.py",
    "tests/net/test_sealing.py",
    "tests/net/test_settings.py",
    "tests/net/test_simulation.py",
)
PROGRAMS = ("chromium", "ip", "nats-server", "nft", "serf", "strace", "tcpdump", "tmux")


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses among the tests
def pytest_collection_modifyitems(items):
    for item in items:
        is_in_folder = item.nodeid.startswith(FOLDERS) and not item.nodeid.startswith(EXCEPTIONS)
        if is_in_folder or FIXTURES & set(item.fixturenames):
            item.add_marker("network")


@pytest.hookimpl(tryfirst=True)  # before any fixture, of any scope, can start a program
def pytest_runtest_setup(item):
    CheckedSandbox.network_allowed = False
    CheckedSandbox.linux_allowed = any(map(item.get_closest_marker, ("linux", "network")))
    if item.get_closest_marker("network"):
        isolate()
        CheckedSandbox.network_allowed = True


@cache
def isolate():
    """Enter the namespace, or fail the test. Returns an executor whose thread is still on the computer's network."""
    missing = [name for name in HARNESSES if not (TOOLS / name).exists()]
    missing += [name for name in PROGRAMS if not shutil.which(name, path=PATH)]
    if missing:
        problem = f"programs that are not installed ({', '.join(missing)})"
    else:
        try:
            return leave_network()
        except OSError as error:
            problem = f"a network namespace, which this user cannot make ({os.strerror(error.errno)})"
    pytest.fail(f'This test needs {problem}. Use scripts/test, or leave it out with -m "not network".', pytrace=False)


@pytest.fixture
def outside():
    """`outside.submit(function, ...)` calls a function on the computer's own network, to install packages."""
    return isolate()


@pytest.fixture(autouse=True)
def hidden_harnesses(request):
    """Keep an unmarked test from finding a harness on the PATH of pytest's own process."""
    with pytest.MonkeyPatch.context() as patch:
        if not request.node.get_closest_marker("network"):
            patch.setenv("PATH", PLAIN_PATH)
        yield
