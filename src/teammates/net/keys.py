"""This module holds the team's secrets, which come from its token, and this machine's keys, which never leave it."""

import hashlib
import hmac
import os
import time
from pathlib import Path

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from msgspec.structs import replace

from teammates.net.copies import Mark, marks_of
from teammates.system import disk


class Secrets:
    """Each use has its own key. The labels never change, so that any two versions get far enough to say so."""

    def __init__(self, token: str, team: str) -> None:
        def derive(label: str) -> bytes:
            return hmac.digest(token.encode(), f"teammates/1/{label}".encode(), "sha256")

        # Two teams that are given one token share a broker and nothing else.
        self.broker_authority = derive("broker authority")
        self.broker_password = derive("broker password").hex()
        team = team.casefold()
        self.team_id = derive(f"id/{team}")[:16].hex()
        self.credential_key = derive(f"card/{team}")
        self.mesh_authority = derive(f"mesh authority/{team}")
        self.gossip_key = derive(f"gossip/{team}")


def machine_id(sign_key: bytes) -> str:
    """A machine is its public key, so holding the token does not let anyone claim another's id."""
    return hashlib.sha256(sign_key).digest()[:16].hex()


def family_statement(machine: str) -> bytes:
    """What an ancestor signs for a machine that was copied from it."""
    return f"teammates family {machine}".encode()


class MachineKeys(msgspec.Struct, frozen=True):
    """This machine's private keys, and the number of the link's current run. It is saved under these field names."""

    sign_seed: bytes
    box_seed: bytes
    run: int
    ancestor_seed: bytes = b""  # The signing key of the first machine, if this one began as a copy.
    marks: tuple[Mark, ...] = ()  # Of the files in which it last ran.
    store: str = ""  # With which it last ran.

    @classmethod
    def new(cls) -> "MachineKeys":
        return cls(os.urandom(32), os.urandom(32), 0)

    @classmethod
    def next_run(cls, path: Path, store: str = "") -> "MachineKeys":
        """Load or make the keys, and count one more run. The clock keeps the count rising after a restored backup."""
        last = cls._load(path)
        run = max(last.run + 1, int(time.time()))
        return replace(last, run=run, store=store)._save(path)

    @classmethod
    def become_new(cls, path: Path) -> "MachineKeys":
        """Replace the saved keys with those of a new machine in the same family. No link may be running on them."""
        return cls._load(path).descendant()._save(path)

    def descendant(self) -> "MachineKeys":
        """New keys, which can prove that they are of this machine's family."""
        return replace(self.new(), run=self.run, ancestor_seed=self.ancestor_seed or self.sign_seed)

    @classmethod
    def _load(cls, path: Path) -> "MachineKeys":
        return msgspec.json.decode(path.read_bytes(), type=cls) if path.exists() else cls.new()

    def _save(self, path: Path) -> "MachineKeys":
        disk.make_folder(path.parent)
        with disk.replacing(path) as new_file:
            marked = replace(self, marks=marks_of(Path(new_file)))
            Path(new_file).write_bytes(msgspec.json.encode(marked))
        return self._load(path)

    @property
    def family(self) -> str:
        """The id of the first machine, of which this may be a copy, or a copy of a copy."""
        first = Ed25519PrivateKey.from_private_bytes(self.ancestor_seed or self.sign_seed)
        return machine_id(first.public_key().public_bytes_raw())

    @property
    def family_proof(self) -> tuple[bytes, bytes] | None:
        """The ancestor's public key, and its signature of this machine's id."""
        if not self.ancestor_seed:
            return None
        ancestor = Ed25519PrivateKey.from_private_bytes(self.ancestor_seed)
        return ancestor.public_key().public_bytes_raw(), ancestor.sign(family_statement(self.machine))

    @property
    def sign_key(self) -> Ed25519PrivateKey:
        return Ed25519PrivateKey.from_private_bytes(self.sign_seed)

    @property
    def box_key(self) -> X25519PrivateKey:
        return X25519PrivateKey.from_private_bytes(self.box_seed)

    @property
    def machine(self) -> str:
        return machine_id(self.sign_key.public_key().public_bytes_raw())
