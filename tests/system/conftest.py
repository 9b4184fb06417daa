"""The core's fixtures, and a stand-in for a disk that ignores case."""

import os

import pytest

from core.conftest import ana, bo, clean_environment, local  # noqa: F401


@pytest.fixture
def other_spelling(monkeypatch):
    """Gives a folder's path in capitals. As on macOS, that leads to it, is not listed, and is its own real path."""
    made = set()
    listdir = os.listdir
    monkeypatch.setattr(os.path, "realpath", lambda path, **_: os.path.abspath(path))
    monkeypatch.setattr(os, "listdir", lambda path: [name for name in listdir(path) if name not in made])

    def spell(folder):
        other = folder.with_name(folder.name.upper())
        if not other.exists():
            other.symlink_to(folder)
        made.add(other.name)
        return other

    return spell
