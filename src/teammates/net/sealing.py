"""This module seals envelopes into packets, and opens them again.

A packet is `TEAM`, the version, the length of the credential, the credential, and a sealed envelope or nothing.

A credential is signed by its machine and encrypted with a key from the token, so it proves membership. It comes in
every packet, so no packet depends on another. If the machine began as a copy, it also holds the ancestor's signature.
An envelope is signed, then encrypted to its one recipient.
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

from teammates.net.envelopes import (
    PACKET_BYTES_MAX,
    VERSION,
    Credential,
    Envelope,
    MachineId,
    MachineName,
    Number,
    StoreId,
)
from teammates.net.keys import MachineKeys, Secrets, family_statement, machine_id

HEADER = struct.Struct("!4sBH")
MAGIC = b"TEAM"
NONCE_BYTES = 12
SIGNATURE_BYTES = 64
SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)

# These words are part of what is signed, so that no signature can serve for another purpose. They never change,
# because any two versions must be able to check each other's credentials.
_FOR_CREDENTIAL = "card"
_FOR_ENVELOPE = "frame"


class BadPacket(Exception):
    """Malformed, oversized, forged, or meant for someone else."""


class OtherVersion(BadPacket):
    """From a link that speaks another version of the protocol."""

    def __init__(self, version: int, credential: Credential | None) -> None:
        super().__init__(f"protocol version {version}")
        self.version = version
        self.credential = credential  # None if it cannot be read, or does not prove membership.


class _AnyCredential(Struct, array_like=True):
    """How a credential begins in every version."""

    machine: MachineId
    name: MachineName
    store: StoreId
    run: Number


class _AnyBody(Struct, array_like=True):
    """How `_Body` begins in every version."""

    credential: _AnyCredential
    sign_key: bytes


class _Body(Struct, array_like=True):
    """What a machine signs: its credential, with its public keys."""

    credential: Credential
    sign_key: bytes
    box_key: bytes
    family_proof: tuple[bytes, bytes] | None


class _Sender(NamedTuple):
    credential: Credential
    sign_key: Ed25519PublicKey
    box_key: X25519PublicKey


class Sealer:
    def __init__(self, secrets: Secrets, identity: MachineKeys, credential: Credential) -> None:
        self._team_id = secrets.team_id
        self._credential = credential
        self._sign_key = identity.sign_key
        self._box_key = identity.box_key
        self._credential_cipher = ChaCha20Poly1305(secrets.credential_key)
        self._box_keys: dict[str, X25519PublicKey] = {}
        self._read_credential = lru_cache(maxsize=4096)(self._check_credential)
        self._envelopes = msgpack.Decoder(Envelope)
        self.hello = self._make_hello(identity)  # A packet that holds only this machine's credential.

    def _make_hello(self, identity: MachineKeys) -> bytes:
        sign_key = self._sign_key.public_key().public_bytes_raw()
        box_key = self._box_key.public_key().public_bytes_raw()
        body = msgpack.encode(_Body(self._credential, sign_key, box_key, identity.family_proof))
        signed = self._sign_key.sign(self._context(_FOR_CREDENTIAL) + body) + body
        nonce = os.urandom(NONCE_BYTES)
        sealed = nonce + self._credential_cipher.encrypt(nonce, signed, b"")
        return HEADER.pack(MAGIC, VERSION, len(sealed)) + sealed

    def seal(self, machine: str, envelope: Envelope) -> bytes:
        """A packet for a machine whose credential has been opened."""
        context = self._envelope_context(self._credential, machine)
        body = msgpack.encode(envelope)
        signed = self._sign_key.sign(context + body) + body
        return self.hello + SUITE.encrypt(signed, self._box_keys[machine], info=context)

    def open(self, packet: bytes) -> tuple[Credential, Envelope | None]:
        """Who sent a packet, and what it says. Raises BadPacket."""
        if not HEADER.size < len(packet) <= PACKET_BYTES_MAX or not packet.startswith(MAGIC):
            raise BadPacket(f"{len(packet)} bytes that are not a packet")
        _, version, credential_bytes = HEADER.unpack_from(packet)
        end = HEADER.size + credential_bytes
        if version != VERSION:
            raise OtherVersion(version, self._credential_of_any_version(packet[HEADER.size : end]))
        try:
            sender = self._read_credential(packet[HEADER.size : end])
            envelope = self._open_envelope(sender, packet[end:]) if len(packet) > end else None
            return sender.credential, envelope
        except (InvalidTag, InvalidSignature) as error:
            raise BadPacket("a packet that is forged, damaged or not for this machine") from error
        except (ValueError, RecursionError) as error:
            raise BadPacket(f"a malformed packet: {error}") from error

    def _signed_body(self, sealed: bytes) -> bytes:
        """What a sealed credential holds, once it is shown to come from the machine that it names."""
        signed = self._credential_cipher.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], b"")
        signature, body = signed[:SIGNATURE_BYTES], signed[SIGNATURE_BYTES:]
        start = msgpack.decode(body, type=_AnyBody)
        Ed25519PublicKey.from_public_bytes(start.sign_key).verify(signature, self._context(_FOR_CREDENTIAL) + body)
        if start.credential.machine != machine_id(start.sign_key):
            raise InvalidSignature
        return body

    def _credential_of_any_version(self, sealed: bytes) -> Credential | None:
        try:
            credential = msgpack.decode(self._signed_body(sealed), type=_AnyBody).credential
        except (InvalidTag, InvalidSignature, ValueError, RecursionError):
            return None
        return Credential(credential.machine, credential.name, credential.store, credential.run)

    def _check_credential(self, sealed: bytes) -> _Sender:
        body = msgpack.decode(self._signed_body(sealed), type=_Body)
        credential = body.credential
        _check_family(credential, body.family_proof)
        sign_key = Ed25519PublicKey.from_public_bytes(body.sign_key)
        sender = _Sender(credential, sign_key, X25519PublicKey.from_public_bytes(body.box_key))
        self._box_key.exchange(sender.box_key)  # Raises for a key that nothing could be sealed to.
        self._box_keys[credential.machine] = sender.box_key
        return sender

    def _open_envelope(self, sender: _Sender, sealed: bytes) -> Envelope:
        context = self._envelope_context(sender.credential, self._credential.machine)
        signed = SUITE.decrypt(sealed, self._box_key, info=context)
        signature, body = signed[:SIGNATURE_BYTES], signed[SIGNATURE_BYTES:]
        sender.sign_key.verify(signature, context + body)
        return self._envelopes.decode(body)

    def _envelope_context(self, sender: Credential, recipient: str) -> bytes:
        """Names the whole credential, so that nobody can put a machine's old envelope behind its new credential."""
        return self._context(_FOR_ENVELOPE, sender.machine, sender.store, str(sender.run), recipient)

    def _context(self, *words: str) -> bytes:
        return " ".join(("teammates", self._team_id, *words, "")).encode()


def _check_family(credential: Credential, proof: tuple[bytes, bytes] | None) -> None:
    if credential.family == credential.machine:
        return
    if proof is None:
        raise InvalidSignature
    ancestor, signature = proof
    if machine_id(ancestor) != credential.family:
        raise InvalidSignature
    Ed25519PublicKey.from_public_bytes(ancestor).verify(signature, family_statement(credential.machine))
