"""The board is the team as `team top` last read it. It makes the table of each pane from the view model."""

from collections import Counter

from teammates.api.team import Team
from teammates.protocol.messages import Message
from teammates.protocol.needs import Need
from teammates.protocol.states import ENDINGS
from teammates.protocol.views import Profile
from teammates.text import people, tones, views
from teammates.text.escaping import flat, line
from teammates.text.tones import Cell
from teammates.text.views import MemberView, MessageView, TaskView
from teammates.ui.dashboard.choices import Choice, workers_of
from teammates.ui.dashboard.panes import REST, Age, Row, Table
from teammates.ui.needs import needs, unread_count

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
        found = needs(team, self.roster, self.open_tasks, NEEDS)
        self.needs = [need._replace(what=team.shortened(need.what)) for need in found]
        self.messages = [_for_a_row(team, message) for message in reversed(team.history(MESSAGES))]
        self.claims = team.claims()
        self.is_paused = team.is_paused()
        self.members = {member.name: member for member in self.roster}
        self.me = next((member.name for member in self.roster if member.human and member.local), None)
        self.unread = unread_count(team)
        self.in_hand = {worker: task for task in self.open_tasks for worker in workers_of(task)}

    def choice(self, message: Message | None = None, name: str = "", need: Need | None = None) -> Choice:
        """What a row about a message, a member or a need stands for."""
        return Choice(self.me, message, self.members.get(name), need, self.in_hand.get(name))

    def still_listed(self, earlier: list[Need]) -> list[Need]:
        """Those of an earlier board's needs that this one has too."""
        listed = {_identity(need) for need in self.needs}
        return [need for need in earlier if _identity(need) in listed]

    def addresses(self, chosen: Profile | None) -> list[str]:
        """Whom a task may be given to, the likeliest first."""
        workers = [member for member in self.roster if not member.human]
        labels = Counter(f"@{label}" for member in workers for label in member.labels)
        first = [chosen.name] if chosen and not chosen.human else []
        pools = sorted(labels, key=lambda label: (label == "@review", -labels[label]))
        return list(dict.fromkeys([*first, *pools, *(member.name for member in workers)]))

    def status_counts(self) -> list[Cell]:
        """How many members have each status, leaving out the people; and how much mail the person has not read."""
        counts = Counter(member.status for member in self.roster if not member.human)
        cells = [Cell(f"{count} {status}", tones.tone_of(status)) for status, count in counts.items()]
        return [*cells, Cell(f"{self.unread:,} unread", "aside")] if self.unread else cells

    def need_table(self) -> Table:
        return Table((10, 28, REST, _AGE_WIDTH), [self._need_row(need) for need in self.needs])

    def _need_row(self, need: Need) -> Row:
        cells = (tones.word_cell(need.kind), Cell(line(need.who), "strong"), Cell(need.what), Age(need.since))
        return Row(_identity(need), cells, self.choice(need.message, _member_of(need), need))

    def member_table(self, has_room: bool) -> Table:
        """If there is room, a member's last words get a line of their own."""
        awaited: dict[str, list[str]] = {}  # For each asker, the workers that it waits for.
        for task in self.open_tasks:
            for worker, receipt in task.receipts.items():
                if receipt.state not in ENDINGS:
                    awaited.setdefault(task.sender, []).append(worker)
        rows = [
            row
            for member in self.roster
            for row in _member_rows(member, self.choice(name=member.name), awaited.get(member.name, []), has_room)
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
        rows = [
            row
            for tree in [*unfinished, *reversed(finished)]
            for task in tree
            for row in _task_rows(task, self.choice(task.message))
        ]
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
                    state = tones.word_cell("unreachable")
                else:
                    state = Cell("reachable" if is_elsewhere else "here", "good")
                rows.append(Row(name, (Cell(line(name), "strong"), state, Cell(f"{count} on the team", "quiet"))))
        return Table((24, 11, REST), rows)

    def message_table(self, messages: list[Message], searched_words: str = "") -> Table:
        rows = []
        for message in messages:
            view = MessageView(message)
            text = Cell(people.snippet(message, searched_words, 90)) if searched_words else view.preview
            cells = (view.parties, view.kind, text, view.state, Age(message.created_at))
            rows.append(Row(message.id, cells, self.choice(message)))
        return Table((28, 8, REST, 14, _AGE_WIDTH), rows)


def _identity(need: Need) -> str:
    """A member that is blocked anew is another need, although it has the same id."""
    return f"{need.key} {need.occurrence}"


def _member_of(need: Need) -> str:
    """The name of the member that a person would see to, if any."""
    if need.message is None:
        return need.who
    return next(iter(need.message.receipts), "") if need.kind == "stuck" and len(need.message.receipts) == 1 else ""


def _for_a_row(team: Team, message: Message) -> Message:
    """A body may be a megabyte, of which a row shows only the start. The guard's name messages by whole ids."""
    start = message.body[: views.PREVIEW_CHARS]
    return message._replace(body=team.shortened(views.as_written(message, start)))


def _member_rows(member: Profile, choice: Choice, awaited: list[str], has_room: bool) -> list[Row]:
    view = MemberView(member)
    status = view.status
    if not member.human:
        status = Cell(f"{_MARKS[member.status]} {status}", status.tone)
    words = f"“{flat(member.last_words, 400)}”" if member.last_words else None
    doing = people.dotted(
        flat(member.why or member.doing or "", 400),
        f"waits for {', '.join(dict.fromkeys(awaited))}" if awaited else None,
        view.queued,
        None if has_room else words,
        MessageView(choice.in_hand).preview if choice.in_hand else None,
    )
    what = Cell(line(doing, 400)) if doing else view.about() or _what_it_is(view)
    rows = [Row(member.name, (view.name, status, Age(member.status_at), what), choice)]
    if words and has_room:
        rows.append(Row(f"{member.name} words", (Cell("  "), Cell(line(words, 400), "quiet")), choice, is_sequel=True))
    return rows


def _what_it_is(view: MemberView) -> Cell:
    member = view.profile
    return Cell(line(people.dotted(member.harness, *view.labels, None if member.local else member.machine)), "quiet")


def _task_rows(task: TaskView, choice: Choice) -> list[Row]:
    """How its work stands goes on a line of its own, since beside it there is no room at 80 columns."""
    rows = [_task_row(task, choice)]
    work = task.work
    is_only_begun = task.message.change is not None and work == [task.message.change.branch]
    if work and not is_only_begun:
        cells = [Cell("  " * (task.depth + 1)), work[0]]
        for cell in work[1:]:
            cells += [Cell(" · ", "faint"), cell]
        rows.append(Row(f"{task.message.id} work", tuple(cells), choice, is_sequel=True))
    return rows


def _task_row(task: TaskView, choice: Choice) -> Row:
    asked_at = task.message.created_at
    parties = task.indent() + task.parties
    kind = Cell(task.kind, "quiet")
    if task.is_open:
        cells = (Cell(parties, "strong"), kind, task.preview, task.state, Age(asked_at))
    else:
        took = Age(asked_at, asked_at + task.seconds(asked_at))
        cells = (Cell(parties, "quiet"), kind, Cell(task.preview, "quiet"), task.state, took)
    return Row(task.message.id, cells, choice)
