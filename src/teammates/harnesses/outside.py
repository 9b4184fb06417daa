"""This module loads the harnesses that other packages add to the catalog, by an entry point."""

import re
from importlib.metadata import EntryPoint, entry_points

from teammates.harnesses import built_in
from teammates.harnesses.entry import Harness
from teammates.protocol.errors import TeamError
from teammates.system.entry_points import malformed_packages, skip_malformed
from teammates.text.escaping import line

GROUP = "teammates.harnesses"


def names() -> set[str]:
    """The names that other packages declare. No package is imported for this."""
    skip_malformed()
    return entry_points(group=GROUP).names


def unreadable() -> list[str]:
    """A sentence about each package of which it cannot be told whether it adds a harness."""
    return [
        f"The entry_points.txt of {line(package)} is malformed, so any harness that it adds is left out."
        for package in malformed_packages()
    ]


def load(name: str) -> Harness:
    """The entry for one of `names`, or a `TeamError` that says which package is at fault, and how."""
    skip_malformed()
    points = list(entry_points(group=GROUP, name=name))
    if any(harness.name == name for harness in built_in.HARNESSES):
        raise _unusable(points, "a built-in harness has that name")
    if len(points) > 1:
        raise _unusable(points, "more than one package gives that name, so uninstall all but one")
    try:
        entry: Harness = points[0].load()
    except (Exception, SystemExit) as error:
        raise _unusable(points, f"loading {points[0].value} raised {error!r}") from None
    mistake = _mistake_in(entry, name)
    if mistake:
        raise _unusable(points, mistake)
    return entry


def _mistake_in(entry: object, name: str) -> str | None:
    if not isinstance(entry, Harness):
        return f"its entry point must be a Harness, and is a {type(entry).__name__}"
    if entry.name != name:
        return f"its entry has another name, {entry.name!r}"
    if name != name.lower():
        return "its name must be in lower case"
    if not isinstance(entry.program, str | None):
        return "`program` must be the name of a program"
    if not isinstance(entry.oldest, str) or not re.fullmatch(r"\d+(\.\d+){0,2}", entry.oldest):
        return "`oldest` must be a version such as '1.2.0'"
    if entry.interactive is None and entry.headless is None:
        return "it has neither `interactive` nor `headless`"
    if not all(start is None or callable(start) for start in (entry.interactive, entry.headless, entry.fallback)):
        return "`interactive`, `headless` and `fallback` must be functions"
    if not (entry.resume is None or callable(entry.resume)):
        return "`resume` must be a function"
    return None


def _unusable(points: list[EntryPoint], why: str) -> TeamError:
    packages = " and ".join(sorted(point.dist.name for point in points if point.dist))
    return TeamError("bad_harness", line(f"The harness {points[0].name} from {packages} cannot be used: {why}.", 600))
