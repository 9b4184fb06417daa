"""This sends what a plan still needs: items that are new, have failed or have changed, and those that come after."""

import os
from collections import defaultdict
from typing import Literal, NamedTuple

from teammates.api.codebase import Codebase
from teammates.protocol.messages import Message, path_as_text
from teammates.protocol.names import key_of
from teammates.protocol.repository import Planned
from teammates.protocol.states import BEGUN, PROPOSED
from teammates.repo import matching
from teammates.repo.backlog import body_of, in_order
from teammates.repo.items import Backlog, Item, wording
from teammates.repo.mentions import TrackedFiles

DEFAULT_LABEL = "@dev"
PIPED = "-"  # the name of every plan that comes from no file

Fate = Literal[
    # It is sent:
    "new",
    "again",  # its last task ended with no answer
    "changed",  # its open task is superseded
    "redirected",  # the same, as it now comes after other tasks or goes to another label
    # It is not:
    "ticked",
    "open",
    "done",
    "changed_since_done",
    "changed_while_landing",
    "canceled",
    "held_back",  # it comes after one that was canceled
]
_SENT: tuple[Fate, ...] = ("new", "again", "changed", "redirected")
LEFT_UNDONE: tuple[Fate, ...] = ("canceled", "held_back")


class Sending(NamedTuple):
    """What one sending of a plan has done."""

    plan: str
    label: str
    sent: list[Message]  # in the file's order
    fates: dict[Fate, list[int]]  # the places of the items
    shared: dict[str, list[int]]  # each file that several items name, with their places
    all_tasks: list[str]  # the ids of all the tasks that the plan has ever sent
    open_tasks: list[str]  # of those that are open now
    unlisted: list[Planned]  # the open tasks whose items have been ticked or deleted
    set_aside: list[str]  # the ids of the superseded tasks that had been begun
    moved_from: str | None = None  # the name that the plan had until now


def name_of(path: str) -> str:
    """What a plan is remembered by, however its file is named."""
    is_file = path != PIPED and os.path.isfile(path)
    return path_as_text(os.path.realpath(path)) if is_file else PIPED


def send(
    codebase: Codebase, sender: str | None, plan: str, backlog: Backlog, to: str | None, limit: float | None = None
) -> Sending:
    """It is one transaction, so a refusal sends nothing, and two that run at once send nothing twice."""
    tracked = TrackedFiles.of(codebase)
    files = {item.place: tracked.named_in(item.text) for item in backlog.items if item.is_wanted}
    former = _former_name(codebase, plan, backlog)
    sender_of_plan = _Sender(codebase, sender, plan, backlog, to, files, limit)
    with codebase.team.transaction():
        if former:
            codebase.rename_plan(former, plan)
        return sender_of_plan.send()._replace(moved_from=former)


def sent_again(codebase: Codebase) -> set[str | None]:
    """The tasks, of all plans, whose items have been sent again since."""
    found: set[str | None] = set()
    for plan in codebase.plans():
        tasks = codebase.planned(plan)
        latest = {matching.exactly(task): task for task in tasks}
        found |= {task.task for task in tasks if task is not latest[matching.exactly(task)]}
    return found


def _former_name(codebase: Codebase, plan: str, backlog: Backlog) -> str | None:
    """A file that has been moved is known by its items: it shares most of them with a plan whose file is gone."""
    names = codebase.plans()
    if plan == PIPED or plan in names:
        return None
    for name in names:
        if name != PIPED and (not os.path.exists(name) or os.path.samefile(name, plan)):
            old = [task for task in codebase.planned(name) if task.state in (None, "answered", "canceled")]
            shared = matching.match(backlog.items, old, is_whole=False)
            if 2 * len(shared) > min(len(old), len(backlog.items)):
                return name
    return None


def _failures_like(last: Planned | None, earlier: list[Planned]) -> list[str]:
    """The ids of all the tasks that have failed in the words of this one."""
    same = [task for task in earlier if matching.exactly(task) == matching.exactly(last)] if last else []
    return [task.task for task in same if task.task and matching.has_failed(task)]


class _Sender:
    def __init__(
        self,
        codebase: Codebase,
        sender: str | None,
        plan: str,
        backlog: Backlog,
        to: str | None,
        files: dict[int, tuple[str, ...]],
        limit: float | None,
    ) -> None:
        self._codebase = codebase
        self._sender = sender
        self._plan = plan
        self._backlog = backlog
        self._to = to
        self._files = files
        self._limit = limit
        self._fates: dict[int, Fate] = {}
        self._sent: dict[int, Message] = {}
        self._matched: dict[int, Planned] = {}
        self._answered: set[str | None] = set()

    def send(self) -> Sending:
        earlier = self._codebase.planned(self._plan)
        is_whole = self._plan != PIPED
        self._matched = matching.match(self._backlog.items, earlier, is_whole)
        reworded = matching.reworded(self._backlog.items, earlier, self._matched, is_whole)
        self._answered = {task.task for task in earlier if task.state == "answered"}
        ended = {matching.exactly(task): task for task in earlier if task.state not in (None, "answered")}
        for item in in_order(self._backlog):
            if not item.text:
                continue
            last = self._matched.get(item.place) or ended.get(matching.exactly(item)) or reworded.get(item.place)
            fate = self._fate(item, last is not None)
            self._fates[item.place] = fate
            if fate in _SENT:
                self._send(item, last, _failures_like(reworded.get(item.place), earlier))
        return self._summary()

    def _fate(self, item: Item, was_sent: bool) -> Fate:
        task = self._matched.get(item.place)
        if item.is_ticked:
            return "ticked"
        if task and task.state == "canceled":
            return "canceled"
        is_changed = task is not None and wording(task.text) != wording(item.text)
        if task and task.state == "answered":
            if not is_changed:
                return "done"
            change = self._codebase.change_of(task.task or "")
            has_done_nothing = change is not None and change.is_empty
            if not has_done_nothing:
                return "changed_since_done"
            task = None
            was_sent = False
        if task and task.lane == "landing":
            return "changed_while_landing" if is_changed else "open"
        if any(self._fates.get(place) in LEFT_UNDONE for place in item.needs):
            return "held_back"
        if task is None:
            return "again" if was_sent else "new"
        if is_changed:
            return "changed"
        return "redirected" if self._is_misdirected(item, task) else "open"

    def _is_misdirected(self, item: Item, task: Planned) -> bool:
        """Whether an open task is for the wrong label, or waits for the wrong tasks. One that is begun may go on."""
        if task.lane in (*BEGUN, *PROPOSED):
            return False
        if self._to and key_of(self._to) != task.label:
            return True
        waits_for = self._codebase.team.show(task.task or "").after if task.lane == "after" else ()
        return set(self._needs(item)) - self._answered != set(waits_for) - self._answered

    def _needs(self, item: Item) -> list[str]:
        """The tasks that an item comes after. An answered one counts until it is pruned, as its answer is passed on."""
        ids = []
        for place in item.needs:
            task = self._matched.get(place)
            if place in self._sent:
                ids.append(self._sent[place].id)
            elif task and task.task and task.lane and task.state in (None, "answered"):
                ids.append(task.task)
        return ids

    def _send(self, item: Item, last: Planned | None, in_old_words: list[str]) -> None:
        """A dead letter is superseded too, so that `team retry` cannot make a second task of the item."""
        replaced = last.task if last and last.lane and last.state in (None, "dead") else None
        planned = Planned(self._plan, item.place, item.text, self._files[item.place], heading=item.heading)
        body = body_of(self._backlog, item)
        label = self._to or DEFAULT_LABEL
        self._sent[item.place] = self._codebase.send_planned(
            self._sender, label, planned, body, self._needs(item), replaced, self._limit, in_old_words
        )

    def _summary(self) -> Sending:
        fates: dict[Fate, list[int]] = defaultdict(list)
        naming: dict[str, list[int]] = defaultdict(list)
        for place, fate in sorted(self._fates.items()):
            fates[fate].append(place)
            if fate in (*_SENT, "open"):
                for file in self._files[place]:
                    naming[file].append(place)
        shared = {file: places for file, places in naming.items() if len(places) > 1 and self._sent.keys() & places}
        sent = [message for _, message in sorted(self._sent.items())]
        ticked = {task.task for place, task in self._matched.items() if self._fates[place] == "ticked"}
        listed = {task.task for task in self._matched.values()} | {message.id for message in sent}
        planned = self._codebase.planned(self._plan)
        still_open = [task for task in planned if task.state is None]
        if self._plan == PIPED:  # the rest may be of another list
            still_open = [task for task in still_open if task.task in listed]
        replaced = [task for place, task in self._matched.items() if place in self._sent]
        return Sending(
            plan=self._plan,
            label=self._to or DEFAULT_LABEL,
            sent=sent,
            fates=dict(fates),
            shared=shared,
            all_tasks=[task.task for task in planned if task.task],
            open_tasks=[task.task for task in still_open if task.task],
            unlisted=[task for task in still_open if task.task in ticked or task.task not in listed],
            set_aside=[task.task for task in replaced if task.task and task.lane in (*BEGUN, *PROPOSED)],
        )
