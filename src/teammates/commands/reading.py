"""These handlers wait for mail, or show it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from teammates.api.team import Team
from teammates.commands.context import SHOWN, Context, Output, listed
from teammates.protocol.errors import Refused, TimedOut
from teammates.protocol.messages import Message
from teammates.protocol.times import moment
from teammates.text import people, tones, views
from teammates.text.escaping import json_text, line
from teammates.text.ids import Verbatim

_WAIT_STATUS = {"answer": 0, "approve": 0, "clarify": 6}  # the exit status, by the kind of the message that ends a wait
_ENDED_WITHOUT_ANSWER = 5


def since_of(ctx: Context, since: str | None) -> float | None:
    return None if since is None else moment(since, ctx.team.now(), -1)


def recv(ctx: Context, timeout: float | None, notes: bool) -> Output:
    import _signal as signal  # type: ignore[import-not-found]  # as in `__main__.py`

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # being told to stop is not a crash
    delivery = ctx.member.recv(timeout, notes, mark_seen=False)
    if delivery is None:
        me = ctx.team.profile(ctx.member.name)
        why = f" It takes no task, as {me.why}" if me.worktree and me.why else ""
        raise TimedOut("timeout", f"Nothing came for {me.name} within {timeout:g} s (root: {ctx.team.root}).{why}")
    message = delivery.message
    step = people.next_step(message, ctx.run, ctx.member.name)
    where = people.fields(("to", ctx.member.name), ("thread", message.thread), ("root", message.root))
    text = tones.lines(Verbatim(delivery.text), where, step)
    return Output(delivery, text, printed=lambda: ctx.member.mark_seen(delivery.ids))


def wait(ctx: Context, id: str, timeout: float | None) -> Output:
    message = ctx.member.wait(id, timeout, mark_seen=False)
    step = people.next_step(message, ctx.run, ctx.member.name)
    text = tones.joined("\n\n", [people.evidence(message, whole=True, for_model=ctx.is_read_by_model), step])
    status = _WAIT_STATUS.get(message.kind, _ENDED_WITHOUT_ANSWER)
    return Output(message, text, status, printed=lambda: ctx.member.mark_seen([message.id]))


def inbox(ctx: Context, limit: int | None, **filters: Any) -> Output:
    if limit is None and (filters["all"] or filters["state"]):
        limit = SHOWN  # closed mail has no bound, so even a program gets only the newest
    limit = ctx.limit(limit)
    me = ctx.member if filters["mark_read"] else ctx.reader
    found = me.inbox(limit=limit, mark_seen=False, **filters)
    empty = ""
    if not (found or ctx.json):
        empty = _mail_goes_to_owner(ctx) or people.empty_inbox(me.name, me.team.root, me.status().peers, ctx.run)
    output = listed(ctx, found, lambda: people.inbox(found, me.name, ctx.run, me.team.now()), empty, limit)
    if filters["mark_read"]:
        return output._replace(printed=lambda: me.mark_seen(message.id for message in found))
    return output


def summaries(
    ctx: Context, found: list[Message], empty: str, limit: int | None = None, step: str = "show ID"
) -> Output:
    def lines() -> str:
        now = ctx.team.now()
        return tones.lines(*(people.summary(message, now) for message in found), people.step(ctx.run, step))

    return listed(ctx, found, lines, f"{empty}\n{people.fields(('root', ctx.team.root))}", limit)


def pending(ctx: Context, limit: int | None) -> Output:
    limit = ctx.limit(limit)
    found = ctx.reader.pending(limit)
    step = "reply ID TEXT"
    if any(map(views.needs_verdict, found)):
        step += f"; for a review, {ctx.run} diff ID and then {ctx.run} reply ID --kind approve|changes TEXT"
    empty = "" if found else _mail_goes_to_owner(ctx) or f"Nothing is pending for {ctx.reader.name}."
    return summaries(ctx, found, empty, limit, step)


def _mail_goes_to_owner(ctx: Context) -> str | None:
    """On a machine that has an owner, an empty list must not say that nothing waits for the person."""
    owner = ctx.team.name_of_human()
    profile = ctx.team.profile(owner) if owner else None
    if profile is None or profile.local or not ctx.is_person(ctx.reader.name):
        return None
    return line(f"Nothing is here. Mail to human goes to {profile.name} on {profile.machine}, so look there.", 500)


def show(ctx: Context, id: str) -> Output:
    message = ctx.team.show(id)
    for_model = ctx.is_read_by_model
    is_nameless = for_model and not (ctx.name or os.environ.get("TEAM_NAME"))  # as is the shell of an MCP client
    step = people.next_step(message, ctx.run, None if is_nameless else ctx.reader.name, is_shown=True)
    evidence = people.evidence(message, whole=True, for_model=for_model)
    endings = [people.ending(reply, for_model) for reply in _closing_replies(ctx.team, message)]
    return Output(message, tones.joined("\n\n", [evidence, *endings, step]))


def _closing_replies(team: Team, request: Message) -> Iterator[Message]:
    for receipt in request.receipts.values():
        if receipt.reply:
            with suppress(Refused):  # it has yet to reach this machine
                yield team.show(receipt.reply)


def tasks(ctx: Context, limit: int | None, since: str | None, mine: bool) -> Output:
    limit = ctx.limit(limit)
    found = ctx.team.tasks(ctx.reader.name if mine else None, limit, since=since_of(ctx, since))
    empty = people.with_step("There are no tasks.", f"{ctx.run} ask NAME TEXT --kind task")
    return listed(
        ctx, found, lambda: people.task_tree(found, ctx.team.now(), answers_to(ctx.team, found)), empty, limit
    )


def answers_to(team: Team, requests: list[Message]) -> list[Message]:
    """The answers to those tasks that were not done in a worktree, for what they say of their folders."""
    tasks = [request for request in requests if request.kind == "task" and request.change is None]
    return [reply for task in tasks for reply in _closing_replies(team, task) if reply.kind == "answer"]


def history(ctx: Context, limit: int | None, since: str | None) -> Output:
    if since and limit is None and ctx.json:
        return Output(ctx.team.messages(since_of(ctx, since)), "")
    if limit is None:
        limit = SHOWN
    return summaries(ctx, ctx.team.history(limit, since_of(ctx, since)), "There are no messages.", limit)


def events(ctx: Context, follow: bool, since: str | None) -> Output:
    return Output(None, _event_lines(ctx, follow, since_of(ctx, since)))


def _event_lines(ctx: Context, follow: bool, since: float | None) -> Iterator[str]:
    bell = ctx.team.listen() if follow else None
    last = 0
    while True:
        if bell:
            bell.drain()
        for event in ctx.team.events(last, since):
            last = event.number
            since = None  # from here on, the number says where to go on
            yield json_text(event.to_json())
        if bell is None:
            return
        bell.sleep(ctx.team.until_due())
