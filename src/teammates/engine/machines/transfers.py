"""Attachments between machines. Their chunks have a stream of their own, so that a file holds up no other mail."""

import binascii
import errno

from teammates.engine.transaction import Tx
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.messages import Attachment, Message
from teammates.protocol.records import Chunk
from teammates.store import files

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
        data = files.read(files.path_of(tx.db.root, chunk.id, chunk.place, chunk.name), chunk.start)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
        return chunk._replace(start=-1)
    return chunk._replace(data=binascii.b2a_base64(data, newline=False).decode())


def take(tx: Tx, machine: str, chunk: Chunk) -> None:
    """Write a chunk, if the whole of its file will fit. What cannot be kept shows when its message is admitted."""
    root = tx.db.root
    if not files.is_safe(chunk.id, chunk.name):
        raise Refused("bad_record", "an attachment's name is not a plain file name")
    if chunk.start < 0 or not lacks(tx, chunk.id):
        return
    owner, problem = next(iter(tx.db.run("incoming", chunk.id)), (machine, None))
    if owner != machine or (problem and (chunk.place, chunk.start) != (0, 0)):
        return
    data = binascii.a2b_base64(chunk.data)
    problem = _NO_ROOM
    if files.free_bytes(root) >= max(chunk.size - chunk.start, len(data)) + limits.SPARE_BYTES:
        try:
            files.write(root, chunk.id, chunk.place, chunk.name, chunk.start, data)
            problem = None
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                problem = f"the recipient's machine could not write it: {error.strerror}"
    if problem:
        files.remove(root, chunk.id)
    tx.db.run("set_incoming", chunk.id, machine, problem)


def lacks(tx: Tx, id: str) -> bool:
    """Whether this message has yet to come here. A copy for its asker has no files, and does not count."""
    message = tx.find_message(id)
    return message is None or message.is_copy


def arrived(tx: Tx, message: Message) -> tuple[Attachment, ...]:
    """A message's attachments as they are on this machine, once all its chunks have come."""
    problem = next((problem for _, problem in tx.db.run("incoming", message.id)), None)
    found = []
    for place, sent in enumerate(message.attachments):
        file = sent._replace(path=files.path_of(tx.db.root, message.id, place, sent.name))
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
    if lacks(tx, id):
        files.remove(tx.db.root, id)
