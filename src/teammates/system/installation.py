"""A process may outlive the package that it runs. This module says whether that has been removed or replaced."""

import os
import sys


def is_present() -> bool:
    return os.path.exists(__file__) and os.path.exists(sys.executable)


def installed_at() -> float:
    """When the present version was installed: an installer writes the list of the package's files last."""
    from importlib import metadata  # slow to import

    records = [path for path in metadata.files("teammates") or () if path.name == "RECORD"]
    return os.path.getmtime(records[0].locate()) if records else 0
