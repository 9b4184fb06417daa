"""This module runs a keeper's worker and copies its output to the log. It sleeps until there is some, or a signal."""

import os
import select
import signal
import subprocess
from contextlib import closing, suppress

from teammates.launch.log_file import LogFile
from teammates.system.tether import Tether

_READ_BYTES = 1 << 16  # also the length at which a line is broken
_LAST_READS = 16  # a process that the worker has left behind may go on printing for ever


class Watch:
    def __init__(self, log: LogFile) -> None:
        self.asked_to_stop = False
        self._log = log
        self._worker: subprocess.Popen[bytes] | None = None
        self._unfinished = b""
        self._signals, writing = os.pipe()
        os.set_blocking(writing, False)
        signal.set_wakeup_fd(writing)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._stop)

    def _stop(self, *_: object) -> None:
        self.asked_to_stop = True
        if self._worker:
            self._worker.terminate()

    def run(self, argv: list[str]) -> int:
        """Run the worker to its end, and return its status. It is tethered, so it never runs with no keeper."""
        with closing(Tether()) as tether:
            self._worker = worker = subprocess.Popen(
                tether.command(argv, with_descendants=True),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                **tether.options(),
            )
            if self.asked_to_stop:  # the signal came while it was being started
                worker.terminate()
            assert worker.stdout
            with worker.stdout:
                self._copy_output(worker, worker.stdout.fileno())
        return worker.returncode

    def pause(self, seconds: float) -> None:
        """A request to stop cuts it short."""
        while not self.asked_to_stop and select.select([self._signals], [], [], seconds)[0]:
            os.read(self._signals, _READ_BYTES)

    def _copy_output(self, worker: subprocess.Popen[bytes], output: int) -> None:
        """The end of the output is not the end of the worker: either may come first."""
        sources = [self._signals, output]
        while worker.poll() is None:
            readable = select.select(sources, [], [])[0]
            if self._signals in readable:
                os.read(self._signals, _READ_BYTES)
            if output in readable and not self._copy_some(output):
                sources.remove(output)
        os.set_blocking(output, False)
        with suppress(BlockingIOError):
            for _ in range(_LAST_READS):
                self._copy_some(output)
        if self._unfinished:
            self._write(b"\n")

    def _copy_some(self, output: int) -> bool:
        """False at the end of the output."""
        data = os.read(output, _READ_BYTES)
        self._write(data)
        if len(self._unfinished) >= _READ_BYTES:
            self._write(b"\n")
        return bool(data)

    def _write(self, data: bytes) -> None:
        lines, newline, self._unfinished = (self._unfinished + data).rpartition(b"\n")
        if newline:
            self._log.add_output(lines.decode(errors="replace").removesuffix("\r"))
