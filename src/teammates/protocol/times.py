"""Times and durations as people write them. Inside, a time is seconds since 1970."""

import re
import time

from teammates.protocol.errors import Usage

_UNITS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SPANS = ((86_400, "d", 3600, "h"), (3600, "h", 60, "m"), (60, "m", 1, "s"))
_CENTURY = 100 * 365 * 86_400
_PART = r"(\d{1,9}(?:\.\d+)?) ?(ms|[smhdw]|$)"


def moment(text: str | float, now: float, direction: int = 1) -> float:
    """`90s`, `1h30m` or a number of seconds from now (or ago, with direction -1); or an ISO 8601 time."""
    text = _as_text(text)
    seconds = _seconds_in(text)
    if seconds is not None:
        return now + direction * seconds
    from datetime import datetime

    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise Usage("bad_time", f"{text!r} is not a time. Write 90s, 10m, 12h, 30d or 2030-01-31T17:00Z.") from None


def duration(text: str | float) -> float:
    """`90s`, `1h30m` or a number of seconds, which must be more than none."""
    seconds = _seconds_in(_as_text(text))
    if not seconds:
        raise Usage("bad_time", f"{text!r} is not a length of time. Write 90s, 30m or 2h.")
    return seconds


def _as_text(time: str | float) -> str:
    return time.strip() if isinstance(time, str) else f"{time:f}"


def _seconds_in(text: str) -> float | None:
    if not re.fullmatch(f"(?:{_PART} ?)+", text, re.IGNORECASE):
        return None
    seconds = sum(float(count) * _UNITS[unit] for count, unit in re.findall(_PART, text.lower()))
    return min(seconds, _CENTURY)


def iso(at: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(at)) + f".{int(at % 1 * 1000):03}Z"


def span(seconds: float) -> str:
    """A duration in at most two units: `45s`, `6m 18s`, `3h 5m`, `2d 4h`."""
    whole = max(0, int(seconds))
    for size, unit, smaller_size, smaller_unit in _SPANS:
        if whole >= size:
            remainder = whole % size // smaller_size
            return f"{whole // size}{unit} {remainder}{smaller_unit}" if remainder else f"{whole // size}{unit}"
    return f"{whole}s"


def in_words(seconds: int) -> str:
    """A limit as a notice states it: `20 minutes`, `24 hours`, `7 days`."""
    for size, unit in ((86_400, "days"), (3600, "hours"), (60, "minutes")):
        if seconds > size and seconds % size == 0:
            return f"{seconds // size} {unit}"
    return f"{seconds} seconds"
