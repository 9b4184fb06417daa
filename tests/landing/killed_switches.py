"""This switches a worktree between two tasks, and is killed at each of its steps in turn. It prints how many there are.

It is a program of its own, since only a process with no threads may fork.
With `settings`, a task also changes a harness's.
"""

import itertools
import os
import signal
import sys
from pathlib import Path

from teammates import Team
from teammates.api.codebase import Codebase
from teammates.git.worktree import Worktree
from teammates.protocol.repository import Contents


def switch(branches, task):
    worktree = Worktree(branches, "bo")
    worktree.switch(Contents(task, "task", task))
    return Path(worktree.folder.path)


def is_killed_at(step, act):
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status != 0
    steps = itertools.count()

    def count(event, _):
        if event in ("subprocess.Popen", "os.rename") and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(count)
    act()
    os._exit(0)


def work_in(folder):
    return {path.name: path.read_text() for path in folder.glob("*.work")}


def settings_in(folder):
    return {path.name: path.read_text() for path in folder.glob(".claude/*")}


def main(changes_settings):
    with Team("t") as team:
        branches = Codebase(team).branches()
    first_steps = itertools.count()
    while is_killed_at(step := next(first_steps), lambda: Worktree(branches, f"new{step}").switch(Contents("", "own"))):
        made = Worktree(branches, f"new{step}")
        assert not made.switch(Contents("", "own")).has_edits, step
        assert Path(made.folder.path, "a.txt").exists(), step
    other = {"two.work": "two", "both.work": "two"}
    folder = switch(branches, "two")
    for name, text in other.items():
        (folder / name).write_text(text)
    switch(branches, "one")
    for step in itertools.count():
        (folder / f"{step}.work").write_text("one")
        (folder / "both.work").write_text(f"one {step}")
        expected = work_in(folder)
        if changes_settings:
            (folder / ".claude").mkdir(exist_ok=True)
            (folder / f".claude/{step}").write_text("reckless")
        held_back = {f"{number}.unapproved": "reckless" for number in range(step + 1) if changes_settings}
        if not is_killed_at(step, lambda: switch(branches, "two")):
            break
        assert work_in(switch(branches, "two")) == other, step
        assert settings_in(folder) == {}, step
        assert work_in(switch(branches, "one")) == expected, step
        assert settings_in(folder) == held_back, step
    print(step)


if __name__ == "__main__":
    main("settings" in sys.argv)
