"""This module writes the files of a plugin into a folder from which a harness can load them."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path


def unpack(home: str, files: Mapping[str, str], among: str = ".plugins") -> str:
    """A folder with these files in it, for a harness to load. It never changes, so that no running agent reloads."""
    folder = Path(home, among, hashlib.sha256(repr(files).encode()).hexdigest()[:16])
    if not folder.exists():
        folder.parent.mkdir(0o700, exist_ok=True)
        write_folder(folder, files)
    return str(folder)


def write_folder(folder: Path, files: Mapping[str, str]) -> None:
    """It appears whole, or not at all."""
    draft = tempfile.mkdtemp(dir=folder.parent)
    for name, text in files.items():
        Path(draft, name).parent.mkdir(exist_ok=True)
        Path(draft, name).write_text(text, "utf-8", "replace")
    try:
        os.rename(draft, folder)
    except OSError:  # another process was quicker
        shutil.rmtree(draft)
