"""What must hold in one store. The random tests check it after every step, and `team doctor` on request."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from teammates.engine.mail import attachments
from teammates.engine.transaction import Tx
from teammates.store import files, messages
from teammates.store.database import statements

MOST = 20  # breaches of one rule that are reported
_PAGE = 100  # messages with files
# All the rules as one statement, which is cheaper to run.
_RULES = " UNION ALL ".join(
    f"SELECT '{name}', * FROM ({statement} LIMIT {MOST})" for name, statement in statements("invariants.sql").items()
)


class Breach(NamedTuple):
    rule: str
    problem: str  # a sentence for a person; it may hold names and globs that members chose
    id: str | None = None  # of the message concerned


def check(tx: Tx) -> list[Breach]:
    """The rules that the store breaks, with at most `MOST` breaches of each. Nothing is changed."""
    tx.flush()
    return [
        *(Breach(*row) for row in tx.db.run_text(_RULES)),
        *islice(_missing_files(tx), MOST),
        *islice(_stray_files(tx), MOST),
    ]


def _missing_files(tx: Tx) -> Iterator[Breach]:
    last = 0
    while page := messages.select(tx.db, "with_files", last, _PAGE):
        last = page[-1].number
        for message in page:
            for file in message.attachments:
                if not (file.missing or files.is_whole(file)):
                    yield Breach("missing_file", f"The attachment {file.path} was deleted or changed.", message.id)


def _stray_files(tx: Tx) -> Iterator[Breach]:
    if tx.db.exists:
        with files.sweeping(tx.db.root) as ids:
            stray = attachments.orphans(tx, ids)
        yield from (Breach("stray_file", f"{tx.db.root}/files/{id} belongs to no message.", id) for id in stray)
