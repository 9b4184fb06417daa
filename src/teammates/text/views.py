"""This is the view model: members, messages and the tree of requests, as cells of text that each have a tone.

The shell's text, `team top`, the exported page and Pi all draw from it. Each chooses its own columns, and its own
colour for each tone. A cell is escaped, and fits on one line.
"""

from collections.abc import Iterable

from teammates.protocol.changes import Change
from teammates.protocol.kinds import REQUESTS
from teammates.protocol.messages import Attachment, Message, Place, Receipt
from teammates.protocol.names import GUARD, PERMISSION_THREAD
from teammates.protocol.states import ENDINGS
from teammates.protocol.views import Profile
from teammates.text.escaping import line, quoted
from teammates.text.ids import verbatim_but_for, verbatim_where_quoted
from teammates.text.tones import Cell, Tone, TonedText, id_cell, joined, one_line, tone_of, tone_of_kind, word_cell

PREVIEW_CHARS = 400  # No cell needs more of a body than this.
_LONG_QUESTION_CHARS = 30

# Members


class MemberView:
    """The cells that a member can be drawn with."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile

    @property
    def name(self) -> Cell:
        return Cell(line(self.profile.name), "strong")

    @property
    def status(self) -> Cell:
        """Nothing is known of what a person is doing, so a person is only marked as one."""
        return Cell("human", "aside") if self.profile.human else word_cell(self.profile.status)

    @property
    def why(self) -> Cell:
        return Cell(line(self.profile.why or "", 200))

    @property
    def queued(self) -> Cell:
        return Cell(f"{self.profile.queued} queued" if self.profile.queued else "")

    @property
    def labels(self) -> list[Cell]:
        return [Cell(f"@{line(label)}") for label in self.profile.labels]

    def about(self, most: int = 200) -> Cell:
        return Cell(line(" ".join(self.profile.about.split()), most), "quiet")


# Messages


class MessageView:
    """The cells that a message can be drawn with."""

    def __init__(self, message: Message) -> None:
        self.message = message

    @property
    def id(self) -> Cell:
        return id_cell(self.message.id)

    @property
    def kind(self) -> Cell:
        return Cell(self.message.kind, tone_of_kind(self.message.kind))

    @property
    def parties(self) -> Cell:
        """The sender, and its one recipient or the number of them."""
        recipients = list(self.message.receipts or self.message.to)
        to = recipients[0] if len(recipients) == 1 else f"{len(recipients)} members"
        return Cell(line(f"{self.message.sender} → {to}", 140), "strong")

    @property
    def preview(self) -> Cell:
        """The start of the subject, or else of the body. Of a request for a permission, it is what is asked for."""
        message = self.message
        if is_for_permission(message):
            return Cell(line(asked_permission(message), 200))
        start = (message.subject or message.body)[:PREVIEW_CHARS]
        return Cell(line(" ".join(start.split()), 200))

    @property
    def state(self) -> Cell:
        """The one recipient's state and place in its queue; or the state that most of several recipients are in."""
        receipts = list(self.message.receipts.values())
        if not receipts:
            return word_cell(_state_of_withheld(self.message))
        if len(receipts) == 1:
            only = receipts[0]
            return Cell(f"{only.state} #{only.position}" if only.position else only.state, tone_of(only.state))
        states = [receipt.state for receipt in receipts]
        commonest = max(dict.fromkeys(states), key=states.count)
        return Cell(f"{commonest} {states.count(commonest)}/{len(states)}", tone_of(commonest))

    @property
    def states(self) -> Cell:
        """Every state that some recipient is in."""
        states = list(dict.fromkeys(receipt.state for receipt in self.message.receipts.values()))
        return word_cell(states[0]) if len(states) == 1 else Cell("/".join(states), "quiet")

    @property
    def receipts(self) -> str:
        """Each recipient with its receipt."""
        each = (named_receipt(name, receipt) for name, receipt in self.message.receipts.items())
        return one_line(joined(", ", each), 300)

    @property
    def withheld(self) -> Cell:
        """For an answer that has only proposed a change, the fact that its asker does not have it."""
        state = _state_of_withheld(self.message)
        if not state or self.message.to == (GUARD,):
            return word_cell(state)
        return Cell(line(f"{state}; it has not reached {', '.join(self.message.to)}", 140), tone_of(state))

    @property
    def work(self) -> list[Cell]:
        """How its change stands; or for an answer from a folder that we do not manage, what its commit lacks."""
        return change_cells(self.message.change) if self.message.change else doubt_cells(self.message.where)


def _state_of_withheld(message: Message) -> str:
    """Such an answer has no receipt and no place. Once a later one has replaced it, it has no change either."""
    if message.kind != "answer" or message.receipts or message.where or message.is_second_hand:
        return ""
    change = message.change
    if change is None:
        return "not sent"
    if change.problem:
        return "returned"
    return "proposed" if change.commit else ""


def receipt_text(receipt: Receipt) -> str:
    """A receipt's state, with its details in brackets. The reason among them is not escaped yet."""
    details = []
    if receipt.position:
        details.append(f"position {receipt.position}")
    if receipt.attempt > 1:
        details.append(f"attempt {receipt.attempt}")
    if receipt.reason and receipt.state in ENDINGS:
        details.append(receipt.reason)
    state = word_cell(receipt.state)
    text = ", ".join(details)
    return TonedText(state, " (", verbatim_where_quoted(text, text), ")") if details else state


def named_receipt(name: str, receipt: Receipt) -> TonedText:
    return TonedText(name, " ", receipt_text(receipt))


def is_open(message: Message, name: str | None = None) -> bool:
    """Whether it is a request that `name`, or anyone, has yet to close."""
    if message.kind not in REQUESTS:
        return False
    return any(receipt.state not in ENDINGS for to, receipt in message.receipts.items() if name in (None, to))


def needs_verdict(message: Message) -> bool:
    """Whether it is the guard's review of a change, which only `approve` or `changes` answers."""
    return message.kind == "review" and message.author == GUARD


def is_for_permission(message: Message) -> bool:
    """Whether it is a headless worker's question whether it may use a tool."""
    return message.kind == "question" and message.thread == PERMISSION_THREAD


def asked_permission(request: Message) -> str:
    """Its text is a question, the action behind bars, and advice. This gives the first two, unescaped."""
    question, *rest = request.body.split("\n")
    action = "\n".join(text.removeprefix("| ") for text in rest if text.startswith("| "))
    if action and len(question) > _LONG_QUESTION_CHARS:  # a narrow row would be cut before the action
        return f"{action} · {question}"
    return f"{question} {action}".strip()


def has_state(message: Message, *states: str) -> bool:
    """Whether any of its receipts is in one of these states."""
    return any(receipt.state in states for receipt in message.receipts.values())


def is_in_a_queue(message: Message) -> bool:
    """Whether any of its receipts gives a position."""
    return any(receipt.position for receipt in message.receipts.values())


def whole_text(message: Message) -> str:
    """A message's body, and the results of the requests that it waited for. It is not escaped."""
    parts = [message.body]
    for result in message.results:
        parts.append(f"Result of {result.task}, from {result.sender}{place(result.where)}:\n{result.body}")
    return "\n\n".join(parts)


def quoted_text(message: Message, start: int = 0, end: int | None = None) -> list[str]:
    """A stretch of the whole text, for a model. Only the body can have been typed: results are teammates' words."""
    text = whole_text(message)
    if not message.typed:
        return [as_written(message, quoted(text[start:end]))]
    body = message.body[start:end]
    results = text[max(start, len(message.body)) : end].lstrip("\n")
    return [as_written(message, quoted(part, typed)) for part, typed in ((body, True), (results, False)) if part]


def as_written(message: Message, text: str) -> str:
    """Mark a message's text so that no id in it is shortened, but in the guard's own words."""
    if message.author == GUARD:
        return verbatim_where_quoted(text, f"{message.body}\n{message.subject or ''}")
    return verbatim_but_for(text, [result.task for result in message.results])


def titled_text(message: Message) -> str:
    """The whole text, under the subject if there is one. It is not escaped."""
    return f"{message.subject}\n{whole_text(message)}" if message.subject else whole_text(message)


def place(where: Place | None) -> str:
    """Where the work is, as the end of a sentence."""
    return f" in {', '.join(filter(None, [where.folder, *revision(where)]))}" if where else ""


def revision(where: Place) -> list[str]:
    """The branch and the commit of a place, as far as they are known."""
    found = []
    if where.branch:
        found.append(f"branch {where.branch}")
    if where.commit:
        found.append(f"commit {where.commit[:12]}")
    return [*found, *doubt_cells(where)]


def doubt_cells(where: Place | None) -> list[Cell]:
    """Why an answer's commit cannot be taken for its work."""
    found = []
    if where and where.no_new_commit:
        found.append(Cell("no new commit", "warn"))
    if where and where.uncommitted:
        found.append(Cell("with uncommitted work", "warn"))
    return found


def attachment(file: Attachment) -> str:
    if file.missing:
        return f"{line(file.name, 255)}, which is MISSING: {line(file.missing, 200)}"
    return f"{line(file.path, 1000)} ({file.size:,} bytes)"


def details(message: Message) -> list[tuple[str, str]]:
    """What a transcript says of a message beside its parties, receipts and body, as names with unescaped values."""
    pairs = [("re", message.re), ("parent", message.parent)]
    pairs += [("after", id) for id in message.after]
    pairs.append(("supersedes", message.supersedes))
    if message.priority != "normal":
        pairs.append(("priority", message.priority))
    if message.late:
        pairs.append(("late", "its request had already ended"))
    pairs += [("attached", f"{file.name or 'a file'} ({file.size:,} bytes)") for file in message.attachments]
    if message.where:  # A redacted message has no folder.
        pairs.append(("work", joined(", ", [message.where.folder, *revision(message.where)])))
    pairs.append(("state", MessageView(message).withheld))
    if message.change:
        pairs += change_details(message.change)
    return [(name, value) for name, value in pairs if value]


# Changes. Their wording is imported only when there is one, so that sending mail does not wait for it.

_TONE_OF_CHECK: dict[str | None, Tone] = {"passed": "good", "failed": "bad"}


def change_cells(change: Change) -> list[Cell]:
    """A change's size, check, review and branch. What a narrow screen can best do without comes last."""
    from teammates.text import code

    if code.is_unchanged(change):
        return [Cell("no change", "warn")]
    cells = [
        Cell(code.size(change) if change.commit else ""),
        Cell(code.check(change), _TONE_OF_CHECK.get(change.check, "warn")),
        Cell(code.review(change), "aside"),
        Cell(code.returns(change), "warn"),
        Cell("changes tests" if change.tests else "", "warn"),
        Cell(f"landed as {change.commit[:12]}" if change.landed and change.commit else "", "good"),
        Cell("" if change.landed else line(change.branch, 200), "quiet"),  # a branch that has landed is deleted
    ]
    return [cell for cell in cells if cell]


def change_details(change: Change) -> list[tuple[str, str]]:
    """All that a transcript says of a change, as `details` gives it. Some values may be empty."""
    from teammates.text import code

    return [
        ("change", code.summary(change)),
        ("branch", change.branch if change.landed else ""),  # the summary names it until then
        ("files", code.files(change.files, change.file_count) if change.files else ""),
        ("changed tests", code.files(change.tests)),
        ("left out", code.files(change.left_out)),
        ("conflicts", code.files(change.conflicts)),
        ("came back", code.as_problem(change, change.problem or "")),
    ]


# The tree of requests


class TaskView(MessageView):
    """A request at its place in the tree. One that was made for no other has depth 0."""

    def __init__(self, message: Message, depth: int, answer: Message | None = None) -> None:
        super().__init__(message)
        self.depth = depth
        self.is_open = is_open(message)
        self._answer = answer

    @property
    def work(self) -> list[Cell]:
        """How its change stands, or else what its answer's commit lacks."""
        if self.message.change:
            return change_cells(self.message.change)
        return doubt_cells(self._answer and self._answer.where)

    def indent(self, corner: str = "└ ") -> str:
        """What goes before the row, to show that it belongs to the one above."""
        return corner.rjust(len(corner) * self.depth) if self.depth else ""

    def seconds(self, now: float) -> float:
        """How long it took, or has taken so far."""
        ends = [receipt.ended_at or now for receipt in self.message.receipts.values()]
        return max(ends, default=now) - self.message.created_at


def task_trees(tasks: list[Message], replies: Iterable[Message] = ()) -> list[list[TaskView]]:
    """A list for each topmost request, in which every request is followed by those that were made for it.

    An answer among the `replies` says where the work of its task is.
    """
    answers = {reply.re: reply for reply in replies if reply.kind == "answer"}
    ids = {task.id for task in tasks}
    children: dict[str | None, list[Message]] = {}
    for task in tasks:
        parent = task.re or task.parent
        children.setdefault(parent if parent in ids else None, []).append(task)
    trees = []
    for topmost in children.get(None, []):
        tree = []
        to_visit = [TaskView(topmost, 0, answers.get(topmost.id))]
        while to_visit:
            view = to_visit.pop()
            tree.append(view)
            for child in reversed(children.get(view.message.id, [])):
                to_visit.append(TaskView(child, view.depth + 1, answers.get(child.id)))
        trees.append(tree)
    return trees
