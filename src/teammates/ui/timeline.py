"""The geometry of the page's timeline: a lane for each member, a bar for each request, an arrow for each message."""

from math import log1p
from typing import NamedTuple

from teammates.protocol.kinds import WORK
from teammates.protocol.messages import Message
from teammates.protocol.states import ENDINGS

AXIS = 34  # pixels above the first lane
_PADDING, _ROW = 11, 22  # of a lane, and of one bar in it
_ROWS = 6  # more bars than this at once in a lane are drawn over each other
_WIDTH, _MARGIN = 990, 24  # a short timeline is stretched to this
_TICKS_APART = 120


class Lane(NamedTuple):
    name: str
    top: int
    height: int


class Bar(NamedTuple):
    message: Message
    worker: str
    left: int  # asked
    seen: int
    right: int  # ended
    y: int


class Arrow(NamedTuple):
    message: Message
    x: int
    start: int
    ends: list[int]


class Timeline(NamedTuple):
    width: int
    height: int
    lanes: list[Lane]
    bars: list[Bar]
    arrows: list[Arrow]
    ticks: list[tuple[int, float]]


def draw(messages: list[Message], now: float) -> Timeline:
    spans = [
        (message, name, message.created_at, min(it.seen_at or end, end), end)
        for message in messages
        for name, it in message.receipts.items()
        if message.kind in WORK
        for end in [max(message.created_at, (it.ended_at or it.seen_at or 0) if it.state in ENDINGS else now)]
    ]
    x = _scale({message.created_at for message in messages} | {at for span in spans for at in span[2:]})
    direct_first = sorted(messages, key=lambda it: len(it.receipts) > 1)  # so that those who talk are neighbours
    free: dict[str, list[int]] = {name: [] for it in direct_first for name in (it.sender, *it.receipts)}
    placed = [(span, _row(free[span[1]], x[span[2]], x[span[4]])) for span in spans]
    lanes, top = {}, AXIS
    for name, rows in free.items():
        lanes[name] = Lane(name, top, 2 * _PADDING + _ROW * max(1, len(rows)))
        top += lanes[name].height
    bars = {
        (message.id, name): Bar(message, name, x[asked], max(x[asked], x[seen]), x[end], _middle(lanes[name], row))
        for (message, name, asked, seen, end), row in placed
    }

    def anchor(message: Message, name: str) -> int:
        bar = bars.get((message.task or "", name)) or bars.get((message.parent or "", name))
        return bar.y if bar else _middle(lanes[name], 0)

    arrows = [
        Arrow(it, x[it.created_at], anchor(it, it.sender), [anchor(it, to) for to in it.receipts]) for it in messages
    ]
    ticks: list[tuple[int, float]] = []
    for at, place in x.items():
        if not ticks or place - ticks[-1][0] >= _TICKS_APART:
            ticks.append((place, at))
    return Timeline(max(x.values()) + 3 * _MARGIN, top, list(lanes.values()), list(bars.values()), arrows, ticks)


def _scale(times: set[float]) -> dict[float, int]:
    """Where each moment is. Gaps are logarithmic, so that a burst and a quiet night can be read on one axis."""
    places, place, last = {}, 0.0, min(times)
    for at in sorted(times):
        place += (8 + 4 * log1p(at - last)) if at > last else 0
        places[at], last = place, at
    stretch = max(1, _WIDTH / max(place, 1))
    return {at: _MARGIN + round(place * stretch) for at, place in places.items()}


def _row(ends: list[int], left: int, right: int) -> int:
    """The first of a lane's rows that is free at `left`, which it now takes until `right`."""
    row = next((row for row, end in enumerate(ends) if end < left), len(ends))
    if row == _ROWS:
        row = ends.index(min(ends))
    ends[row : row + 1] = [max([right, *ends[row : row + 1]])]
    return row


def _middle(lane: Lane, row: int) -> int:
    return lane.top + _PADDING + _ROW * row + _ROW // 2
