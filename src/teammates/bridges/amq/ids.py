"""This module translates between the ids of our messages and AMQ's.

Our message gets an AMQ id that contains our own. A guest's letter keeps its AMQ id in the key under which it is sent,
which also keeps it from being sent twice.
"""

import hashlib
import re
from datetime import UTC, datetime
from pathlib import Path

from teammates.api.guests import GuestMail
from teammates.protocol.messages import Message

_KEY_PREFIX = "amq/"  # AMQ's ids hold no slash


def of_offer(message: Message, offer: int) -> str:
    """The AMQ id of one offer of our message. It starts with the time, because AMQ drains in the order of names."""
    return f"{_stamp(message.created_at)}_team{offer}_{message.id}"


def of_refusal(file: Path, at: float) -> str:
    """The AMQ id of the notice that a file, which was written `at` this time, has been refused."""
    return f"{_stamp(at)}_refused_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"


def _stamp(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H-%M-%S.%f}Z"


def ours_in(name: str) -> str | None:
    """Our id in an AMQ id, or in the name of a file about it."""
    found = re.search(r"Z_team\d+_([0-9a-f]{16})", name)
    return found[1] if found else None


def key_for(amq_id: str, recipient: str | None = None) -> str:
    """The key of a guest's letter. With a `recipient`, it is that of a copy which had to be sent on by itself."""
    return f"{_KEY_PREFIX}{amq_id}/{recipient}" if recipient else f"{_KEY_PREFIX}{amq_id}"


def known_to_guest(mail: GuestMail) -> str:
    """The id by which the guest knows a message."""
    if mail.key and mail.key.startswith(_KEY_PREFIX):
        return mail.key.split("/")[1]
    return of_offer(mail.message, mail.offer.offer if mail.offer else 1)
