"""A model's tools: their definitions, how a call is checked, and the handlers, which answer in few words."""

import os
from typing import Any

from teammates.commands.context import Context, Output
from teammates.commands.spec import Arg, Command
from teammates.commands.table import commands
from teammates.protocol.errors import Refused, TeamError, Usage
from teammates.protocol.kinds import REPLIES, SPELLINGS
from teammates.protocol.messages import Message
from teammates.protocol.names import key_of
from teammates.protocol.views import Profile
from teammates.text import models, people
from teammates.text.escaping import line, quoted, visible, word

_TYPES = {"count": "integer", "number": "number", "flag": "boolean", "list": "array"}
_PYTHON_TYPES: dict[str, Any] = {"integer": int, "number": int | float, "boolean": bool, "array": list, "string": str}
_NAMES_CHARS = 200  # of teammates' names in team_send's description
_LISTED = 20


def definitions(joined: bool, wakes: bool, teammates: list[Profile]) -> list[dict[str, Any]]:
    """The tools for a model, as name, description and JSON Schema. Outside a team there is only `team_join`."""
    unwanted = {"team_join", "team_wait"} if wakes else {"team_join"}
    rows = [row for name, row in commands("tool").items() if (name not in unwanted if joined else name == "team_join")]
    names = ", ".join(word(it.name) + "".join(f" @{word(label)}" for label in it.labels) for it in teammates)
    known = f" Teammates: {line(names, _NAMES_CHARS)}" if names else ""
    return [
        {"name": row.name, "description": row.summary + known * (row.name == "team_send"), "parameters": _schema(row)}
        for row in rows
    ]


def _field(arg: Arg) -> str:
    return arg.name.lstrip("-").replace("-", "_")


def _schema(row: Command) -> dict[str, Any]:
    properties = {
        _field(arg): {"type": _TYPES.get(arg.type, "string")}
        | ({"items": {"type": "string"}} if arg.type == "list" else {})
        | ({"description": arg.help} if arg.help else {})
        for arg in row.args
        if not arg.hidden
    }
    required = [arg.name for arg in row.args if not arg.is_option]
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def call(ctx: Context, name: str, given: dict[str, Any]) -> tuple[str, bool]:
    """Run a tool. Returns its result, and whether that is an error; it raises nothing that a model could cause."""
    try:
        row = commands("tool").get(name)
        if row is None:
            raise Usage("usage", f"There is no tool {name!r}.")
        return str(row.load()(ctx, **_arguments(row, given)).text), False
    except TeamError as error:
        confirm = "Call it again with yes: true." if error.code == "needs_yes" else ""
        return f"Not done. {visible(error.message)} {confirm}".rstrip(), True


def _arguments(row: Command, given: dict[str, Any]) -> dict[str, Any]:
    fields = {_field(arg): arg for arg in row.args}
    if unknown := given.keys() - fields.keys():
        raise Usage(
            "usage", f"{row.name} has no {', '.join(sorted(unknown))}. It takes: {', '.join(fields) or 'nothing'}."
        )
    arguments = {}
    for field, arg in fields.items():
        value, wanted = given.get(field), _TYPES.get(arg.type, "string")
        if value in (None, ""):
            value = {"array": [], "boolean": False}.get(wanted, None if arg.is_option else "")
        elif wanted == "array" and isinstance(value, str):
            value = [value]
        elif not isinstance(value, _PYTHON_TYPES[wanted]) or not _fits(value, arg):
            raise Usage("usage", f"{field} must be {' or '.join(arg.choices) or f'of the type {wanted}'}.")
        arguments[arg.key] = value
    return arguments


def _fits(value: Any, arg: Arg) -> bool:
    if isinstance(value, list):
        return all(isinstance(item, str) for item in value)
    return 0 <= value < 1e15 if isinstance(value, int | float) else not arg.choices or value in arg.choices


def _own_files(ctx: Context, paths: list[str]) -> list[str]:
    """Only what is under the agent's folder, so that a tool cannot get round the harness's own rules on reading."""
    folder = os.path.realpath(ctx.member.folder)
    found = [os.path.realpath(path.replace("\0", "")) for path in ctx.paths(paths)]
    for given, path in zip(paths, found, strict=True):
        if os.path.commonpath([folder, path]) != folder:
            raise Refused("bad_attachment", f"{given!r} is outside your working folder, so it cannot be attached.")
    return found


def _sent(ctx: Context, message: Message) -> Output:
    fields = f"kind={message.kind} from={word(message.sender)} thread={word(message.thread)} root={word(message.root)}"
    lines = [f"Sent {message.id}: {fields}", f"Receipts: {people.states(message)}"]
    lines += message.remarks
    if people.is_open(message):
        woken = ctx.member.status().me.wakes
        lines.append("The reply will wake you: do not poll." if woken else "Call team_wait for the reply.")
    return Output(message, visible("\n".join(lines)))


def send(ctx: Context, to: str | None, kind: str, body: str, id: str | None, **options: Any) -> Output:
    me = ctx.member
    if kind.lower() in ("task_cancel", "cancel"):
        message = me.cancel(id or options["supersedes"] or _only_asked(ctx, to), body or None)
        return Output(message, f"Canceled {message.id}. Receipts: {people.states(message)}")
    options["attach"] = _own_files(ctx, options["attach"])
    if id and SPELLINGS.get(kind.lower()) in REPLIES:
        return _sent(ctx, me.send(to, body, kind, re=id, **options))
    return _sent(ctx, me.send(to, body, kind, **options))


def _asked(ctx: Context) -> list[Message]:
    name = ctx.member.name
    return [it for it in ctx.team.tasks(name, 10 * _LISTED, ended=0) if it.sender == name]


def _only_asked(ctx: Context, to: str | None) -> str:
    ids = [it.id for it in _asked(ctx) if to is None or key_of(to) in map(key_of, it.to)]
    if len(ids) != 1:
        raise Refused(
            "ambiguous_cancel", f"Give the id to cancel. Your open requests: {', '.join(ids) or 'none'}.", ids
        )
    return ids[0]


def reply(ctx: Context, id: str | None, body: str, kind: str | None, attach: list[str]) -> Output:
    return _sent(ctx, ctx.member.reply(body, id, kind or "answer", _own_files(ctx, attach)))


def resolve(ctx: Context, id: str, reason: str) -> Output:
    message = ctx.member.resolve(id, reason or "no reason given")
    return Output(message, f"Resolved {message.id}. Receipts: {people.states(message)}")


def _listing(ctx: Context, found: list[Message], empty: str, query: str = "") -> str:
    now = ctx.team.now()
    items = (f"{models.header(it, now)} {people.states(it)}\n{quoted(people.snippet(it, query))}" for it in found)
    return "\n".join(items) or empty


def inbox(ctx: Context, id: str | None, offset: int | None, limit: int | None, **filters: Any) -> Output:
    me = ctx.member
    if id:
        message = me.read(id)
        text = models.frame(message, me.team.now(), offset=offset or 0, is_open=people.is_open(message, me.name))
        return Output(message, text)
    found = [it for it in me.inbox(limit=min(limit or _LISTED, 50), **filters) if me.may_read(it.id)]
    empty = "Your inbox is empty. Mail comes by itself: do not poll."
    return Output(found, _listing(ctx, found, empty) + "\nRead one whole with team_inbox {id}." * bool(found))


def roster(ctx: Context) -> Output:
    now = ctx.team.now()
    found = [it for it in ctx.team.roster() if it.name != ctx.member.name]
    lines = (quoted(f"{models.teammate(it, 200)} [{'human' if it.human else people.status(it, now)}]") for it in found)
    return Output(
        found, "\n".join(["Teammates, in their own words:", *lines]) if found else "You have no teammates yet."
    )


def info(ctx: Context) -> Output:
    me = ctx.member
    status = me.status()
    head = people.fields(
        ("self", me.name),
        ("team", me.team.name),
        ("root", me.team.root),
        ("labels", ", ".join(status.me.labels)),
        ("peers", ", ".join(status.peers)),
        ("pending", f"{status.actionable} actionable, {status.unread} unread"),
    )
    owed, awaited = _listing(ctx, status.active, "nothing"), _listing(ctx, _asked(ctx)[:_LISTED], "nothing")
    return Output(None, f"{head}\nYou owe: {owed}\nYou await: {awaited}")


def label(ctx: Context, add: list[str], remove: list[str]) -> Output:
    return Output(None, f"Your labels: {', '.join(ctx.member.label(add, remove)) or 'none'}")


def claim(ctx: Context, globs: list[str], release: bool) -> Output:
    me = ctx.member
    title, holds = ("Released", me.release(*globs)) if release else ("Claimed", me.claim(*globs))
    if not globs and not release:
        title, holds = "Claims", me.team.claims()[:50]
    return Output(holds, f"{title}:\n{quoted(people.claims(holds, me.team.now()) or 'nothing')}")


def search(ctx: Context, query: str, limit: int | None, **filters: Any) -> Output:
    found = ctx.team.search(query, reader=ctx.member.name, limit=min(limit or 10, 50), **filters)
    return Output(found, _listing(ctx, found, "No message of yours holds all those words.", query))


def wait(ctx: Context, timeout: float | None) -> Output:
    """Only `team mcp` offers this tool, and it answers it by itself, since it must not block meanwhile."""
    raise Refused("woken", "Mail wakes you here, so there is no need to wait. End your turn.")
