"""Attachments between machines. Their chunks have a stream of their own, so that a file holds up no other mail."""

import binascii
import errno

from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.messages import Attachment, Message
from teammates.protocol.records import Chunk
from teammates.store import files, home

_NO_ROOM = "there was no room for it on the recipient's disk"
_CHANGED = "the sender's copy of it was changed or deleted"


def filled(tx: Tx, machine: str, chunk: Chunk) -> Chunk:
    """A chunk with its data. It goes empty if the file is gone, or nobody there wants the message any more."""
    message = tx.find_message(chunk.id)
    if message is None or chunk.start < 0:
        return chunk._replace(start=-1)
    there = [offer for offer in tx.offers(message) if offer.machine == machine]
    if there and all(offer.outcome for offer in there) and message.kind != "decision":
        return chunk._replace(start=-1)
    try:
        data = files.read(home.path_of_attachment(tx.db.root, chunk.id, chunk.place, chunk.name), chunk.start)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
        return chunk._replace(start=-1)
    return chunk._replace(data=binascii.b2a_base64(data, newline=False).decode())


def take(tx: Tx, machine: str, chunk: Chunk) -> None:
    """Write a chunk, if the whole of its file will fit. What cannot be kept shows when its message is admitted."""
    if not files.is_safe(chunk.id, chunk.name):
        raise Refused("bad_record", "an attachment's name is not a plain file name")
    if chunk.start < 0 or not _lacks(tx, chunk.id):
        return
    incoming = tx.db.run("incoming", chunk.id)
    sender, earlier_problem = incoming[0] if incoming else (machine, None)
    starts_anew = chunk.place == 0 and chunk.start == 0
    # A machine that was restored or cloned sends the same bytes as its original, and may have to finish for it.
    if not roster.are_copies(tx, sender, machine) or (earlier_problem and not starts_anew):
        return
    if not incoming:
        files.remove(tx.db.root, chunk.id)  # what a transaction that failed has left
    problem = _write(tx.db.root, chunk)
    if problem:
        files.remove(tx.db.root, chunk.id)
    tx.db.run("set_incoming", chunk.id, machine, problem)


def _write(root: str, chunk: Chunk) -> str | None:
    """Write a chunk, or return why that cannot be done."""
    data = binascii.a2b_base64(chunk.data)
    if files.free_bytes(root) < max(chunk.size - chunk.start, len(data)) + limits.SPARE_BYTES:
        return _NO_ROOM
    try:
        files.write(root, chunk.id, chunk.place, chunk.name, chunk.start, data)
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        return _NO_ROOM if is_full else f"the recipient's machine could not write it: {error.strerror}"
    return None


def arrived(tx: Tx, message: Message) -> tuple[Attachment, ...]:
    """A message's attachments as they are on this machine, once all its chunks have come."""
    problem = next((problem for _, problem in tx.db.run("incoming", message.id)), None)
    found = []
    for place, sent in enumerate(message.attachments):
        file = sent._replace(path=home.path_of_attachment(tx.db.root, message.id, place, sent.name))
        if not sent.missing and files.is_whole(file):
            files.seal(file.path)
            found.append(file)
        else:
            files.discard(file.path)  # a part of it must not pass for the whole
            found.append(file._replace(missing=problem or _CHANGED))
    tx.db.run("drop_incoming", message.id)
    return tuple(found)


def discard(tx: Tx, id: str) -> None:
    """Clear away the files of a message that will not be kept."""
    tx.db.run("drop_incoming", id)
    if _lacks(tx, id):
        files.remove(tx.db.root, id)


def _lacks(tx: Tx, id: str) -> bool:
    """Whether this message has yet to come here. A copy for its asker has no files, and does not count."""
    message = tx.find_message(id)
    return message is None or message.is_second_hand
