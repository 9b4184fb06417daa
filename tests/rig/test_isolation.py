"""Which tests get a network namespace, and what becomes of those that cannot have one."""

import sys

import pytest

from demo.sandbox import ROOT, TOOLS
from rig.sandbox import HARNESSES

PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
NO_PRIVILEGE = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
THIS_FILE = "tests/rig/test_isolation.py"

# This counts the databases that the guard's tests open. It then opens one itself, to show that the count works.
COUNTS_DATABASES = """
import sys, apsw, pytest
opened = []
apsw.connection_hooks.append(opened.append)
status = pytest.main(["-q", "-p", "no:cacheprovider", "tests/guard"])
print("by the tests:", len(opened))
from teammates import Team
Team("t", create=True).close()
print("a team is noticed:", bool(opened))
sys.exit(status)
"""


@pytest.mark.network
def test_a_marked_test_and_its_programs_have_loopback_alone(sandbox):
    links = sandbox.run(["ip", "-brief", "link", "show", "up"]).stdout.splitlines()
    assert [line.split()[0] for line in links] == ["lo"]
    with open("/proc/thread-self/net/route") as routes:
        assert routes.readlines()[1:] == []


@pytest.mark.network
def test_without_privilege_a_marked_test_fails_with_advice_and_the_others_pass(sandbox):
    tests = [THIS_FILE, "-k", "have_loopback_alone or finds_no_harness"]
    done = sandbox.run([*NO_PRIVILEGE, *PYTEST, *tests], cwd=ROOT)
    assert done.returncode == 1
    assert "1 passed" in done.stdout and "1 error" in done.stdout
    assert "needs a network namespace" in done.stdout and "Use scripts/test" in done.stdout


def test_a_fixture_marks_the_test_that_uses_it(model, request):
    assert request.node.get_closest_marker("network")


def test_an_unmarked_test_finds_no_harness(sandbox):
    for name in HARNESSES:
        assert str(TOOLS) not in sandbox.run(["sh", "-c", f"command -v {name}"]).stdout


@pytest.mark.parametrize(
    "argv",
    [
        [TOOLS / "pi", "--version"],
        ["team", "--json", "net", "start", "--listen", "127.0.0.1:0"],
        ["team", "broker", "--listen", "127.0.0.1:0"],
        ["unshare", "--mount", "true"],
    ],
    ids=["harness", "link", "broker", "mount"],
)
def test_an_unmarked_test_may_not_start_what_needs_the_namespace(sandbox, argv):
    with pytest.raises(pytest.fail.Exception, match="marked `network`"):
        sandbox.run(argv)


def test_the_guard_is_tested_with_no_database(sandbox):
    done = sandbox.run([sys.executable, "-c", COUNTS_DATABASES], cwd=ROOT, timeout=150)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.splitlines()[-2:] == ["by the tests: 0", "a team is noticed: True"]
