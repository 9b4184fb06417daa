"""What the dashboard shows: one look at the team, as rows of cells."""

from collections import Counter

from teammates.api.team import Team
from teammates.protocol.kinds import WORK
from teammates.protocol.messages import Message
from teammates.protocol.states import ENDINGS
from teammates.protocol.times import span
from teammates.protocol.views import Profile
from teammates.text import people
from teammates.text.escaping import line
from teammates.ui.colour import TONES
from teammates.ui.needs import needs
from teammates.ui.panes import Cell, Row

# Each look is bounded, so that a backlog never slows the team. `team report`, `team tasks` and search have the rest.
NEEDS, TASKS, MESSAGES = 100, 200, 100
KIND_TONES = dict.fromkeys(WORK, "busy") | {"answer": "good", "reject": "bad", "fail": "bad", "decision": "aside"}
KIND_TONES |= {"clarify": "warn", "notice": "warn"}
_PREVIEW = 400  # characters of a body that a row can need
_NEED_TONES = {"asks": "aside", "dead": "bad", "stuck": "bad", "unread": "quiet"}
_ORDER = ("blocked", "unreachable", "working", "waiting", "idle", "unknown", "offline")
_MARKS = dict(zip(_ORDER, "▲▲●◐○○·", strict=True))


class Board:
    def __init__(self, team: Team) -> None:
        self.team = team
        self.roster = sorted(team.roster(), key=lambda it: (it.human, _ORDER.index(it.status)))
        self.tasks = team.tasks(limit=TASKS)
        self.open = [task for task in self.tasks if people.is_open(task)]
        self.needs = needs(team, self.roster, self.open, NEEDS)
        self.messages = [it._replace(body=it.body[:_PREVIEW]) for it in reversed(team.history(MESSAGES))]
        self.claims = team.claims()
        self._awaited: dict[str, dict[str, None]] = {}
        self._serving: dict[str, Message] = {}
        for task in self.open:
            for name, receipt in task.receipts.items():
                if receipt.state not in ENDINGS:
                    self._awaited.setdefault(task.sender, {})[name] = None
                if receipt.state in ("delivered", "seen"):
                    self._serving[name] = task

    def age(self, since: float, until: float | None = None) -> Cell:
        """A running age drops its seconds after a minute, so that a quiet team's screen is seldom redrawn."""

        def text() -> str:
            seconds = (until or self.team.now()) - since
            return span(seconds if until or seconds < 60 else seconds // 60 * 60)

        return Cell(text, "quiet", 7)

    def statuses(self) -> list[tuple[str, int]]:
        return list(Counter(it.status for it in self.roster if not it.human).items())

    def need_rows(self) -> list[Row]:
        return [
            Row(
                f"{it.kind} {it.who} {it.message and it.message.id}",
                (
                    Cell(it.kind, _NEED_TONES.get(it.kind, "warn"), 8),
                    Cell(line(it.who), "name", 28),
                    Cell(it.what.replace("\\n", " ")),
                    self.age(it.since),
                ),
                it.message or next((member for member in self.roster if member.name == it.who), None),
            )
            for it in self.needs
        ]

    def member_rows(self) -> list[Row]:
        return [self._member(it) for it in self.roster]

    def _member(self, it: Profile) -> Row:
        awaited, serving = self._awaited.get(it.name, ()), self._serving.get(it.name)
        doing = [
            it.why or "",
            f"waits for {', '.join(awaited)}" * bool(awaited),
            f"{it.queued} queued" * bool(it.queued),
            _preview(serving) if serving else "",
        ]
        tone, text = TONES[it.status], " · ".join(filter(None, doing))
        status = Cell("human", "aside", 13) if it.human else Cell(f"{_MARKS[it.status]} {it.status}", tone, 13)
        what = Cell(line(text, 200)) if text else Cell(line(" ".join(it.about.split()), 200), "quiet")
        return Row(it.name, (Cell(it.name, "name", 16), status, self.age(it.status_at), what), it)

    def task_rows(self) -> list[Row]:
        """Trees that have something open come first; then the others, the latest first."""
        trees: list[list[tuple[int, Message]]] = []
        for depth, task in people.tree(self.tasks):
            trees += [[]] * (depth == 0)
            trees[-1].append((depth, task))
        live = [tree for tree in trees if any(people.is_open(task) for _, task in tree)]
        ended = [tree for tree in reversed(trees) if not any(people.is_open(task) for _, task in tree)]
        return [self._task(depth, task) for tree in live + ended for depth, task in tree]

    def _task(self, depth: int, task: Message) -> Row:
        branch, is_open = "  " * (depth - 1) + "└ " if depth else "", people.is_open(task)
        until = None if is_open else task.created_at + people.elapsed(task, task.created_at)
        cells = (
            Cell(branch + parties(task), "name" if is_open else "quiet", 28),
            Cell(task.kind, "quiet", 8),
            Cell(_preview(task), "" if is_open else "quiet"),
            _receipts(task),
            self.age(task.created_at, until),
        )
        return Row(task.id, cells, task)

    def message_rows(self, messages: list[Message], words: str = "") -> list[Row]:
        return [
            Row(
                it.id,
                (
                    Cell(parties(it), "name", 28),
                    Cell(it.kind, KIND_TONES.get(it.kind, "quiet"), 8),
                    Cell(people.snippet(it, words, 90) if words else _preview(it)),
                    _receipts(it),
                    self.age(it.created_at),
                ),
                it,
            )
            for it in messages
        ]

    def claim_rows(self) -> list[Row]:
        return [Row(it.holder + it.glob, (Cell(it.holder, "name", 16), Cell(line(it.glob, 200)))) for it in self.claims]

    def machine_rows(self) -> list[Row]:
        """None while the whole team is on this machine."""
        counts = Counter((not it.local, it.machine, it.status == "unreachable") for it in self.roster)
        rows = []
        for (away, name, lost), count in sorted(counts.items()):
            state = Cell("unreachable", "bad", 11) if lost else Cell("reachable" if away else "here", "good", 11)
            rows.append(Row(name, (Cell(line(name), "name", 24), state, Cell(f"{count} on the team", "quiet"))))
        return rows if any(away for away, _, _ in counts) else []


def parties(message: Message) -> str:
    to = list(message.receipts or message.to)
    return line(f"{message.sender} → {to[0] if len(to) == 1 else f'{len(to)} members'}", 140)


def _preview(message: Message) -> str:
    return line(" ".join((message.subject or message.body)[:_PREVIEW].split()), 200)


def _receipts(message: Message) -> Cell:
    """One recipient's state; or, of several, the state that most are in."""
    receipts = list(message.receipts.values())
    if not receipts:
        return Cell("", "", 14)
    state, count = Counter(it.state for it in receipts).most_common(1)[0]
    place = f" #{receipts[0].position}" if receipts[0].position else ""
    return Cell(f"{state} {count}/{len(receipts)}" if len(receipts) > 1 else state + place, TONES[state], 14)
