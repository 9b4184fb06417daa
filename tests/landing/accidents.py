"""Something happens in the middle of an operation: its process is killed, or another process gets in between."""

import contextlib
import threading
from unittest.mock import patch

from teammates.engine.engine import Engine
from teammates.git.branches import Branches
from teammates.git.command import Git


class Killed(BaseException):
    """No handler of errors catches it."""


@contextlib.contextmanager
def killed_at(point):
    """Kill the operation before or after its n-th call of git, or before a commit of the store. It does no more then.

    The caller gets `Killed`, unless the operation ends first. The thread that switches a folder dies quietly.
    """
    left = [point]

    def reach():
        left[0] -= 1
        if left[0] < 0:
            raise Killed

    def run(*words, **options):
        reach()
        done = real_run(*words, **options)
        reach()
        return done

    def commit(*values):
        reach()
        real_commit(*values)

    def on_death_of_thread(death):
        if death.exc_type is not Killed:
            real_hook(death)

    real_run, real_commit, real_hook = Git.run, Engine._commit, threading.excepthook
    before = set(threading.enumerate())
    with (
        patch.object(Git, "run", run),
        patch.object(Engine, "_commit", commit),
        patch.object(threading, "excepthook", on_death_of_thread),
    ):
        try:
            yield
        finally:
            for thread in set(threading.enumerate()) - before:
                thread.join()


@contextlib.contextmanager
def before_git(word, action):
    """Do something just before the first call of git that has this word."""
    actions = [action]

    def run(git, *words, **options):
        if word in words and actions:
            actions.pop()()
        return real_run(git, *words, **options)

    real_run = Git.run
    with patch.object(Git, "run", run):
        yield


def killed_as_branch_moves(has_moved):
    """Kill the queue just before it moves the team's branch, or just after."""

    def advance(*values):
        if has_moved:
            real_advance(*values)
        raise Killed

    real_advance = Branches.advance
    return patch.object(Branches, "advance", advance)
