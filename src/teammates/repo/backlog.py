"""This reads a plan, in Markdown or JSON, and refuses one that cannot be sent as it stands."""

import graphlib
import heapq
import json
import re

from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.messages import storable
from teammates.repo import items, markdown
from teammates.repo.items import Backlog, Item

_JSON_START = re.compile(r'\s*+(?:\[\s*+(?:["{]|\]\s*+\Z)|\{\s*+")')
_SHOWN_OF_CYCLE = 12


def read(data: bytes, name: str = "") -> Backlog:
    """`name` is the file's, if it has one."""
    text = _decoded(data)
    is_json = (name.lower().endswith(".json") and text.strip()) or _JSON_START.match(text)
    backlog = _from_json(text) if is_json else markdown.parse(text)
    if not any(item.text for item in backlog.items):
        problem = "The plan has no items. Begin a line with `- ` for each task, outside any quote or block of code."
        raise Refused("empty_plan", "The plan is an empty list." if is_json else problem)
    wanted = [item for item in backlog.items if item.is_wanted]
    if len(wanted) > limits.PLAN_ITEMS:
        raise _too_large(f"has {len(wanted):,} items to do, and the limit is {limits.PLAN_ITEMS:,}")
    _check_bodies(backlog, wanted)
    for item in wanted:
        _check_after(item, len(backlog.items))
    in_order(backlog)
    return backlog


def body_of(backlog: Backlog, item: Item) -> str:
    """The text of an item's task. The item comes first, since a model is shown only the start of a long body."""
    parts = [item.text]
    if item.sections:
        headings = "\n\n".join(item.sections)
        parts.append(f"--- For context, the heading that this task is under in its plan ---\n{headings}")
    if backlog.opening:
        parts.append(f"--- For context, the plan's opening text ---\n{backlog.opening}")
    return "\n\n".join(parts)


def in_order(backlog: Backlog) -> list[Item]:
    """The items in the file's order, except that each follows those that it comes after."""
    sorter = graphlib.TopologicalSorter({item.place: item.needs if item.is_wanted else [] for item in backlog.items})
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        shown = " after ".join(map(str, cycle[:_SHOWN_OF_CYCLE]))
        more = " and so on" if len(cycle) > _SHOWN_OF_CYCLE else ""
        problem = f"these items wait for each other in a cycle: {shown}{more}"
        raise items.broken(backlog.items[cycle[0] - 1].where, problem) from None
    ordered = []
    ready: list[int] = []
    while sorter.is_active():
        for place in sorter.get_ready():
            heapq.heappush(ready, place)
        place = heapq.heappop(ready)
        sorter.done(place)
        ordered.append(backlog.items[place - 1])
    return ordered


def _too_large(problem: str) -> Refused:
    return Refused("limit", f"The plan {problem}. Split it into several files. Nothing was sent.")


def _decoded(data: bytes) -> str:
    if len(data) > limits.PLAN_BYTES:
        raise _too_large(f"is over the limit of {limits.PLAN_BYTES >> 20} MiB")
    advice = "this is not UTF-8 text. Save the file as that"
    try:
        text = re.sub("\r\n?", "\n", data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise items.broken(f"line {line}", advice) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise items.broken(f"line {line}", advice)
    if text.count("\n") > limits.PLAN_LINES:
        raise _too_large(f"is over the limit of {limits.PLAN_LINES:,} lines")
    return text.replace("\ufeff", "")  # files that were joined have one each


def _from_json(text: str) -> Backlog:
    try:
        entries = json.loads(text, parse_int=float)  # a very long integer would be an error of another kind
    except json.JSONDecodeError as error:
        raise items.broken(f"line {error.lineno}", _json_mistake(error)) from None
    except RecursionError:
        raise items.broken("line 1", "this is nested too deeply") from None
    if not isinstance(entries, list):
        raise items.broken("line 1", "JSON must be a list, of strings or of objects with `title` and `body`")
    if len(entries) > limits.PLAN_LINES:
        raise _too_large(f"has {len(entries):,} items, and the limit is {limits.PLAN_ITEMS:,} that are to do")
    return Backlog([_json_item(place, entry) for place, entry in enumerate(entries, 1)])


def _json_mistake(error: json.JSONDecodeError) -> str:
    found = error.doc[error.pos : error.pos + 20].partition("\n")[0]
    return f"this is not valid JSON at column {error.colno} ({error.msg}, but found {found!r})"


def _json_item(place: int, entry: object) -> Item:
    where = f"item {place}"
    match {"title": entry} if isinstance(entry, str) else entry:
        case {"title": str(title), **rest} if isinstance(rest.get("body"), str | None):
            text = storable(f"{title.strip()}\n\n{rest.get('body') or ''}").replace("\r\n", "\n").strip()
            is_closed = rest.get("state") in ("CLOSED", "closed")
            # In an issue, `#12` is another issue.
            return Item(place, where, text, is_closed, items.after_in(text, hash_means_place=isinstance(entry, str)))
    raise items.broken(where, "this must be a string, or an object whose `title` and `body` are strings")


def _check_bodies(backlog: Backlog, wanted: list[Item]) -> None:
    total = 0
    for item in wanted:
        size = len(body_of(backlog, item).encode())
        total += size
        if size > limits.BODY_BYTES:
            raise _too_large(f"has a task that is over the limit of {limits.BODY_BYTES >> 20} MiB, at {item.where}")
        if total > limits.PLAN_TASKS_BYTES:
            limit = f"{limits.PLAN_TASKS_BYTES >> 20} MiB"
            raise _too_large(f"makes tasks that are over the limit of {limit} in all, as each has its opening text")


def _check_after(item: Item, count: int) -> None:
    for places in item.after:
        for place in (places[0], places[-1]):
            if not 1 <= place <= count:
                raise items.broken(item.where, f"this comes after {place}, but the items go from 1 to {count}")
        if item.place in places:
            raise items.broken(item.where, f"this is item {item.place} of the file, so it comes after itself")
    if any(len(places) > limits.DEPENDENCIES for places in item.after) or len(item.needs) > limits.DEPENDENCIES:
        raise items.broken(item.where, f"an item may come after {limits.DEPENDENCIES} others at most")
