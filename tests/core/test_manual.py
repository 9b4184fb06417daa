"""The pages that are drawn from the code."""

import re
import runpy
import subprocess
import sys

from demo.sandbox import ROOT
from teammates.harnesses.built_in import HARNESSES


def test_the_life_cycle_page_shows_the_table_as_it_is():
    drawn = subprocess.check_output([sys.executable, ROOT / "scripts/lifecycle"], text=True)
    assert (ROOT / "docs/lifecycle.md").read_text() == drawn, "run scripts/reference"


def test_the_tables_of_what_each_harness_can_do_show_the_catalog_as_it_is():
    drawn = subprocess.check_output([sys.executable, ROOT / "scripts/abilities"], text=True)
    assert (ROOT / "docs/harnesses.md").read_text() == drawn, "run scripts/reference"


def test_each_row_of_those_tables_names_tests_that_exist():
    for row, _, tests in runpy.run_path(str(ROOT / "scripts/abilities"))["ROWS"]:
        assert tests, row
        for test in tests:
            file, name = test.split("::")
            assert f"\ndef {name}(" in (ROOT / file).read_text(), f"{row}: {test}"


def test_the_oldest_version_of_each_harness_is_one_that_the_tests_run():
    tools = runpy.run_path(str(ROOT / "scripts/tools"))
    oldest = tools["oldest_packages"](sys.executable)
    packages = tools["HARNESSES"] | tools["SOAK_HARNESSES"] | {"vibe": tools["VIBE"]} | oldest
    installed = {name: re.split("@|==", package)[-1] for name, package in packages.items()}
    assert installed == {harness.name: harness.oldest for harness in HARNESSES if harness.program}
