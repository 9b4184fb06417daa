"""Packets: `TEAM`, the version, the length of the card, the card, and a sealed frame or nothing.

A card is signed by its machine and encrypted with a key from the token, so it proves membership. It comes in
every packet, so no packet depends on another. A frame is signed, then encrypted to its one recipient.
"""

import os
import struct
from functools import lru_cache
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from msgspec import msgpack

from teammates.net.frames import PACKET_BYTES_MAX, VERSION, Card, Frame
from teammates.net.keys import Identity, Secrets, machine_id

HEADER = struct.Struct("!4sBH")
MAGIC = b"TEAM"
NONCE_BYTES = 12
SIGNATURE_BYTES = 64
SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)


class BadPacket(Exception):
    """Malformed, oversized, forged, or meant for someone else."""


class OtherVersion(BadPacket):
    """From a link that speaks another version of the protocol."""


class _Sender(NamedTuple):
    card: Card
    sign_key: Ed25519PublicKey
    box_key: X25519PublicKey


class Sealer:
    def __init__(self, secrets: Secrets, identity: Identity, card: Card) -> None:
        self._team_id = secrets.team_id
        self._card = card
        self._sign_key = identity.sign_key
        self._box_key = identity.box_key
        self._card_cipher = ChaCha20Poly1305(secrets.card_key)
        self._box_keys: dict[str, X25519PublicKey] = {}
        self._read_card = lru_cache(maxsize=4096)(self._check_card)
        self._frames = msgpack.Decoder(Frame)

        keys = self._sign_key.public_key().public_bytes_raw(), self._box_key.public_key().public_bytes_raw()
        body = msgpack.encode((card, *keys))
        nonce = os.urandom(NONCE_BYTES)
        sealed = nonce + self._card_cipher.encrypt(nonce, self._sign_key.sign(self._context("card") + body) + body, b"")
        self.hello = HEADER.pack(MAGIC, VERSION, len(sealed)) + sealed
        """A packet that holds only this machine's card."""

    def seal(self, machine: str, frame: Frame) -> bytes:
        """A packet for a machine whose card has been opened."""
        context = self._frame_context(self._card, machine)
        body = msgpack.encode(frame)
        signed = self._sign_key.sign(context + body) + body
        return self.hello + SUITE.encrypt(signed, self._box_keys[machine], info=context)

    def open(self, packet: bytes) -> tuple[Card, Frame | None]:
        if not HEADER.size < len(packet) <= PACKET_BYTES_MAX or not packet.startswith(MAGIC):
            raise BadPacket(f"{len(packet)} bytes that are not a packet")
        _, version, card_bytes = HEADER.unpack_from(packet)
        if version != VERSION:
            raise OtherVersion(f"protocol version {version}")
        end = HEADER.size + card_bytes
        try:
            sender = self._read_card(packet[HEADER.size : end])
            return sender.card, self._open_frame(sender, packet[end:]) if packet[end:] else None
        except (InvalidTag, InvalidSignature) as error:
            raise BadPacket("a packet that is forged, damaged or not for this machine") from error
        except (ValueError, RecursionError) as error:
            raise BadPacket(f"a malformed packet: {error}") from error

    def _check_card(self, sealed: bytes) -> _Sender:
        signed = self._card_cipher.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], b"")
        signature, body = signed[:SIGNATURE_BYTES], signed[SIGNATURE_BYTES:]
        card, sign_key, box_key = msgpack.decode(body, type=tuple[Card, bytes, bytes])
        sender = _Sender(card, Ed25519PublicKey.from_public_bytes(sign_key), X25519PublicKey.from_public_bytes(box_key))
        sender.sign_key.verify(signature, self._context("card") + body)
        if card.machine != machine_id(sign_key):
            raise InvalidSignature
        self._box_key.exchange(sender.box_key)  # Raises for a key that nothing could be sealed to.
        self._box_keys[card.machine] = sender.box_key
        return sender

    def _open_frame(self, sender: _Sender, sealed: bytes) -> Frame:
        context = self._frame_context(sender.card, self._card.machine)
        signed = SUITE.decrypt(sealed, self._box_key, info=context)
        signature, body = signed[:SIGNATURE_BYTES], signed[SIGNATURE_BYTES:]
        sender.sign_key.verify(signature, context + body)
        return self._frames.decode(body)

    def _frame_context(self, sender: Card, recipient: str) -> bytes:
        """Names the whole card, so that nobody can put a machine's old frame behind its new card."""
        return self._context("frame", sender.machine, sender.store, str(sender.run), recipient)

    def _context(self, *words: str) -> bytes:
        return " ".join(("teammates", self._team_id, *words, "")).encode()
