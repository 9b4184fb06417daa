"""This module keeps one package's malformed `entry_points.txt` from breaking every search for entry points.

The standard library reads the files of all packages for each search, and gives up at the first bad one. The libraries
for MCP and ACP search as they load, so it is not enough to guard our own searches.
"""

from functools import cache
from importlib.metadata import Distribution, EntryPoints, distributions

_read = vars(Distribution)["entry_points"].fget


def _read_if_sound(package: Distribution) -> EntryPoints | None:
    try:
        return EntryPoints(_read(package))
    except (OSError, TypeError, ValueError):
        return None


@cache
def skip_malformed() -> None:
    """From now on, a package whose file cannot be read has no entry points in this process."""
    tolerant = property(lambda package: _read_if_sound(package) or EntryPoints())
    Distribution.entry_points = tolerant  # type: ignore[method-assign, assignment]


def malformed_packages() -> list[str]:
    """The names of the packages that are skipped."""
    return sorted({str(package.name) for package in distributions() if _read_if_sound(package) is None})
