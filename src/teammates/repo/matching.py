"""When a plan is sent again, this finds the task that each item already has.

Items have no ids, so they are known by their words. Each rule pairs what the rules before it have left:

1. the same words under the same heading, and then under any;
2. the same first line;
3. for a task that was answered, a first line that has only had a suffix added, such as `(done)`;
4. for an open task, the first line that shares most words with its own, if that is half; and then the same place;
5. for a task that was canceled, the same words.

A task that has failed is no item's, as that item is to be sent again. Rules 1, 2 and 4 find which item it was.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable

from teammates.protocol.repository import Planned
from teammates.repo.items import Item, title, wording

Key = Callable[[Item | Planned], Hashable]

_ALIKE = 0.5  # the part of their words that two first lines must share
_SUFFIX = re.compile(r" ?(?:[,;:.!](?= |$)|(?<= )[^\w`\"'])")  # what sets a suffix off from the words before it
_LOOSER_KEYS: tuple[Key, ...] = (
    lambda it: wording(it.text),
    lambda it: (title(it.text), it.heading),
    lambda it: title(it.text),
)


def exactly(it: Item | Planned) -> Hashable:
    return wording(it.text), it.heading


def match(items: list[Item], sent: list[Planned], is_whole: bool) -> dict[int, Planned]:
    """The task of each item that has one, by place. Only in a plan that `is_whole` can an item be reworded."""
    pairs = _Pairs([item for item in items if item.text])
    still_open = [task for task in sent if task.state is None]
    answered = [task for task in sent if task.state == "answered"]
    pairs.by(exactly, still_open + answered)
    # An item that was sent in these very words is not another item's answered task, however alike they are.
    known = {exactly(task) for task in sent}
    unknown = {item.place for item in items if exactly(item) not in known}
    for key in _LOOSER_KEYS:
        pairs.by(key, still_open)
        pairs.by(key, answered, unknown)
    pairs.by_suffix(answered, unknown)
    if is_whole:
        pairs.by_likeness(still_open)
        pairs.by(lambda it: it.place, still_open, {item.place for item in items if item.is_wanted} & unknown)
    pairs.by(lambda it: wording(it.text), [task for task in sent if task.state == "canceled"])
    return pairs.found


def has_failed(task: Planned) -> bool:
    """Whether it has ended with no answer, and not because somebody wanted that."""
    return task.state not in (None, "answered", "canceled", "superseded")


def reworded(items: list[Item], sent: list[Planned], matched: dict[int, Planned], is_whole: bool) -> dict[int, Planned]:
    """The failed task of each item that has been given other words since, by place."""
    latest = {exactly(task): task for task in sent}
    listed = {exactly(item) for item in items}
    failed = [task for key, task in latest.items() if key not in listed and task.lane and has_failed(task)]
    left = [item for item in items if item.is_wanted and item.place not in matched and exactly(item) not in latest]
    pairs = _Pairs(left)
    for key in _LOOSER_KEYS:
        pairs.by(key, failed)
    if is_whole:
        pairs.by_likeness(failed)
    if is_whole and listed & latest.keys():  # or it is another list, in the same file
        pairs.by(lambda it: it.place, failed)
    return pairs.found


class _Pairs:
    def __init__(self, items: list[Item]) -> None:
        self.found: dict[int, Planned] = {}
        self._items = items
        self._taken: set[str | None] = set()

    def _left(self, tasks: list[Planned], places: set[int] | None = None) -> tuple[list[Item], list[Planned]]:
        items = [item for item in self._items if item.place not in self.found]
        if places is not None:
            items = [item for item in items if item.place in places]
        tasks = [task for task in tasks if task.task not in self._taken]
        return (items, tasks) if items and tasks else ([], [])

    def _pair(self, item: Item, task: Planned) -> None:
        if item.place not in self.found and task.task not in self._taken:
            self.found[item.place] = task
            self._taken.add(task.task)

    def by(self, key: Key, tasks: list[Planned], places: set[int] | None = None) -> None:
        """Pair those with equal keys. Of several, the first go together, and ticked items are the first left out."""
        items, tasks = self._left(tasks, places)
        groups: dict[Hashable, tuple[list[Item], list[Planned]]] = defaultdict(lambda: ([], []))
        for item in items:
            groups[key(item)][0].append(item)
        for task in tasks:
            groups[key(task)][1].append(task)
        for items, tasks in groups.values():
            old_places = {task.place for task in tasks}
            items = sorted(items, key=lambda item: (item.is_ticked, item.place not in old_places))[: len(tasks)]
            tasks = sorted(tasks[: len(items)], key=lambda task: task.place)
            for item, task in zip(sorted(items, key=lambda item: item.place), tasks, strict=True):
                self._pair(item, task)

    def by_suffix(self, tasks: list[Planned], places: set[int]) -> None:
        items, tasks = self._left(tasks, places)
        by_title = {title(task.text): task for task in tasks}
        for item in items:
            words = title(item.text)[:500]
            for suffix in _SUFFIX.finditer(words):
                if task := by_title.get(words[: suffix.start()].rstrip()):
                    self._pair(item, task)

    def by_likeness(self, tasks: list[Planned]) -> None:
        items, tasks = self._left(tasks)
        old = [(_words(task), task) for task in tasks]
        best = []
        for item in items:
            words = _words(item)
            likeness = [2 * len(words & others) / (len(words) + len(others)) for others, _ in old]
            most = max(likeness)
            alike = [task for score, (_, task) in zip(likeness, old, strict=True) if score == most]
            if most >= _ALIKE:
                best.append((most, item, min(alike, key=lambda task: abs(task.place - item.place))))
        for _, item, task in sorted(best, key=lambda it: (-it[0], abs(it[1].place - it[2].place))):
            self._pair(item, task)


def _words(it: Item | Planned) -> set[str]:
    return set(re.findall(r"\w+", title(it.text)[:200].lower())) or {it.text}
