"""Packets: `TEAM`, the version, the length of the card, the card, and a sealed frame or nothing.

A card is signed by its machine and encrypted with a key from the token, so it proves membership. It comes in
every packet, so no packet depends on another. A frame is signed, then encrypted to its one recipient.
The card of a machine that began as a copy also holds its ancestor's signature.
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
from msgspec import Struct, msgpack

from teammates.net.frames import PACKET_BYTES_MAX, VERSION, Card, Frame, MachineId, MachineName, Number, StoreId
from teammates.net.keys import Identity, Secrets, kinship, machine_id

HEADER = struct.Struct("!4sBH")
MAGIC = b"TEAM"
NONCE_BYTES = 12
SIGNATURE_BYTES = 64
SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)


class BadPacket(Exception):
    """Malformed, oversized, forged, or meant for someone else."""


class OtherVersion(BadPacket):
    """From a link that speaks another version of the protocol."""

    def __init__(self, version: int, card: Card | None) -> None:
        super().__init__(f"protocol version {version}")
        self.version = version
        self.card = card  # None if it cannot be read, or does not prove membership.


class _AnyCard(Struct, array_like=True):
    """How a card begins in every version."""

    machine: MachineId
    name: MachineName
    store: StoreId
    run: Number


class _AnyBody(Struct, array_like=True):
    card: _AnyCard
    sign_key: bytes


class _Body(Struct, array_like=True):
    card: Card
    sign_key: bytes
    box_key: bytes
    family_proof: tuple[bytes, bytes] | None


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
        body = msgpack.encode(_Body(card, *keys, identity.family_proof))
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
        end = HEADER.size + card_bytes
        if version != VERSION:
            raise OtherVersion(version, self._card_of_any_version(packet[HEADER.size : end]))
        try:
            sender = self._read_card(packet[HEADER.size : end])
            return sender.card, self._open_frame(sender, packet[end:]) if packet[end:] else None
        except (InvalidTag, InvalidSignature) as error:
            raise BadPacket("a packet that is forged, damaged or not for this machine") from error
        except (ValueError, RecursionError) as error:
            raise BadPacket(f"a malformed packet: {error}") from error

    def _signed_body(self, sealed: bytes) -> bytes:
        """What a sealed card holds, once it is shown to come from the machine that it names."""
        signed = self._card_cipher.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], b"")
        signature, body = signed[:SIGNATURE_BYTES], signed[SIGNATURE_BYTES:]
        start = msgpack.decode(body, type=_AnyBody)
        Ed25519PublicKey.from_public_bytes(start.sign_key).verify(signature, self._context("card") + body)
        if start.card.machine != machine_id(start.sign_key):
            raise InvalidSignature
        return body

    def _card_of_any_version(self, sealed: bytes) -> Card | None:
        try:
            card = msgpack.decode(self._signed_body(sealed), type=_AnyBody).card
        except (InvalidTag, InvalidSignature, ValueError, RecursionError):
            return None
        return Card(card.machine, card.name, card.store, card.run)

    def _check_card(self, sealed: bytes) -> _Sender:
        body = msgpack.decode(self._signed_body(sealed), type=_Body)
        card = body.card
        _check_family(card, body.family_proof)
        sign_key = Ed25519PublicKey.from_public_bytes(body.sign_key)
        sender = _Sender(card, sign_key, X25519PublicKey.from_public_bytes(body.box_key))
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


def _check_family(card: Card, proof: tuple[bytes, bytes] | None) -> None:
    if card.family == card.machine:
        return
    if proof is None or machine_id(proof[0]) != card.family:
        raise InvalidSignature
    ancestor, signature = proof
    Ed25519PublicKey.from_public_bytes(ancestor).verify(signature, kinship(card.machine))
