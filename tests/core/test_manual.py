"""The pages that are drawn from the code."""

import subprocess
import sys

from demo.sandbox import ROOT


def test_the_life_cycle_page_shows_the_table_as_it_is():
    drawn = subprocess.check_output([sys.executable, ROOT / "scripts/lifecycle"], text=True)
    assert (ROOT / "docs/lifecycle.md").read_text() == drawn, "run scripts/reference"
