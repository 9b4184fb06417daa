"""`team export`: the history as JSON, Markdown or a page. It streams, so any history fits in memory."""

import errno
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import TextIO

from teammates.api.team import Team
from teammates.commands.context import Context, Output
from teammates.commands.reading import since_of
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import WORK
from teammates.protocol.messages import Message
from teammates.protocol.times import iso
from teammates.system import disk
from teammates.text import people
from teammates.text.escaping import json_text, line, visible
from teammates.text.models import place, whole_text
from teammates.ui import progress

WARNING = "This export may hold prompts, code, paths and secrets. Review it before sharing, or use --redact."
REDACTED = "Bodies and paths are left out. Names, threads, branches and times remain: review them before sharing."
_SUFFIXES = {".html": "html", ".htm": "html", ".json": "json", ".md": "md"}


def export(
    ctx: Context, format: str | None, output: str | None, since: str | None, task: str | None, redact: bool
) -> Output:
    team, start = ctx.team, since_of(ctx, since)
    output = None if output in (None, "-") else os.path.abspath(os.path.expanduser(output or ""))
    format = format or _SUFFIXES.get(os.path.splitext(output or "")[1].lower(), "json" if ctx.json else "md")
    if output and os.path.realpath(output).startswith(os.path.realpath(team.root) + os.sep):
        raise Refused("bad_output", f"{output} is inside the team's store. Write the export somewhere else.")
    messages: Iterable[Message] = team.messages(start)
    total = team.count(start)
    if task is not None:
        messages = [message for message in _family(team, task) if message.created_at >= (start or 0)]
    warning = REDACTED if redact else WARNING
    with (
        _writing(output) if output else nullcontext(sys.stdout) as file,
        progress.bar("Exporting", total, wanted=file.seekable() and not file.isatty()) as update,  # not over a pager
    ):
        messages = progress.counted(map(_redacted, messages) if redact else messages, update)
        if format == "html":
            from teammates.ui.page import page

            file.writelines(page(team, messages, warning))
        else:
            file.writelines(_json(messages) if format == "json" else _markdown(team, messages, warning))
        file.flush()
    with suppress(OSError):
        print(f"team: {warning}", file=sys.stderr)
    return Output({"path": output, "format": format}, f"Wrote {visible(output)}") if output else Output(None, ())


def _family(team: Team, id: str) -> list[Message]:
    """A task, the requests that were made for it at any depth, and all their replies."""
    root = team.thread(id)[0]
    ids = {root.id}
    with progress.bar("Finding sub-requests", team.count(root.created_at)) as update:
        for message in progress.counted(team.messages(root.created_at), update):
            if message.parent in ids and message.kind in WORK:
                ids.add(message.id)
    return sorted((message for id in ids for message in team.thread(id)), key=lambda message: message.number)


def _redacted(message: Message) -> Message:
    return message._replace(
        subject=None,
        body="",
        root="",
        results=(),
        where=message.where and message.where._replace(folder=""),
        attachments=tuple(it._replace(name="", path="") for it in message.attachments),
        receipts={name: it._replace(reason=None) for name, it in message.receipts.items()},
    )


def _json(messages: Iterable[Message]) -> Iterator[str]:
    yield "["
    for count, message in enumerate(messages):
        yield (",\n" if count else "\n") + json_text(message.to_json())
    yield "\n]\n"


def facts(message: Message) -> list[tuple[str, str]]:
    """What a transcript says of a message, beside its parties, receipts and body."""
    where = message.where and place(message.where).removeprefix(" in ").removeprefix(", ")
    pairs = (
        ("re", message.re),
        ("parent", message.parent),
        *(("after", id) for id in message.after),
        ("supersedes", message.supersedes),
        ("priority", message.priority != "normal" and message.priority),
        ("late", message.late and "its request had already ended"),
        *(("attached", f"{it.name or 'a file'} ({it.size:,} bytes)") for it in message.attachments),
        ("work", where),
    )
    return [(name, value) for name, value in pairs if value]


def _markdown(team: Team, messages: Iterable[Message], warning: str) -> Iterator[str]:
    yield f"# Team {_code(team.name)}\n\n> {warning}\n"
    for message in messages:
        pairs = [("id", message.id), ("time", iso(message.created_at)), ("thread", message.thread)]
        pairs += [("subject", message.subject)] if message.subject else []
        pairs += facts(message) + [("receipt", f"{to} {people.receipt(it)}") for to, it in message.receipts.items()]
        yield f"\n## {message.kind}: {_code(message.sender)} → {_code(', '.join(message.to))}\n\n"
        yield "".join(f"- {name}: {_code(value)}\n" for name, value in pairs)
        if body := visible(whole_text(message)):
            fence = _ticks(body, 3)
            yield f"\n{fence}text\n{body}\n{fence}\n"


def _ticks(text: str, least: int) -> str:
    """More backticks than the text has in a row, so that it cannot close its own quotation."""
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def _code(text: str) -> str:
    text = line(text, len(text))
    ticks, space = _ticks(text, 1), " " * ("`" in text)
    return f"{ticks}{space}{text}{space}{ticks}"


@contextmanager
def _writing(path: str) -> Iterator[TextIO]:
    """The export takes the place of an old file only once it is whole. A link is followed."""
    is_pipe_or_device = os.path.exists(path) and not os.path.isfile(path)
    if os.path.isfile(path) and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    with (
        nullcontext(path) if is_pipe_or_device else disk.replacing(os.path.realpath(path)) as target,
        open(target, "w", encoding="utf-8") as file,
    ):
        yield file
