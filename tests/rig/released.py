"""Tests can run the last release, taken from this repository's history.

`machine.env |= released` makes a machine run it, and `upgrade(machine)` brings the machine to this version.
"""

import subprocess

import pytest

from demo.sandbox import ROOT

COMMIT = "ea27960"


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """The variables with which a process, and the link that it starts, run the release."""
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "-C", ROOT, "archive", COMMIT, "src"], capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return {"PYTHONPATH": str(folder / "src")}


def upgrade(machine):
    """What the machine starts from now on is this version."""
    del machine.env["PYTHONPATH"]
