"""`team export` writes the history as JSON, Markdown or a page. It streams, so any history fits in memory."""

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
from teammates.text import views
from teammates.text.escaping import json_text, line, visible
from teammates.ui import progress

WARNING = "This export may hold prompts, code, paths and secrets. Review it before sharing, or use --redact."
REDACTED = "Bodies and paths are left out. Names, threads, branches and times remain: review them before sharing."
_SUFFIXES = {".html": "html", ".htm": "html", ".json": "json", ".md": "md"}


def export(
    ctx: Context, format: str | None, output: str | None, since: str | None, task: str | None, redact: bool
) -> Output:
    team = ctx.team
    start = since_of(ctx, since)
    path = _output_path(team, output)
    suffix = os.path.splitext(path or "")[1].lower()
    format = format or _SUFFIXES.get(suffix, "json" if ctx.json else "md")
    messages: Iterable[Message] = team.messages(start)
    total = team.count(start)
    if task is not None:
        messages = [message for message in _task_and_descendants(team, task) if message.created_at >= (start or 0)]
    if redact:
        messages = map(_redacted, messages)
    warning = REDACTED if redact else WARNING
    with _writing(path) if path else nullcontext(sys.stdout) as file:
        is_plain_file = file.seekable() and not file.isatty()  # A bar would be drawn over a pager, or over the export.
        with progress.bar("Exporting", total, wanted=is_plain_file) as update:
            file.writelines(_formatted(format, team, progress.counted(messages, update), warning))
            file.flush()
    with suppress(OSError):
        print(f"team: {warning}", file=sys.stderr)
    if path is None:
        return Output(None, ())
    return Output({"path": path, "format": format}, f"Wrote {visible(path)}")


def _output_path(team: Team, output: str | None) -> str | None:
    """The file to write, or None for standard output."""
    if output is None or output == "-":
        return None
    path = os.path.abspath(os.path.expanduser(output))
    if disk.is_inside(path, team.root):
        raise Refused("bad_output", f"{path} is inside the team's store. Write the export somewhere else.")
    return path


def _formatted(format: str, team: Team, messages: Iterable[Message], warning: str) -> Iterator[str]:
    if format == "html":
        from teammates.ui.page import page

        return page(team, messages, warning)
    if format == "json":
        return _json(messages)
    return _markdown(team, messages, warning)


def _task_and_descendants(team: Team, id: str) -> list[Message]:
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
        change=message.change
        and message.change._replace(files=(), tests=(), problem=None, conflicts=(), conflicted=()),
        where=message.where and message.where._replace(folder=""),
        attachments=tuple(file._replace(name="", path="") for file in message.attachments),
        receipts={name: receipt._replace(reason=None) for name, receipt in message.receipts.items()},
    )


def _json(messages: Iterable[Message]) -> Iterator[str]:
    yield "["
    for count, message in enumerate(messages):
        yield (",\n" if count else "\n") + json_text(message.to_json())
    yield "\n]\n"


def _markdown(team: Team, messages: Iterable[Message], warning: str) -> Iterator[str]:
    yield f"# Team {_code(team.name)}\n\n> {warning}\n"
    for message in messages:
        pairs = [("id", message.id), ("time", iso(message.created_at)), ("thread", message.thread)]
        if message.subject:
            pairs.append(("subject", message.subject))
        pairs += views.details(message)
        pairs += [("receipt", views.named_receipt(to, receipt)) for to, receipt in message.receipts.items()]
        yield f"\n## {message.kind}: {_code(message.sender)} → {_code(', '.join(message.to))}\n\n"
        yield "".join(f"- {name}: {_code(value)}\n" for name, value in pairs)
        if body := visible(views.whole_text(message)):
            fence = _ticks(body, 3)
            yield f"\n{fence}text\n{body}\n{fence}\n"


def _ticks(text: str, least: int) -> str:
    """More backticks than the text has in a row, so that it cannot close its own quotation."""
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def _code(text: str) -> str:
    """The text as inline code, in which Markdown reads no markup."""
    text = line(text, len(text))
    ticks = _ticks(text, 1)
    space = " " if "`" in text else ""
    return f"{ticks}{space}{text}{space}{ticks}"


@contextmanager
def _writing(path: str) -> Iterator[TextIO]:
    """The export takes the place of an old file only once it is whole, if it can. A symbolic link is followed."""
    if os.path.isfile(path) and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    real_path = os.path.realpath(path)
    in_place = os.path.exists(path) and not _can_be_replaced(real_path)
    with (
        nullcontext(path) if in_place else disk.replacing(real_path) as target,
        open(target, "w", encoding="utf-8") as file,
    ):
        yield file


def _can_be_replaced(path: str) -> bool:
    """A pipe or a device cannot; nor a file that has other names, lies in a read-only folder or is mounted there."""
    import psutil

    if not os.path.isfile(path) or os.stat(path).st_nlink > 1 or not os.access(os.path.dirname(path), os.W_OK):
        return False
    return path not in {mount.mountpoint for mount in psutil.disk_partitions(all=True)}
