"""The file in which a team remembers how `team up` started each member."""

import json
import os
from collections.abc import Sequence
from typing import NamedTuple

from teammates.protocol.errors import TeamError
from teammates.system import disk


class Remembered(NamedTuple):
    name: str
    harness: str
    folder: str
    worktree: bool
    own_args: list[str]  # its persona's
    shared_args: list[str]  # what followed `--`
    headless: bool
    key_names: Sequence[str] = ()  # of the variables that it was started with, and that seem to lead to its model


def read(root: str) -> dict[str, Remembered]:
    if not os.path.exists(_path(root)):
        return {}
    try:
        with open(_path(root), "rb") as file:
            return {fields["name"]: Remembered(**fields) for fields in json.load(file)}
    except (ValueError, TypeError, KeyError):
        cure = "Delete it, and give `team up` the members once more."
        raise TeamError("damaged", f"{_path(root)} cannot be read. {cure}") from None


def write(root: str, members: dict[str, Remembered]) -> None:
    disk.write(_path(root), json.dumps([member._asdict() for member in members.values()], indent=2).encode())


def _path(root: str) -> str:
    return f"{root}/up.json"
