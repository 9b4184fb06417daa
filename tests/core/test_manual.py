"""The pages that are drawn from the code."""

import itertools
import re
import runpy
import subprocess
import sys

from demo.sandbox import ROOT
from rig.agents import EVERY_HEADLESS, INTERACTIVE
from teammates.harnesses.built_in import HARNESSES

VERSIONS = "tests/core/test_manual.py::test_the_oldest_version_of_each_harness_is_one_that_the_tests_run"


def test_the_life_cycle_page_shows_the_table_as_it_is():
    drawn = subprocess.check_output([sys.executable, ROOT / "scripts/lifecycle"], text=True)
    assert (ROOT / "docs/lifecycle.md").read_text() == drawn, "run scripts/reference"


def test_the_tables_of_what_each_harness_can_do_show_the_catalog_as_it_is():
    drawn = subprocess.check_output([sys.executable, ROOT / "scripts/abilities"], text=True)
    assert (ROOT / "docs/harnesses.md").read_text() == drawn, "run scripts/reference"


def routes_by_test(tests):
    """The harnesses on which each of these tests runs, as `rig.agents` names them. The long cases count too."""
    argv = [sys.executable, "-m", "pytest", "--collect-only", "-q", "-p", "no:cacheprovider", "-m", "", *tests]
    found = {test: {"pi"} if test.startswith("tests/pi/") else set() for test in tests}
    for case in subprocess.check_output(argv, cwd=ROOT, text=True).splitlines():
        test, _, parameters = case.partition("[")
        if test in found:
            found[test].update(re.findall(r"\w+(?:-headless)?", parameters))
    return found


def test_each_cell_of_those_tables_has_a_test_that_runs_on_its_harness():
    script = runpy.run_path(str(ROOT / "scripts/abilities"))
    routes = routes_by_test({test for row in script["ROWS"] for tests in row.tests.values() for test in tests})
    routes[VERSIONS] = {*INTERACTIVE, *EVERY_HEADLESS}  # it goes through the whole catalog
    unbacked = []
    for row, column in itertools.product(script["ROWS"], script["WITH_SCREEN"] + script["WORKERS_ON_ACP"]):
        name, value = column.harness.name, row.cell_of(column)
        wanted = {name if column.has_screen and not row.is_about_headless else f"{name}-headless"}
        if value == "when headless":
            wanted.add(f"{name}-headless")
        tests = row.tests.get(value) or row.tests.get(script["ANY"], [])
        unbacked += [(row.name, value, route) for route in wanted if not any(route in routes[it] for it in tests)]
    assert unbacked == []


def test_the_oldest_version_of_each_harness_is_one_that_the_tests_run():
    tools = runpy.run_path(str(ROOT / "scripts/tools"))
    oldest = tools["oldest_packages"](sys.executable)
    packages = tools["HARNESSES"] | tools["SOAK_HARNESSES"] | {"vibe": tools["VIBE"]} | oldest
    installed = {name: re.split("@|==", package)[-1] for name, package in packages.items()}
    assert installed == {harness.name: harness.oldest for harness in HARNESSES if harness.program}
