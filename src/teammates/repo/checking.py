"""The check runs in the landing queue's own worktree, on exactly the commit that is to land."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

from teammates.git import files, preparing, running
from teammates.git.branches import Branches
from teammates.git.folder import Folder
from teammates.git.running import Result
from teammates.protocol.names import GUARD
from teammates.system import disk

_LOGS_KEPT = 200


def folder_of(branches: Branches) -> Folder:
    """The queue's worktree. Whoever holds its lock is the only one to move the team's branch on this machine."""
    return Folder(branches, GUARD)


@contextmanager
def turn(folder: Folder, on_wait: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Hold that lock. Whoever waits for it is next, so a busy queue cannot keep `team repo` out round after round."""
    once = cache(on_wait)
    with ExitStack() as held:
        with files.locked(f"{folder.private}.next", once):
            held.enter_context(folder.locked(once))
        yield


def check(folder: Folder, commit: str, is_needed: Callable[[], bool] = lambda: True) -> Result:
    """Run the check on a commit. A setup that fails on it counts as the check's failure. The caller holds the lock."""
    repo = folder.branches.repo
    assert repo.check
    folder.make(commit)
    preparing.note_what_setup_made(folder)
    if folder.state.is_checking:  # an earlier queue was killed
        running.end_leftovers(folder.path)
    folder.record(saved=commit, base=commit, is_checking=True)
    folder.fill(commit)
    if folder.state.setup is None:  # a setup that has failed must not leave anything for the next
        folder.record(made=(), made_empty=())
    folder.clean()
    folder.show(commit, None)
    log = f"{_logs(folder.branches)}/{commit[:12]}.log"
    result = preparing.prepare(folder, commit, log)
    if result:
        result = result._replace(how=f"could not run, as the setup {result.how}")
    result = result or running.run(repo, repo.check, folder.path, folder.state.slot, log, True, is_needed)
    folder.record(is_checking=False)
    return result


def keep_log_for(branches: Branches, tasks: list[str], log: str) -> None:
    """Note that this is the last check that these tasks were in. No landing fails for want of that."""
    for task in tasks:
        path = log_of(branches, task)
        with suppress(OSError):
            disk.make_folder(_logs_by_task(branches))
            with suppress(FileNotFoundError):
                os.unlink(path)
            os.link(log, path)


def log_of(branches: Branches, task: str) -> str:
    """Where the output of a task's last check is, if that ran on this machine."""
    return f"{_logs_by_task(branches)}/{task}.log"


def delete_old_logs(branches: Branches) -> None:
    for folder in (_logs(branches), _logs_by_task(branches)):
        with suppress(FileNotFoundError):
            logs = sorted(os.scandir(folder), key=lambda log: log.stat().st_mtime)
            for log in logs[:-_LOGS_KEPT]:
                os.unlink(log)


def _logs_by_task(branches: Branches) -> str:
    return f"{branches.private}/.logs-by-task"


def _logs(branches: Branches) -> str:
    return f"{branches.private}/.logs"
