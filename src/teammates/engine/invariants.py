"""What must hold in one store. The random tests check it after every step, and `team doctor` on request."""

import os
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from teammates.engine.tx import Tx
from teammates.protocol.messages import Attachment
from teammates.store import database, files

MOST = 20  # breaches of one rule that are reported
ARRIVING_SECONDS = 3600  # a file is written before its message, so one this fresh may still get its row
_FILE_QUERIES = ("attached_files", "parked_messages")


class Breach(NamedTuple):
    rule: str
    problem: str  # a sentence for a person; it may hold names and globs that members chose
    id: str | None = None  # of the message concerned


def check(tx: Tx) -> list[Breach]:
    """The rules that the store breaks, with at most `MOST` breaches of each. Nothing is changed."""
    tx.flush()
    attached = tx.db.run("attached_files")
    return [
        *(Breach(*row) for row in tx.db.run("breaches")),
        *islice(_missing_files(tx, attached), MOST),
        *islice(_stray_files(tx, {id for id, *_ in attached}), MOST),
    ]


def _missing_files(tx: Tx, attached: list[tuple[str, int, str, int]]) -> Iterator[Breach]:
    for id, place, name, size in attached:
        path = files.path_of(tx.db.root, id, place, name)
        if not files.is_whole(Attachment(name, path, size)):
            yield Breach("missing_file", f"The attachment {path} is gone, or shorter than when it was sent.", id)


def _stray_files(tx: Tx, owners: set[str]) -> Iterator[Breach]:
    folder = f"{tx.db.root}/files"
    unowned = set(os.listdir(folder)) - owners if os.path.isdir(folder) else set()
    if unowned:
        unowned -= set(tx.db.column("parked_messages"))
    for id in sorted(unowned):
        try:
            age = tx.now - os.lstat(f"{folder}/{id}").st_mtime
        except FileNotFoundError:  # a refused sender clears its copy away without the lock
            continue
        if age > ARRIVING_SECONDS:
            yield Breach("stray_file", f"{folder}/{id} belongs to no message.", id)


def _load() -> dict[str, str]:
    """The statements of `invariants.sql`, with all the rules joined into one, which is cheaper to run."""
    with open(f"{os.path.dirname(database.__file__)}/invariants.sql", encoding="utf-8") as file:
        parts = [part.partition("\n") for part in file.read().split("-- name: ")[1:]]
    rules = {name: statement.partition("\n\n")[0].strip() for name, _, statement in parts}
    queries = {name: rules.pop(name) for name in _FILE_QUERIES}
    each = (f"SELECT '{name}', * FROM ({statement} LIMIT {MOST})" for name, statement in rules.items())
    return queries | {"breaches": " UNION ALL ".join(each)}


database.QUERIES.update(_load())
