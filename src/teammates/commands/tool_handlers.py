"""These handlers carry out a model's tools. They answer in few words, since a model pays for each."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

from teammates.api.agent import Agent
from teammates.commands.context import Context, Output, Sequel
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import CLOSING, REPLIES, REQUESTS, SPELLINGS, WORK
from teammates.protocol.messages import Message
from teammates.protocol.names import key_of, split
from teammates.protocol.views import Profile
from teammates.store import git
from teammates.text import code, models, people, tones, views
from teammates.text.escaping import line, quoted, visible, word
from teammates.text.hints import WarningHint
from teammates.text.results import on_reply_to_come

_LISTED = 20  # items of a list, unless the model asks for more
_FOUND = 10  # the same, for a search
_MOST_LISTED = 50


def send(ctx: Context, to: str | None, kind: str, body: str, id: str | None, wait: bool, **options: Any) -> Output:
    kind = kind.strip().lower()
    if kind in ("task_cancel", "cancel"):
        request = id or options["supersedes"] or _only_asked(ctx, to)
        message = ctx.member.cancel(request, body or None)
        return Output(message, f"Canceled {message.id}.", sequel="may_end")
    if to and SPELLINGS.get(kind) in WORK:
        _check_is_for_others(ctx, to)
    options["attach"] = _own_files(ctx, options["attach"])
    is_reply = SPELLINGS.get(kind) in REPLIES
    return _sent(ctx, ctx.member.send(to, body, kind, re=id if is_reply else None, **options), wait)


def reply(ctx: Context, id: str | None, body: str, kind: str | None, attach: list[str], wait: bool) -> Output:
    return _sent(ctx, ctx.member.reply(body, id, (kind or "answer").strip(), _own_files(ctx, attach)), wait)


def land(ctx: Context, body: str) -> Output:
    return _sent(ctx, ctx.member.land(body or None))


def resolve(ctx: Context, id: str, reason: str) -> Output:
    message = ctx.member.resolve(id, reason or "no reason given")
    if message.kind not in REQUESTS:
        return Output(
            message, f"The {message.kind} {message.id} needs no reply; it is marked as read.", sequel="may_end"
        )
    asker = word(message.sender)
    text = f"Closed {message.id} unanswered; {asker} is told why."
    if _agent(ctx).has_note_since(message):
        return Output(message, f"{text} A newer note from {asker} is waiting.")
    return Output(message, text, sequel="ends" if _agent(ctx).has_served_run() else "may_end")


def inbox(ctx: Context, id: str | None, offset: int | None, limit: int | None, **filters: Any) -> Output:
    me = ctx.member
    if id:
        message = me.read(id)
        text = models.frame(message, me.team.now(), offset=offset or 0, is_open=views.is_open(message, me.name))
        return Output(message, text)
    mail = me.inbox(limit=min(limit or _LISTED, _MOST_LISTED), **filters)
    readable = [message for message in mail if me.may_read(message.id)]
    if not readable:
        return Output(readable, "Your inbox is empty. Mail comes by itself: do not poll.")
    return Output(readable, tones.lines(_listing(ctx, readable), "Read one whole with team_inbox {id}."))


def roster(ctx: Context) -> Output:
    now = ctx.team.now()
    me = _agent(ctx)
    others = [member.for_models() for member in ctx.team.roster() if member.name != me.name]
    if not others:
        return Output(others, "You have no teammates yet.")
    in_folder = cache(_in_folder)  # members often share a folder
    lines = [_teammate(member, now) + _whereabouts(me, member, in_folder) for member in others]
    title = models.teammates_title(ctx.team.name_of_human())
    return Output(others, "\n".join([f"{title}, in their own words:", *lines]))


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
    owed = _listing(ctx, status.active) or "nothing"
    awaited = _listing(ctx, _asked(ctx)[:_LISTED]) or "nothing"
    return Output(None, tones.TonedText(head, "\nYou owe: ", owed, "\nYou await: ", awaited))


def label(ctx: Context, add: list[str], remove: list[str]) -> Output:
    return Output(None, f"Your labels: {', '.join(ctx.member.label(add, remove)) or 'none'}")


def claim(ctx: Context, globs: list[str], release: bool) -> Output:
    if release:
        title = "Released"
        claims = ctx.member.release(*globs)
    elif globs:
        title = "Claimed. Teammates' edits are stopped in this folder, and warned of in other clones"
        claims = ctx.member.claim(*globs)
    else:
        title = "Claims"
        claims = ctx.team.claims()[:_MOST_LISTED]
    return Output(claims, f"{title}:\n{quoted(people.claims(claims, ctx.team.now()) or 'nothing')}")


def search(ctx: Context, query: str, limit: int | None, **filters: Any) -> Output:
    found = ctx.team.search(query, reader=ctx.member.name, limit=min(limit or _FOUND, _MOST_LISTED), **filters)
    return Output(found, _listing(ctx, found, query) or "No message of yours holds all those words.")


def wait(ctx: Context, timeout: float | None) -> Output:
    """Only `team mcp` offers this tool, and it answers it by itself, since it must not block meanwhile."""
    raise Refused("woken", "Mail wakes you here, so there is no need to wait. End your turn.")


def _check_is_for_others(ctx: Context, to: str) -> None:
    """A model's request to itself would come back as a teammate's words, and cost a run."""
    me = ctx.member
    if key_of(me.name) in map(key_of, split(to)):
        names = [peer.name for peer in me.peers()[:_LISTED]]
        others = f", or ask a teammate: {', '.join(map(word, names))}" if names else ""
        raise Refused("to_oneself", f"You are {word(me.name)}. Do it yourself{others}.", names, "to")


def _own_files(ctx: Context, paths: list[str]) -> list[str]:
    """Only what is under the agent's folder, so that a tool cannot get round the harness's own rules on reading."""
    folder = os.path.realpath(ctx.member.folder)
    found = [os.path.realpath(path.replace("\0", "")) for path in ctx.paths(paths)]
    for given, path in zip(paths, found, strict=True):
        if os.path.commonpath([folder, path]) != folder:
            raise Refused("bad_attachment", f"{given!r} is outside your working folder, so it cannot be attached.")
    return found


def _sent(ctx: Context, message: Message, wait: bool = False) -> Output:
    sentences = list(message.hints)
    wants_to_wait = wait and message.kind not in CLOSING
    waits = wants_to_wait and (views.is_open(message) or any(map(_wakes_its_asker, _asked(ctx))))
    sequel = _sequel_of(ctx, message, waits)
    if waits or views.is_open(message):
        wakes = ctx.team.profile(ctx.member.name).wakes
        sentences.append(on_reply_to_come(wakes, waits=waits and sequel == "ends"))
    elif wants_to_wait:
        sentences.append("You await no reply.")
    return Output(message, visible(" ".join(sentences).strip()), sequel=sequel)


def _sequel_of(ctx: Context, message: Message, waits: bool) -> Sequel:
    if any(isinstance(hint, WarningHint) for hint in message.hints):
        return "goes_on"
    if waits:
        return "ends"
    if message.kind not in (*CLOSING, "clarify"):
        return "may_end"
    asked_back = message.re if message.kind == "clarify" else None
    return "ends" if _agent(ctx).has_served_run(asked_back) else "may_end"


def _agent(ctx: Context) -> Agent:
    assert isinstance(ctx.member, Agent)  # only a host calls tools
    return ctx.member


def _asked(ctx: Context) -> list[Message]:
    """The open requests that this member sent."""
    name = ctx.member.name
    return [request for request in ctx.team.tasks(name, 10 * _LISTED, ended=0) if request.sender == name]


def _wakes_its_asker(request: Message) -> bool:
    """The reply to what its human or its host has asked in the member's name is not for the model."""
    return not (request.by_human or views.is_for_permission(request))


def _only_asked(ctx: Context, to: str | None) -> str:
    """The id of the one request that a cancel without an id can mean."""
    ids = [request.id for request in _asked(ctx) if to is None or key_of(to) in map(key_of, request.to)]
    if len(ids) != 1:
        problem = f"Give the id to cancel. Your open requests: {', '.join(ids) or 'none'}."
        raise Refused("ambiguous_cancel", problem, ids)
    return ids[0]


def _listing(ctx: Context, messages: list[Message], query: str = "") -> str:
    now = ctx.team.now()
    lines = []
    for message in messages:
        lines.append(f"{models.header(message, now)} {people.states(message)}")
        lines.append(views.as_written(message, quoted(people.snippet(message, query), message.typed)))
    return tones.lines(*lines)


def _teammate(member: Profile, now: float) -> str:
    status = "human" if member.human else people.status(member, now)
    return quoted(f"{models.teammate(member, 200)} [{status}]")


def _whereabouts(reader: Agent, member: Profile, in_folder: Callable[[str], str]) -> str:
    """Where a teammate works. A reader with a worktree is given no path, which would tempt it out of its own."""
    if member.human or not member.folder:
        return ""
    if member.worktree:
        from teammates.api.codebase import Codebase

        edited = Codebase(reader.team).being_edited(member.name) if member.local else ()
        return f" in a worktree, editing {code.files(edited)}" if edited else " in a worktree"
    if reader.has_worktree:
        return ""
    if not member.local:
        return line(f" in {member.folder} on {member.machine}", 300)
    return in_folder(member.folder)


def _in_folder(folder: str) -> str:
    return line(views.place(git.place_of(folder)._replace(commit=None)), 300)
