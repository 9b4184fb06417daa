"""A process may be killed at any step of making, saving or switching a worktree."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.long
@pytest.mark.timeout(300)
@pytest.mark.parametrize("work", ["plain", pytest.param("settings", marks=pytest.mark.long)])
def test_no_kill_loses_work_or_mixes_two_tasks(tied, work):
    program = Path(__file__).with_name("killed_switches.py")
    done = subprocess.run([sys.executable, "-P", program, work], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 10
    assert [branch for branch in tied.branches() if "kept" in branch] == []
