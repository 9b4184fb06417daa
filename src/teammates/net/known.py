"""Which cards to believe: a machine keeps the name that it came with, and cannot go back to an earlier store."""

from pathlib import Path

import msgspec

from teammates.net.frames import VERSION, Card
from teammates.system import disk


class Entry(msgspec.Struct):
    card: Card  # The first with its present store.
    removed_from: str = ""  # Our store, if it was removed. Its streams are gone, so it can return only with new ones.
    version: int = 1  # Of the protocol, when it was last heard.


class Known:
    def __init__(self, path: Path, store: str) -> None:
        self._path, self._store = path, store
        self._entries = msgspec.json.decode(path.read_bytes(), type=dict[str, Entry]) if path.exists() else {}

    def admit(self, card: Card, own_name: str) -> Card | None:
        """The card under the name that is used here, or None if it is out of date."""
        entry = self._entries.get(card.machine)
        if entry is None or (entry.card.store != card.store and entry.card.run < card.run):
            taken = {own_name, *(it.card.name for id, it in self._entries.items() if id != card.machine)}
            name = f"{card.name[:33]}-{card.machine[:6]}" if card.name in taken else card.name
            entry = Entry(msgspec.structs.replace(card, name=name), version=VERSION)
            self._keep(entry)
        if entry.card.store != card.store or entry.removed_from == self._store:
            return None
        return msgspec.structs.replace(card, name=entry.card.name)

    def remove(self, machine: str) -> None:
        if entry := self._entries.get(machine):
            self._keep(msgspec.structs.replace(entry, removed_from=self._store))

    def removed(self) -> frozenset[str]:
        return frozenset(machine for machine, entry in self._entries.items() if entry.removed_from == self._store)

    def names(self) -> dict[str, str]:
        """Of the machines that have been heard and not removed, by id."""
        removed = self.removed()
        return {machine: entry.card.name for machine, entry in self._entries.items() if machine not in removed}

    def version_of(self, machine: str) -> int:
        return self._entries[machine].version if machine in self._entries else VERSION

    def note_version(self, machine: str, version: int) -> None:
        if self.version_of(machine) != version:
            self._keep(msgspec.structs.replace(self._entries[machine], version=version))

    def _keep(self, entry: Entry) -> None:
        entries = self._entries | {entry.card.machine: entry}
        disk.write(self._path, msgspec.json.encode(entries))
        self._entries = entries
