"""This stores the files of a message that is being sent, and deletes those that a killed sender has left behind."""

import os
from binascii import crc32
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from teammates.engine.engine import Engine, open_teams
from teammates.engine.mail import repeats
from teammates.engine.transaction import Tx
from teammates.protocol import limits
from teammates.protocol.drafts import Draft
from teammates.protocol.errors import TeamError
from teammates.protocol.messages import Message
from teammates.store import files
from teammates.store.files import Path


def read_in(engine: Engine, paths: Sequence[Path]) -> list[tuple[str, bytes]]:
    """The name and the contents of each file that is to be attached."""
    try:
        return files.read_in(paths, open_teams())
    except OSError as error:
        raise engine.db.explain(error) from error


@contextmanager
def attached(engine: Engine, draft: Draft, contents: list[tuple[str, bytes]]) -> Iterator[Draft]:
    """Write a draft's files, outside the lock, and yield it with them. They are deleted if it is not sent."""
    engine.db.check_exists()
    try:
        with files.sending(engine.root):
            try:
                yield draft._replace(attachments=files.keep(engine.root, draft.id, contents))
            finally:
                with suppress(TeamError):  # if the store cannot be read, a later `sweep` deletes them
                    if not engine.read(_owns_files, draft.id):
                        files.remove(engine.root, draft.id)
    except OSError as error:
        raise engine.db.explain(error) from error


def check_same_files(engine: Engine, draft: Draft, first: Message, paths: Sequence[Path]) -> None:
    """Refuse a repeated send whose files differ from the first's. A file that is gone by now is let pass."""
    for path, sent in zip(paths, first.attachments, strict=False):
        if sent.checksum is not None and os.path.exists(path):
            ((_, data),) = read_in(engine, [path])
            if (len(data), crc32(data)) != (sent.size, sent.checksum):
                raise repeats.reused(draft, first.id)


def sweep(engine: Engine) -> None:
    """Delete the files that belong to no message."""
    if not engine.db.exists:
        return
    with files.sweeping(engine.root) as ids:
        for start in range(0, len(ids), limits.BATCH):
            for id in engine.read(orphans, ids[start : start + limits.BATCH]):
                with engine as tx:  # check again under the lock, where the link writes a file together with its row
                    if not _owns_files(tx, id):
                        files.remove(engine.root, id)


def orphans(tx: Tx, ids: list[str]) -> list[str]:
    """Of the folders of files with these ids, those that belong to no message."""
    return [id for id in ids if not _owns_files(tx, id)]


def _owns_files(tx: Tx, id: str) -> bool:
    return bool(tx.db.value("owns_files", id))
