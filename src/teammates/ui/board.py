"""The board is the team as `team top` last read it. It makes the table of each pane from the view model."""

from collections import Counter

from teammates.api.team import Team
from teammates.protocol.messages import Message
from teammates.protocol.states import ENDINGS
from teammates.text import people, views
from teammates.text.escaping import line
from teammates.text.views import Cell, MemberView, MessageView, TaskView
from teammates.ui.needs import Need, needs, unread_count
from teammates.ui.panes import REST, Age, Row, Table

# At most so many are read, so that a backlog never slows the team. `team report`, `tasks` and `search` have the rest.
NEEDS = 100
TASKS = 200
MESSAGES = 100

_AGE_WIDTH = 7
# The mark of each status, in the order in which members are listed.
_MARKS = {
    "blocked": "▲",
    "unreachable": "▲",
    "working": "●",
    "waiting": "◐",
    "idle": "○",
    "unknown": "○",
    "offline": "·",
}
_STATUS_ORDER = list(_MARKS)


class Board:
    def __init__(self, team: Team) -> None:
        self.roster = sorted(team.roster(), key=lambda member: (member.human, _STATUS_ORDER.index(member.status)))
        self.tasks = team.tasks(limit=TASKS)
        self.open_tasks = [task for task in self.tasks if views.is_open(task)]
        self.needs = needs(team, self.roster, self.open_tasks, NEEDS)
        self.messages = [_shortened(message) for message in reversed(team.history(MESSAGES))]
        self.claims = team.claims()
        self.has_unread = unread_count(team) > 0

    def status_counts(self) -> list[Cell]:
        """How many members have each status, leaving out the people."""
        counts = Counter(member.status for member in self.roster if not member.human)
        return [Cell(f"{count} {status}", views.tone_of(status)) for status, count in counts.items()]

    def need_table(self) -> Table:
        return Table((9, 28, REST, _AGE_WIDTH), [self._need_row(need) for need in self.needs])

    def _need_row(self, need: Need) -> Row:
        what = Cell(need.what.replace("\\n", " "))
        cells = (views.word_cell(need.kind), Cell(line(need.who), "strong"), what, Age(need.since))
        if need.message:
            return Row(f"{need.kind} {need.who} {need.message.id}", cells, need.message)
        member = next((member for member in self.roster if member.name == need.who), None)
        return Row(f"{need.kind} {need.who}", cells, member)

    def member_table(self) -> Table:
        awaited: dict[str, list[str]] = {}  # For each asker, the workers that it waits for.
        in_hand: dict[str, Message] = {}  # For each worker, the request that it works on.
        for task in self.open_tasks:
            for worker, receipt in task.receipts.items():
                if receipt.state not in ENDINGS:
                    awaited.setdefault(task.sender, []).append(worker)
                if receipt.state in ("delivered", "seen"):
                    in_hand[worker] = task
        rows = [
            _member_row(MemberView(member), awaited.get(member.name, []), in_hand.get(member.name))
            for member in self.roster
        ]
        return Table((16, 13, _AGE_WIDTH, REST), rows)

    def task_table(self) -> Table:
        """Trees that have something open come first. The others follow, the latest first."""
        unfinished = []
        finished = []
        for tree in views.task_trees(self.tasks, self.messages):
            if any(task.is_open for task in tree):
                unfinished.append(tree)
            else:
                finished.append(tree)
        rows = [row for tree in [*unfinished, *reversed(finished)] for task in tree for row in _task_rows(task)]
        return Table((28, 8, REST, 14, _AGE_WIDTH), rows)

    def claim_table(self) -> Table:
        rows = [
            Row(claim.holder + claim.glob, (Cell(claim.holder, "strong"), Cell(line(claim.glob, 200))))
            for claim in self.claims
        ]
        return Table((16, REST), rows)

    def machine_table(self) -> Table:
        """It has no rows while the whole team is on this machine."""
        rows = []
        if not all(member.local for member in self.roster):
            counts = Counter(
                (not member.local, member.machine, member.status == "unreachable") for member in self.roster
            )
            for (is_elsewhere, name, is_unreachable), count in sorted(counts.items()):
                if is_unreachable:
                    state = views.word_cell("unreachable")
                else:
                    state = Cell("reachable" if is_elsewhere else "here", "good")
                rows.append(Row(name, (Cell(line(name), "strong"), state, Cell(f"{count} on the team", "quiet"))))
        return Table((24, 11, REST), rows)


def message_table(messages: list[Message], searched_words: str = "") -> Table:
    rows = []
    for message in messages:
        view = MessageView(message)
        text = Cell(people.snippet(message, searched_words, 90)) if searched_words else view.preview
        rows.append(Row(message.id, (view.parties, view.kind, text, view.state, Age(message.created_at)), message))
    return Table((28, 8, REST, 14, _AGE_WIDTH), rows)


def _shortened(message: Message) -> Message:
    """A body may be a megabyte, of which a row shows only the start."""
    if len(message.body) <= views.PREVIEW_CHARS:
        return message
    return message._replace(body=message.body[: views.PREVIEW_CHARS])


def _member_row(view: MemberView, awaited: list[str], in_hand: Message | None) -> Row:
    member = view.profile
    status = view.status
    if not member.human:
        status = Cell(f"{_MARKS[member.status]} {status}", status.tone)
    doing = people.dotted(
        view.why,
        f"waits for {', '.join(dict.fromkeys(awaited))}" if awaited else None,
        view.queued,
        MessageView(in_hand).preview if in_hand else None,
    )
    what = Cell(line(doing, 200)) if doing else view.about()
    return Row(member.name, (view.name, status, Age(member.status_at), what), member)


def _task_rows(task: TaskView) -> list[Row]:
    """How its work stands goes on a line of its own, since beside it there is no room at 80 columns."""
    rows = [_task_row(task)]
    if work := task.work:
        cells = [Cell("  " * (task.depth + 1)), work[0]]
        for cell in work[1:]:
            cells += [Cell(" · ", "faint"), cell]
        rows.append(Row(f"{task.message.id} work", tuple(cells), task.message, is_sequel=True))
    return rows


def _task_row(task: TaskView) -> Row:
    asked_at = task.message.created_at
    parties = task.indent() + task.parties
    kind = Cell(task.kind, "quiet")
    if task.is_open:
        cells = (Cell(parties, "strong"), kind, task.preview, task.state, Age(asked_at))
    else:
        took = Age(asked_at, asked_at + task.seconds(asked_at))
        cells = (Cell(parties, "quiet"), kind, Cell(task.preview, "quiet"), task.state, took)
    return Row(task.message.id, cells, task.message)
