"""What a person reads in a terminal or in Pi: evidence first, then the command to run next.

`run` is how this person starts a command, such as `team --as bo` or `/team`.
"""

from collections.abc import Iterable

from teammates.protocol.kinds import CLOSING, REQUESTS
from teammates.protocol.messages import Message, Receipt
from teammates.protocol.states import ENDINGS
from teammates.protocol.times import span
from teammates.protocol.views import ClaimView, Profile
from teammates.text.escaping import argument, line, visible, word
from teammates.text.models import attachment, place, whole_text


def fields(*pairs: tuple[str, object]) -> str:
    """`name: value` lines, leaving out the empty ones."""
    return "\n".join(f"{name}: {line(str(value), 2000)}" for name, value in pairs if value not in (None, ""))


def receipt(it: Receipt) -> str:
    details = [f"position {it.position}" if it.position else "", f"attempt {it.attempt}" if it.attempt > 1 else ""]
    detail = ", ".join(part for part in (*details, it.reason if it.state in ENDINGS else "") if part)
    return f"{it.state} ({detail})" if detail else it.state


def receipts(message: Message) -> str:
    return line(", ".join(f"{name} {receipt(it)}" for name, it in message.receipts.items()), 300)


def states(message: Message) -> str:
    """The receipts as a model is told them: without the reasons, which may be a teammate's words."""
    plain = {word(name): it._replace(reason=None) for name, it in message.receipts.items()}
    return receipts(message._replace(receipts=plain))


def preview(message: Message, most: int = 60) -> str:
    return f'"{line(message.subject or message.body, most)}"'


def is_open(message: Message, name: str | None = None) -> bool:
    """Whether it is a request that `name`, or anyone, has yet to close."""
    states = [it.state for to, it in message.receipts.items() if name in (None, to)]
    return message.kind in REQUESTS and any(state not in ENDINGS for state in states)


def evidence(message: Message, whole: bool = False) -> str:
    head = fields(
        ("id", message.id),
        ("from", message.sender),
        ("to", ", ".join(message.to)),
        ("kind", message.kind + " (late: its request had already ended)" * message.late),
        ("subject", message.subject and line(message.subject, 500 if whole else 80)),
        ("re", message.re),
        ("parent", message.parent),
        ("after", ", ".join(message.after)),
        ("thread", message.thread),
        ("root", message.root),
        *(("receipt", f"{name} {receipt(it)}") for name, it in message.receipts.items()),
        *(("attached", attachment(it)) for it in message.attachments),
        ("work", place(message.where).strip()),
    )
    return f"{head}\n\n{_indented(whole_text(message))}" if whole else f'{head}\nbody: "{line(message.body, 200)}"'


def _indented(text: str) -> str:
    return "  " + visible(text).replace("\n", "\n  ")


def next_step(message: Message, run: str, me: str | None) -> str:
    if me and is_open(message, me):
        return f"Reply: {run} reply {message.id} TEXT\nResolve: {run} resolve {message.id} REASON"
    if any(it.state == "held" for it in message.receipts.values()):
        return f"Next: {run.split()[0]} allow {message.id}"
    if any(it.state == "dead" for it in message.receipts.values()):
        return f"Next: {run} retry {message.id}"
    if is_open(message) and message.sender == me and not run.startswith("/"):
        return f"Next: {run} wait {message.id}"
    return f"Next: {run} pending" if message.kind in CLOSING else f"Next: {run} show {message.id}"


def title(message: Message, now: float) -> str:
    who = line(f"{message.sender} → {', '.join(message.to)}", 140)
    return f"{message.id} · {message.kind}{' (late)' * message.late} · {who} · {span(now - message.created_at)} ago"


def summary(message: Message, now: float) -> str:
    return f"{title(message, now)} · {receipts(message)} · {preview(message)}"


def inbox(messages: list[Message], me: str, run: str, now: float) -> str:
    threads: dict[str, list[Message]] = {}
    for message in messages:
        threads.setdefault(message.thread, []).append(message)
    return "\n\n".join(
        f"== thread {line(thread, 200)} ==\n" + "\n\n".join(_inbox_item(it, me, run, now) for it in items)
        for thread, items in threads.items()
    )


def _inbox_item(message: Message, me: str, run: str, now: float) -> str:
    mine = message.receipts[me]
    actionable = is_open(message, me) and mine.state != "held"
    marks = ["unread"] * (mine.seen_at is None) + ["actionable"] * actionable + ["late"] * message.late
    title = [message.kind.upper(), f"from {visible(message.sender)}", f"{span(now - message.created_at)} ago", *marks]
    details = fields(
        ("id", message.id),
        ("state", receipt(mine)),
        ("thread", message.thread),
        ("subject", message.subject and f'"{line(message.subject)}"'),
    )
    step = next_step(message, run, me if actionable else None) if actionable or mine.state == "held" else ""
    return "\n".join(part for part in (" · ".join(title), details, f"  {line(message.body, 200)}", step) if part)


def empty_inbox(me: str, root: str, peers: list[str], run: str) -> str:
    return (
        f"Inbox empty for self={visible(me)}.\n{fields(('root', root), ('peers', ', '.join(peers) or 'none'))}\n"
        f"If a teammate says that they sent mail, compare `{run} status` on both sides: roots and names must match.\n"
        f"Next: {run} inbox --all"
    )


def elapsed(message: Message, now: float) -> float:
    ends = [it.ended_at or now for it in message.receipts.values()]
    return max(ends, default=now) - message.created_at


def tree(tasks: list[Message]) -> list[tuple[int, Message]]:
    """Requests with their depth, each followed by those that were made for it."""
    ids = {task.id for task in tasks}
    below: dict[str | None, list[Message]] = {}
    for task in tasks:
        above = task.re or task.parent
        below.setdefault(above if above in ids else None, []).append(task)
    found, todo = [], [(0, task) for task in reversed(below.get(None, []))]
    while todo:
        depth, task = todo.pop()
        found.append((depth, task))
        todo += [(depth + 1, child) for child in reversed(below.get(task.id, []))]
    return found


def task_tree(tasks: list[Message], now: float) -> str:
    return "\n".join(
        f"{'   ' * (depth - 1) + '└─ ' if depth else ''}{task.id} · {task.kind} · {visible(task.sender)} → "
        f"{receipts(task)} · {span(elapsed(task, now))}"
        f"{''.join(f' · after {id}' for id in task.after)} · {preview(task)}"
        for depth, task in tree(tasks)
    )


def status(profile: Profile, now: float) -> str:
    why = f" ({line(profile.why, 200)})" if profile.why else ""
    queued = f", {profile.queued} queued" if profile.queued else ""
    return f"{profile.status} for {span(now - profile.status_at)}{why}{queued}"


def seen(profile: Profile, now: float) -> str:
    return f"last seen {span(now - profile.last_seen)} ago" if profile.last_seen else "never seen"


def member(profile: Profile, now: float) -> str:
    kind = "human" if profile.human else profile.harness or "script"
    head = [profile.name, status(profile, now), kind, *(f"@{label}" for label in profile.labels)]
    where = f"{profile.machine}:{profile.folder}" if profile.folder else profile.machine
    about = f"\n    {line(' '.join(profile.about.split()), 200)}" if profile.about else ""
    return line(" · ".join([*head, where]), 1000) + about


def claims(holds: Iterable[ClaimView], now: float) -> str:
    return "\n".join(
        line(f"{it.glob} · {it.holder}{f' · task {it.task}' if it.task else ''} · {span(now - it.created_at)} ago", 500)
        + f" · {line(it.tree or it.repository + ' on another machine', 200)}"
        for it in holds
    )


def attached(me: str, peer: str, root: str, run: str) -> str:
    mirror = f"{run.split()[0]} attach {argument(me)} {argument(peer)}"
    details = fields(("self", me), ("peer", peer), ("root", root), ("peer should run", mirror))
    return f"Attached.\n{details}\nNext: {run} status"


def snippet(message: Message, words: str, most: int = 160) -> str:
    """The part of a message around the first of the words that it holds."""
    text = f"{message.subject} {message.body}" if message.subject else message.body
    stems = [
        stem for term in words.lower().split() for stem in (term.strip("\"'*()"), term.strip("\"'*()")[:4]) if stem
    ]
    lower = text.lower() if stems else ""
    start = max(0, next((at for stem in stems if (at := lower.find(stem)) >= 0), 0) - most // 3)
    return ("…" if start else "") + line(" ".join(text[start : start + 20 * most].split()), most)
