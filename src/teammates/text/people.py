"""This module words what a person reads after a command: the evidence first, and then the command to run next.

`run` is how this person starts a command, such as `team --as bo` or `/team`. The text keeps the tones of its cells.
"""

from collections.abc import Iterable

from teammates.protocol.kinds import CLOSING
from teammates.protocol.messages import Message
from teammates.protocol.times import span
from teammates.protocol.views import ClaimView, Profile
from teammates.text import tones, views
from teammates.text.escaping import argument, flat, line, visible, word
from teammates.text.tones import Cell, TonedText, id_cell, joined, lines, one_line
from teammates.text.views import MemberView, MessageView, TaskView

SLASH = "/team"  # The value of `run` inside an agent.

# Lines that any command may print


def fields(*pairs: tuple[str, object]) -> str:
    """A `name: value` line for each pair whose value is not empty."""
    return lines(*(_field(name, value) for name, value in pairs if value not in (None, "")))


def _field(name: str, value: object) -> str:
    return TonedText(name, ": ", one_line(value if isinstance(value, str) else str(value), 2000))


def dotted(*parts: str | None) -> str:
    """The parts that are not empty, on one line with dots between them."""
    return joined(" · ", parts)


def step(*words: str, label: str = "Next") -> str:
    """The line that tells a person what to run."""
    return joined(" ", [Cell(f"{label}:", "strong"), *words])


def with_step(text: str, command: str) -> str:
    """The text, and under it the command to run next."""
    return lines(text, step(command))


def _program(run: str) -> str:
    """`run` without its options, for a command that is to be run as someone else."""
    return SLASH if run == SLASH else "team"


# Messages


def states(message: Message) -> str:
    """The receipts as a model is told them: without the reasons, which may be a teammate's words."""
    receipts = {word(name): receipt._replace(reason=None) for name, receipt in message.receipts.items()}
    return MessageView(message._replace(receipts=receipts)).receipts


def preview(message: Message, most: int = 60) -> str:
    """The start of a message, in quotation marks."""
    return views.as_written(message, f'"{gist(message, most)}"')


def gist(message: Message, most: int) -> str:
    """The start of a message, on one line."""
    if views.is_for_permission(message):
        return line(views.asked_permission(message), most)
    return flat(message.subject or message.body, most)


def evidence(message: Message, whole: bool = False, for_model: bool = False) -> str:
    """A message's fields and receipts, followed by the start of its body or by the `whole` of it."""
    kind = f"{message.kind} (late: its request had already ended)" if message.late else message.kind
    head = fields(
        ("id", id_cell(message.id)),
        ("from", message.sender),
        ("to", ", ".join(message.to)),
        ("kind", kind),
        ("subject", message.subject and views.as_written(message, line(message.subject, 500 if whole else 80))),
        ("re", message.re and id_cell(message.re)),
        ("parent", message.parent and id_cell(message.parent)),
        ("after", joined(", ", map(id_cell, message.after))),
        ("thread", message.thread),
        ("limit", message.limit and f"{span(message.limit)} of work"),
        ("spent", _spent(message)),
        ("root", message.root),
        *(("receipt", views.named_receipt(name, receipt)) for name, receipt in message.receipts.items()),
        *(("attached", views.attachment(file)) for file in message.attachments),
        ("state", MessageView(message).withheld),
        *(views.change_details(message.change) if message.change else [("work", views.place(message.where).strip())]),
    )
    if not whole:
        return lines(head, views.as_written(message, f'body: "{line(message.body, 200)}"'))
    return TonedText(head, "\n\n", _set_off(message, for_model))


def ending(reply: Message, for_model: bool = False) -> str:
    """The reply or notice that ended a request, to stand under that request."""
    head = dotted(Cell(f"{reply.kind} from {line(reply.sender)}", "strong"), id_cell(reply.id))
    attached = fields(*(("attached", views.attachment(file)) for file in reply.attachments))
    return TonedText(lines(head, attached), "\n\n", _set_off(reply, for_model))


def _set_off(message: Message, for_model: bool) -> str:
    """The whole text. A model tells whose words they are by the marks that it knows from frames."""
    if for_model:
        return lines(*views.quoted_text(message))
    return views.as_written(message, "  " + visible(views.whole_text(message)).replace("\n", "\n  "))


def _spent(message: Message) -> str | None:
    if message.spent is None:
        return None
    from teammates.protocol import spending

    return spending.describe(message.spent)


def next_step(message: Message, run: str, me: str | None, is_shown: bool = False) -> str:
    """What `me` can do about a message. If it `is_shown` already, that is not suggested again."""
    id = id_cell(message.id)
    if views.has_state(message, "checking", "in_review") and message.sender != me:
        return step(run, "diff", id)
    if me and views.is_open(message, me) and views.needs_verdict(message):
        return verdict_steps(message, run)
    if me and views.is_open(message, me) and views.is_for_permission(message):
        read = None if is_shown else step(run, "show", id, label="Read")
        return lines(read, step(run, "allow", id, label="Allow"), step(run, "reply", id, "no", label="Refuse"))
    if me and views.is_open(message, me):
        return lines(step(run, "reply", id, "TEXT", label="Reply"), step(run, "resolve", id, "REASON", label="Resolve"))
    if views.has_state(message, "held"):
        return step(_program(run), "allow", id)
    if views.has_state(message, "dead"):
        return step(run, "retry", id)
    if views.is_open(message) and message.sender == me and run != SLASH:
        return step(run, "wait", id)
    if message.kind in CLOSING:
        return step(run, "pending")
    return step(run, "history") if is_shown else step(run, "show", id)


def verdict_steps(review: Message, run: str) -> str:
    """The kind comes before the text, since after `/team` the text runs to the end of the line."""
    id = id_cell(review.id)
    return lines(
        step(run, "diff", id, label="Read"),
        step(run, "reply", id, "--kind approve TEXT", label="Approve"),
        step(run, "reply", id, "--kind changes TEXT", label="Return"),
    )


def title(message: Message, now: float) -> str:
    kind = f"{message.kind} (late)" if message.late else message.kind
    parties = line(f"{message.sender} → {', '.join(message.to)}", 140)
    return dotted(id_cell(message.id), kind, parties, f"{span(now - message.created_at)} ago")


def summary(message: Message, now: float) -> str:
    """A message on one line."""
    view = MessageView(message)
    return dotted(title(message, now), view.receipts or view.withheld, preview(message), *view.work)


def snippet(message: Message, words: str, most: int = 160) -> str:
    """The part of a message around the first of a search's words that it holds."""
    text = f"{message.subject} {message.body}" if message.subject else message.body
    start = max(0, _first_match(text, words) - most // 3)
    shown = line(" ".join(text[start : start + 20 * most].split()), most)
    return views.as_written(message, f"…{shown}" if start else shown)


def _first_match(text: str, words: str) -> int:
    """A search also finds other forms of a word, so its first four letters will do. With no match, this gives 0."""
    terms = [term.strip("\"'*()") for term in words.lower().split()]
    lowered = text.lower() if terms else ""
    for term in filter(None, terms):
        for stem in (term, term[:4]):
            index = lowered.find(stem)
            if index >= 0:
                return index
    return 0


# The inbox


def inbox(messages: list[Message], me: str, run: str, now: float) -> str:
    """A member's mail, grouped by thread."""
    threads: dict[str, list[str]] = {}
    for message in messages:
        threads.setdefault(message.thread, []).append(_inbox_entry(message, me, run, now))
    sections = [
        lines(f"== thread {line(thread, 200)} ==", joined("\n\n", entries)) for thread, entries in threads.items()
    ]
    return joined("\n\n", sections)


def _inbox_entry(message: Message, me: str, run: str, now: float) -> str:
    receipt = message.receipts[me]
    is_held = receipt.state == "held"
    is_actionable = views.is_open(message, me) and not is_held
    heading = [message.kind.upper(), f"from {visible(message.sender)}", f"{span(now - message.created_at)} ago"]
    if receipt.seen_at is None:
        heading.append("unread")
    if is_actionable:
        heading.append("actionable")
    if message.late:
        heading.append("late")
    details = fields(
        ("id", id_cell(message.id)),
        ("state", views.receipt_text(receipt)),
        ("thread", message.thread),
        ("subject", message.subject and views.as_written(message, f'"{line(message.subject)}"')),
    )
    start = gist(message, 200) if views.is_for_permission(message) else flat(message.body, 200)
    entry = [" · ".join(heading), details, views.as_written(message, f"  {start}")]
    if is_actionable:
        entry.append(next_step(message, run, me))
    elif is_held:
        entry.append(next_step(message, run, None))
    return lines(*entry)


def empty_inbox(me: str, root: str, peers: list[str], run: str) -> str:
    return lines(
        f"Inbox empty for self={visible(me)}.",
        fields(("root", root), ("peers", ", ".join(peers) or "none")),
        f"If a teammate says that they sent mail, compare `{run} status` on both sides: roots and names must match.",
        step(run, "inbox --all"),
    )


# Requests and claims


def task_tree(tasks: list[Message], now: float, replies: Iterable[Message] = ()) -> str:
    return lines(*(_task_line(task, now) for tree in views.task_trees(tasks, replies) for task in tree))


def _task_line(task: TaskView, now: float) -> str:
    message = task.message
    return dotted(
        TonedText(task.indent("└─ "), task.id),
        message.kind,
        TonedText(visible(message.sender), " → ", task.receipts),
        span(task.seconds(now)),
        *(TonedText("after ", id_cell(id)) for id in message.after),
        preview(message),
        *task.work,
    )


def claims(found: Iterable[ClaimView], now: float) -> str:
    return lines(*(_claim_line(claim, now) for claim in found))


def _claim_line(claim: ClaimView, now: float) -> str:
    task = claim.task and TonedText("task ", id_cell(claim.task))
    what = dotted(claim.glob, claim.holder, task, f"{span(now - claim.created_at)} ago")
    where = claim.tree or f"{claim.repository} on another machine"
    return dotted(one_line(what, 500), line(where, 200))


# Members


def status(profile: Profile, now: float) -> str:
    """A member's status, with how long it has lasted, why, and how many requests wait."""
    parts = [tones.word_cell(profile.status), f" for {span(now - profile.status_at)}"]
    if profile.why:
        parts.append(f" ({MemberView(profile).why})")
    if profile.queued:
        parts.append(f", {MemberView(profile).queued}")
    return TonedText(*parts)


def seen(profile: Profile, now: float) -> str:
    return f"last seen {span(now - profile.last_seen)} ago" if profile.last_seen else "never seen"


def member(profile: Profile, now: float) -> str:
    """A member as the roster lists it."""
    view = MemberView(profile)
    kind = "human" if profile.human else profile.harness or "script"
    standing = None if profile.human and profile.status == "unknown" else status(profile, now)
    where = f"{profile.machine}:{profile.folder}" if profile.folder else profile.machine
    heading = one_line(dotted(profile.name, standing, kind, *view.labels, where), 1000)
    return lines(heading, f"    {view.about()}") if profile.about else heading


def attached(me: str, peer: str, root: str, run: str) -> str:
    """What `team attach` says."""
    command_for_peer = f"{_program(run)} attach {argument(me)} {argument(peer)}"
    details = fields(("self", me), ("peer", peer), ("root", root), ("peer should run", command_for_peer))
    return lines("Attached.", details, step(run, "status"))
