"""A headless worker's log holds what it has printed, and what its keeper has done. Each line begins with its time.

The worker's own lines stand behind a bar, so none can pass for the keeper's.
"""

import os
import re
import time
from contextlib import suppress
from datetime import datetime
from typing import BinaryIO, NamedTuple

from teammates.protocol.names import file_name_of
from teammates.protocol.times import iso
from teammates.system import bells, disk
from teammates.text.escaping import line, quoted, visible

FILE_BYTES = 1 << 20  # a full file is set aside, in place of the one before it
_LINE = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z) (\| )?(.*)")


class Line(NamedTuple):
    at: float
    text: str
    is_output: bool  # the worker has printed it


class LogFile:
    def __init__(self, root: str, name: str) -> None:
        self._folder = f"{root}/logs"
        self._path = f"{self._folder}/{file_name_of(name)}.log"
        self._older_path = f"{self._folder}/{file_name_of(name)}.old"

    def add_output(self, text: str) -> None:
        self._add(quoted(text).split("\n"))

    def add_own_line(self, text: str) -> None:
        self._add([line(text, 1_000)])

    def _add(self, texts: list[str]) -> None:
        stamp = iso(time.time())
        with suppress(OSError):  # a full disk must not stop the worker, and a deleted team must not come back
            with open(self._path, "ab") as file:
                file.write("".join(f"{stamp} {text}\n" for text in texts).encode())
                if file.tell() > FILE_BYTES:
                    os.replace(self._path, self._older_path)
            for bell in bells.living(self._folder):
                bells.ring(self._folder, bell)

    def make_folder(self) -> None:
        disk.make_folder(self._folder)

    def listen(self) -> bells.Bell:
        """A bell that rings when any of the team's logs grows."""
        disk.make_folder(f"{self._folder}/bells")
        return bells.Bell(self._folder)

    def reader(self) -> "Reader":
        return Reader(self._older_path, self._path)


class Reader:
    """Each `read` gives the lines that the earlier ones did not, also when a file has been set aside in between."""

    def __init__(self, *paths: str) -> None:
        self._paths = paths
        self._files: list[BinaryIO] = []  # kept open, since that is what tells them from later files of their name

    def read(self) -> list[Line]:
        self._open_new_files()
        texts = [text for file in self._files for text in _whole_lines(file)]
        while len(self._files) > len(self._paths):
            self._files.pop(0).close()
        return [_parse(text) for text in texts]

    def close(self) -> None:
        while self._files:
            self._files.pop().close()

    def _open_new_files(self) -> None:
        for path in self._paths:
            with suppress(FileNotFoundError):
                file = open(path, "rb")  # noqa: SIM115 (`close` does)
                if any(os.path.sameopenfile(file.fileno(), known.fileno()) for known in self._files):
                    file.close()
                else:
                    self._files.append(file)


def _whole_lines(file: BinaryIO) -> list[str]:
    *lines, unfinished = file.read().split(b"\n")
    file.seek(-len(unfinished), os.SEEK_CUR)
    return [text.decode(errors="replace") for text in lines]


def _parse(text: str) -> Line:
    if found := _LINE.fullmatch(text):
        with suppress(ValueError):
            return Line(datetime.fromisoformat(found[1]).timestamp(), visible(found[3]), bool(found[2]))
    return Line(0, visible(text), True)  # an earlier version wrote the output as it was
