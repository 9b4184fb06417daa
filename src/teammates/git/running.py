"""This runs a command that the human has set, the check or the setup, in one of our worktrees."""

import os
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from teammates.git.command import ending
from teammates.protocol import limits
from teammates.protocol.repository import Repo
from teammates.protocol.times import span
from teammates.system import disk
from teammates.system.tether import Tether

MARK = "TEAM_CHECK"  # in the environment of a check, and so of all that it starts; its value is the folder
_SETUP_MARK = "TEAM_SETUP"  # the same for a setup, whose processes may outlive it
_TAIL_CHARS = 2_000
_ASK_SECONDS = 1  # how often a running command's caller is asked whether it is still needed
_DRAIN_SECONDS = 1  # for the output of a process that has escaped, and still holds the pipe


class Result(NamedTuple):
    passed: bool
    how: str  # such as `exited with status 1`
    tail: str  # the end of its output
    log: str  # the path of the file that has its output

    def report(self) -> str:
        """All of it, as the end of a sentence that begins by naming the command."""
        output = f" Its output ends:\n{self.tail}" if self.tail else " It printed nothing."
        return f"{self.how}.\nThe log is {self.log}.{output}"


def run(
    repo: Repo,
    command: str,
    folder: str,
    slot: int,
    log: str,
    is_check: bool,
    is_needed: Callable[[], bool] = lambda: True,
) -> Result:
    """Run it until it ends, runs out of time or is no longer needed.

    Its process group ends with it, or with us. A check leaves nothing.
    """
    env = repo.env | {"TEAM_SLOT": str(slot), "PWD": folder} | {MARK if is_check else _SETUP_MARK: folder}
    tether = Tether()
    ran_out = threading.Event()
    has_ended = threading.Event()
    try:
        process = subprocess.Popen(
            tether.command(["/bin/sh", "-c", command]),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=env,
            **tether.options(),
        )
        output = _Output(process)

        def watch() -> None:
            end = time.monotonic() + repo.check_seconds
            while not has_ended.wait(min(_ASK_SECONDS, end - time.monotonic())):
                if time.monotonic() >= end:
                    ran_out.set()
                if ran_out.is_set() or not is_needed():
                    _kill_group(process)
                    return

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        status = process.wait()
        has_ended.set()
        watcher.join()
        _kill_group(process)
    finally:
        tether.close()
    if is_check:
        end_leftovers(folder)
    kept = output.finish()
    disk.write(log, kept, durable=False)
    how = f"ran out of time after {span(repo.check_seconds)}" if ran_out.is_set() else ending(status)
    return Result(status == 0, how, _tail(kept), log)


def end_leftovers(folder: str) -> None:
    """Kill what a check in this folder has started, even if it has left the check's process group."""
    from teammates.system import marks

    marks.kill(MARK, folder)


def _kill_group(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def _tail(output: bytes) -> str:
    text = output[-4 * _TAIL_CHARS :].decode(errors="replace").strip()
    return text if len(text) <= _TAIL_CHARS else f"…{text[-_TAIL_CHARS:]}"


class _Output:
    """It reads all that a process prints, and keeps only the start and the end, so that a flood fills nothing."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self._process = process
        self._start = bytearray()
        self._end: deque[bytes] = deque()
        self._left_out = 0
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        assert self._process.stdout
        end_size = 0
        with self._process.stdout as pipe:
            while chunk := os.read(pipe.fileno(), 1 << 16):
                if len(self._start) < limits.CHECK_LOG_BYTES:
                    self._start += chunk
                    continue
                self._end.append(chunk)
                end_size += len(chunk)
                while end_size > limits.CHECK_LOG_BYTES:
                    dropped = len(self._end.popleft())
                    end_size -= dropped
                    self._left_out += dropped

    def finish(self) -> bytes:
        self._reader.join(_DRAIN_SECONDS)
        gap = f"\n[{self._left_out:,} bytes are left out]\n".encode() if self._left_out else b""
        return b"".join([self._start, gap, *self._end.copy()])
