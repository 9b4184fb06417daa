"""These are the types that links send each other.

Decoding checks every type and bound, since another machine may send anything. Fields travel by position, so their
order matters and their names do not.
"""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from teammates.protocol.records import FILE_STREAM, MAIL_STREAM

VERSION = 3  # Raise it with any change, after a release, to these types, to the packet or to the records.

PIECE_BYTES_MAX = 192 * 1024  # One chunk of a file; well under a NATS server's default limit of 1 MiB.
PACKET_BYTES_MAX = PIECE_BYTES_MAX + 1024  # A piece, with its envelope, credential and seal.
BATCH_BYTES_MAX = 16 * 1024 * 1024  # The largest record, even if JSON has to escape every character of it.

StreamKind = Annotated[int, Meta(ge=MAIL_STREAM, le=FILE_STREAM)]
STREAM_KINDS = (MAIL_STREAM, FILE_STREAM)  # Every pair of values that is about the streams is in this order.

Number = Annotated[int, Meta(ge=0, le=2**62)]
Seconds = Annotated[float, Meta(ge=0, le=1e12)]
MachineId = Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]
MachineName = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_-]{1,40}\Z")]
StoreId = Annotated[str, Meta(pattern=r"\A[\w-]{1,64}\Z")]
Batch = list[tuple[Number, Number, Number, bytes]]  # Each is a `streams.Numbered`. The link reads only its number.


class Credential(Struct, frozen=True, array_like=True):
    """Who sent a packet. Every version begins with the same four fields, so that any two can name each other."""

    machine: MachineId
    name: MachineName
    store: StoreId
    run: Number  # Rises each time that the machine's link starts.
    family: Annotated[str, Meta(pattern=r"\A([0-9a-f]{32})?\Z")] = ""  # The machine that it was first copied from.

    def __post_init__(self) -> None:
        if not self.family:
            force_setattr(self, "family", self.machine)


class Echo(Struct, frozen=True, array_like=True):
    """The newest stamp heard from the recipient, which can thus time the round trip on its own clock alone."""

    run: Number
    stamp: Seconds
    age: Seconds  # How long ago it was heard.


class Piece(Struct, frozen=True, array_like=True):
    """All or part of one encoded batch of numbered records."""

    stream_kind: StreamKind
    batch: Number  # The sender counts its batches in each run.
    offset: Number
    size: Annotated[int, Meta(ge=1, le=BATCH_BYTES_MAX)]  # Of the whole batch.
    data: Annotated[bytes, Meta(max_length=PIECE_BYTES_MAX)]

    @property
    def is_last(self) -> bool:
        return self.offset + len(self.data) >= self.size


class Envelope(Struct, frozen=True, array_like=True):
    """What one link tells another. It serves as a heartbeat and an acknowledgement, and may also carry records."""

    store: StoreId  # The recipient's, since streams belong to a pair of stores.
    stamp: Seconds  # The sender's clock, which means something only to the sender.
    echo: Echo | None
    cursors: tuple[Number, Number]  # For each stream, the last record that the sender has on disk.
    mail_end: Number  # The last record of mail that the sender has for the recipient.
    piece: Piece | None = None
    goodbye: bool = False  # The sender's link is stopping.
    tags: tuple[Number, Number] = (0, 0)  # Of the records at the cursors.
    acked: tuple[Number, Number] = (0, 0)  # The last records that the recipient has ever said it has.
    hurry: bool = False  # The sender delivers no mail until it hears from the recipient.
    removed: bool = False  # The sender has removed the recipient. Such an envelope says nothing else.

    @classmethod
    def of_removal(cls, store: str) -> "Envelope":
        return cls(store, stamp=0, echo=None, cursors=(0, 0), mail_end=0, removed=True)
