"""This pytest plugin marks the tests that need the network or privilege, and runs them with loopback alone.

A test has the mark `network` if it uses one of FIXTURES, if it is listed in TESTS, or if it carries the mark itself.
All the others run with plain `pytest -m "not network"`, as any user. If one of those starts a harness, a link or a
broker all the same, `rig.sandbox` fails it.

A process enters its namespace at its first marked test and stays there, because one that is root only inside a user
namespace may not go back. The unmarked tests that follow it use no network, so they do not mind.
"""

import os
import shutil
from fnmatch import fnmatchcase
from functools import cache

import pytest

from demo.sandbox import PATH, TOOLS
from rig.network import leave_network
from rig.sandbox import HARNESSES, PLAIN_PATH, CheckedSandbox

FIXTURES = {"model", "cluster", "network", "outside", "stages"}
# No fixture gives these tests away. Each is a pattern for the start of a test's id.
TESTS = [
    # They run a harness or a browser.
    "soak/test_harnesses.py",
    "tests/hosts/test_run.py",
    "tests/hosts/test_up.py",
    "tests/pi/",
    "tests/views/test_doctor.py::test_a_healthy_machine_with_real_harnesses",
    "tests/views/test_page.py::test_the_forex_story",
    "tests/views/test_page.py::test_a_team_of_fifty",
    "tests/views/test_page.py::test_a_teammates_text",
    # They run a link or a broker.
    "soak/test_network.py",
    "tests/net/",
    "tests/core/test_archives.py::test_a_refused_join",
    "tests/core/test_archives.py::test_a_join_that_is_refused",
    "tests/core/test_archives.py::test_new_",
    "tests/core/test_archives.py::test_pause_and_resume",
    "tests/core/test_archives.py::test_restore_swaps",
    "tests/core/test_archives.py::test_neither_touches",
    "tests/views/test_doctor.py::test_a_link_is_checked",
    # They mount a file system, or give up privileges.
    "tests/core/test_bells_and_lock.py::test_the_lock_can_be_taken_on_a_full_disk",
    "tests/core/test_processes.py::test_on_a_full_disk",
    "tests/core/test_store.py::test_a_full_disk",
    "tests/core/test_bells_and_lock.py::test_a_bell_that_cannot_be_opened",
    "tests/core/test_store.py::test_a_read_only_store",
    "tests/views/test_doctor.py::test_a_read_only_file_system",
    "tests/views/test_doctor.py::test_a_team_that_this_user_cannot_enter",
    "tests/views/test_export.py::test_an_export_that_fails_midway",
]
# These lie in a folder that is listed above, but need no network.
EXCEPTIONS = [
    "tests/net/test_records.py",
    "tests/net/test_sealing.py",
    "tests/net/test_settings.py",
    "tests/net/test_simulation.py",
]
PROGRAMS = ("chromium", "ip", "nats-server", "nft", "serf", "strace", "tcpdump", "tmux")


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses among the tests
def pytest_collection_modifyitems(items):
    for item in items:
        is_listed = matches(item, TESTS) and not matches(item, EXCEPTIONS)
        if is_listed or FIXTURES & set(item.fixturenames):
            item.add_marker("network")


def matches(item, patterns):
    return any(fnmatchcase(item.nodeid, pattern + "*") for pattern in patterns)


@pytest.hookimpl(tryfirst=True)  # before any fixture, of any scope, can start a program
def pytest_runtest_setup(item):
    CheckedSandbox.network_allowed = False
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
