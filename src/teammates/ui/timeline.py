"""This module lays out the page's timeline: a track per member, a bar per request, and an arrow per message.

All positions and sizes are in pixels.
"""

from math import log1p
from typing import NamedTuple

from teammates.protocol.kinds import WORK
from teammates.protocol.messages import Message, Receipt
from teammates.protocol.states import ENDINGS

_AXIS_HEIGHT = 34
_TRACK_PADDING = 11
_ROW_HEIGHT = 22  # A track has a row for each bar that is in it at one time.
_MOST_ROWS = 6  # More bars than this at one time are drawn over each other.
_LEAST_WIDTH = 990  # A shorter timeline is stretched.
_MARGIN = 24
_TICKS_APART = 120


class Track(NamedTuple):
    """The horizontal band of one member."""

    name: str
    top: int
    height: int

    def middle_of(self, row: int) -> int:
        return self.top + _TRACK_PADDING + _ROW_HEIGHT * row + _ROW_HEIGHT // 2


class Bar(NamedTuple):
    """One worker's time with a request: it is asked at `left`, sees it at `seen`, and is done at `right`."""

    message: Message
    worker: str
    left: int
    seen: int
    right: int
    y: int


class Arrow(NamedTuple):
    """A message, from the height of its sender to that of each recipient."""

    message: Message
    x: int
    start: int
    ends: list[int]


class Timeline(NamedTuple):
    width: int
    height: int
    tracks: list[Track]
    bars: list[Bar]
    arrows: list[Arrow]
    ticks: list[tuple[int, float]]  # Each is a position, and the time there.


class _Work(NamedTuple):
    """The times that a bar is drawn from."""

    request: Message
    worker: str
    seen_at: float
    ended_at: float


def draw(messages: list[Message], now: float) -> Timeline:
    all_work = [
        _work(message, worker, receipt, now)
        for message in messages
        if message.kind in WORK
        for worker, receipt in message.receipts.items()
    ]
    times = {message.created_at for message in messages}
    times |= {time for work in all_work for time in (work.seen_at, work.ended_at)}
    x_of = _scale(times)
    row_ends: dict[str, list[int]] = {name: [] for name in _members(messages)}
    rows = [_take_row(row_ends[work.worker], x_of[work.request.created_at], x_of[work.ended_at]) for work in all_work]
    tracks = _tracks({name: len(ends) for name, ends in row_ends.items()})
    bars = {
        (work.request.id, work.worker): _bar(work, x_of, tracks[work.worker].middle_of(row))
        for work, row in zip(all_work, rows, strict=True)
    }

    def y_of(message: Message, name: str) -> int:
        """An arrow touches the bar of the request that it belongs to, if the member has one."""
        bar = bars.get((message.task or "", name)) or bars.get((message.parent or "", name))
        return bar.y if bar else tracks[name].middle_of(0)

    arrows = []
    for message in messages:
        ends = [y_of(message, recipient) for recipient in message.receipts]
        arrows.append(Arrow(message, x_of[message.created_at], y_of(message, message.sender), ends))
    width = max(x_of.values()) + 3 * _MARGIN
    height = _AXIS_HEIGHT + sum(track.height for track in tracks.values())
    return Timeline(width, height, list(tracks.values()), list(bars.values()), arrows, _ticks(x_of))


def _work(request: Message, worker: str, receipt: Receipt, now: float) -> _Work:
    ended_at = now
    if receipt.state in ENDINGS:
        ended_at = receipt.ended_at or receipt.seen_at or 0
    ended_at = max(ended_at, request.created_at)
    return _Work(request, worker, min(receipt.seen_at or ended_at, ended_at), ended_at)


def _bar(work: _Work, x_of: dict[float, int], y: int) -> Bar:
    left = x_of[work.request.created_at]
    return Bar(work.request, work.worker, left, max(left, x_of[work.seen_at]), x_of[work.ended_at], y)


def _members(messages: list[Message]) -> list[str]:
    """Messages to one recipient decide the order, so that those who talk to each other are neighbours."""
    direct_first = sorted(messages, key=lambda message: len(message.receipts) > 1)
    return list(dict.fromkeys(name for message in direct_first for name in (message.sender, *message.receipts)))


def _tracks(row_counts: dict[str, int]) -> dict[str, Track]:
    tracks = {}
    top = _AXIS_HEIGHT
    for name, count in row_counts.items():
        tracks[name] = Track(name, top, 2 * _TRACK_PADDING + _ROW_HEIGHT * max(1, count))
        top += tracks[name].height
    return tracks


def _scale(times: set[float]) -> dict[float, int]:
    """Where each moment is. Gaps are logarithmic, so that a burst and a quiet night can be read on one axis."""
    positions = {}
    position = 0.0
    previous = min(times)
    for time in sorted(times):
        if time > previous:
            position += 8 + 4 * log1p(time - previous)
        positions[time] = position
        previous = time
    stretch = max(1, _LEAST_WIDTH / max(position, 1))
    return {time: _MARGIN + round(position * stretch) for time, position in positions.items()}


def _take_row(row_ends: list[int], left: int, right: int) -> int:
    """Find the first of a track's rows that is free at `left`, and take it until `right`."""
    for row, end in enumerate(row_ends):
        if end < left:
            row_ends[row] = right
            return row
    if len(row_ends) < _MOST_ROWS:
        row_ends.append(right)
        return len(row_ends) - 1
    row = row_ends.index(min(row_ends))
    row_ends[row] = max(row_ends[row], right)
    return row


def _ticks(x_of: dict[float, int]) -> list[tuple[int, float]]:
    ticks: list[tuple[int, float]] = []
    for time, x in x_of.items():
        if not ticks or x - ticks[-1][0] >= _TICKS_APART:
            ticks.append((x, time))
    return ticks
