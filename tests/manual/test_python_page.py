"""The page on the Python API is true: its examples run, and its reference is today's."""

import re
import subprocess
import sys

from demo.sandbox import ROOT

PAGE = (ROOT / "docs/python.md").read_text()


def test_each_example_prints_what_the_page_shows(tmp_path):
    examples = re.findall(r"```python\n(.*?)```\s*```text\n(.*?)```", PAGE, re.S)
    assert len(examples) == PAGE.count("```python")
    for code, shown in examples:
        printed = subprocess.check_output([sys.executable, "-c", code], env={"TEAM_HOME": tmp_path}, text=True)
        assert printed == shown


def test_the_reference_is_drawn_from_todays_docstrings():
    drawn = subprocess.check_output([sys.executable, ROOT / "scripts/api"], text=True)
    assert drawn == PAGE, "run scripts/reference"
