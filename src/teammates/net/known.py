"""This module remembers the other machines' credentials, and decides which of those that arrive to believe.

A machine keeps the name that it first came with, and cannot go back to an earlier store. One that was removed can
return only with a new store, because its streams are gone.
"""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from teammates.net.envelopes import VERSION, Credential
from teammates.system import disk


class Entry(msgspec.Struct):
    """One machine in `known.json`."""

    credential: Credential = msgspec.field(name="card")  # The first with its present store. The key is version 1's.
    removed_from: str = ""  # Our store, if the machine was removed.
    version: int = 1  # Of the protocol, when it was last heard.
    hello: bytes = b""  # Its credential as a broker last showed it. Only the token of that time opens it.


class Known:
    def __init__(self, path: Path, store: str) -> None:
        self._path = path
        self._store = store
        self._entries = msgspec.json.decode(path.read_bytes(), type=dict[str, Entry]) if path.exists() else {}
        self._is_saved = True

    def admit(self, credential: Credential, own_name: str) -> Credential | None:
        """The credential under the name that is used here, or None if it is out of date or was removed."""
        entry = self._entries.get(credential.machine)
        if entry is None:
            entry = self._entries[credential.machine] = self._new_entry(credential, own_name)
            self._is_saved = False
        elif entry.credential.store != credential.store and entry.credential.run < credential.run:
            entry = self._new_entry(credential, own_name)
            self._save(entry)
        if not self._is_saved:
            with suppress(OSError):  # On a full disk the store may still have room in its log, and can greet it.
                self._save(entry)
        if entry.credential.store != credential.store or entry.removed_from == self._store:
            return None
        return replace(credential, name=entry.credential.name)

    def _new_entry(self, credential: Credential, own_name: str) -> Entry:
        return Entry(replace(credential, name=self._free_name(credential, own_name)), version=VERSION)

    def _free_name(self, credential: Credential, own_name: str) -> str:
        taken = {entry.credential.name for machine, entry in self._entries.items() if machine != credential.machine}
        if credential.name == own_name or credential.name in taken:
            return f"{credential.name[:33]}-{credential.machine[:6]}"
        return credential.name

    def remove(self, machine: str) -> None:
        if machine in self._entries:
            self._save(replace(self._entries[machine], removed_from=self._store))

    def was_removed(self, credential: Credential) -> bool:
        """Whether the user has removed this machine, with this store."""
        entry = self._entries.get(credential.machine)
        return entry is not None and entry.removed_from == self._store and entry.credential.store == credential.store

    def is_removed(self, machine: str) -> bool:
        return machine in self._entries and self._entries[machine].removed_from == self._store

    def removed(self) -> frozenset[str]:
        return frozenset(filter(self.is_removed, self._entries))

    def names(self) -> dict[str, str]:
        """The names of the machines that have been heard and not removed, by id."""
        removed = self.removed()
        return {machine: entry.credential.name for machine, entry in self._entries.items() if machine not in removed}

    def version_of(self, machine: str) -> int:
        return self._entries[machine].version if machine in self._entries else VERSION

    def note_version(self, machine: str, version: int) -> None:
        if self.version_of(machine) != version:
            self._save(replace(self._entries[machine], version=version))

    def hello_of(self, machine: str) -> bytes:
        """Empty if there is none that this version can use."""
        entry = self._entries.get(machine)
        return entry.hello if entry and entry.version == VERSION else b""

    def note_hello(self, machine: str, hello: bytes) -> None:
        if self._entries[machine].hello != hello:
            self._save(replace(self._entries[machine], hello=hello))

    def _save(self, entry: Entry) -> None:
        entries = self._entries | {entry.credential.machine: entry}
        disk.write(self._path, msgspec.json.encode(entries))
        self._entries = entries
        self._is_saved = True
