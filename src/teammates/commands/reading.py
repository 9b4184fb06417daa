"""Handlers that wait for mail, or look at it."""

import signal
from collections.abc import Iterator
from typing import Any

from teammates.commands.context import SHOWN, Context, Output, listed
from teammates.protocol.errors import TimedOut
from teammates.protocol.messages import Message
from teammates.protocol.times import moment
from teammates.text import people
from teammates.text.escaping import json_text

_WAIT_STATUS = {"answer": 0, "clarify": 6}


def since_of(ctx: Context, since: str | None) -> float | None:
    return None if since is None else moment(since, ctx.team.now(), -1)


def recv(ctx: Context, timeout: float | None, notes: bool) -> Output:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # being told to stop is not a crash
    delivery = ctx.member.recv(timeout, notes, mark_seen=False)
    if delivery is None:
        raise TimedOut("timeout", f"Nothing came for {ctx.member.name} within {timeout:g} s (root: {ctx.team.root}).")
    message = delivery.message
    step = people.next_step(message, ctx.run, ctx.member.name)
    where = people.fields(("to", ctx.member.name), ("thread", message.thread), ("root", message.root))
    return Output(delivery, f"{delivery.text}\n{where}\n{step}", printed=lambda: ctx.member.mark_seen(delivery.ids))


def wait(ctx: Context, id: str, timeout: float | None) -> Output:
    message = ctx.member.wait(id, timeout, mark_seen=False)
    text = f"{people.evidence(message, whole=True)}\n\n{people.next_step(message, ctx.run, ctx.member.name)}"
    return Output(message, text, _WAIT_STATUS.get(message.kind, 5), lambda: ctx.member.mark_seen([message.id]))


def inbox(ctx: Context, limit: int | None, **filters: Any) -> Output:
    limit = SHOWN if limit is None and (filters["all"] or filters["state"]) else ctx.limit(limit)
    me = ctx.member
    found = me.inbox(limit=limit, mark_seen=False, **filters)
    empty = "" if found or ctx.json else people.empty_inbox(me.name, me.team.root, me.status().peers, ctx.run)
    output = listed(ctx, found, lambda: people.inbox(found, me.name, ctx.run, me.team.now()), empty, limit)
    return output._replace(printed=lambda: me.mark_seen(it.id for it in found)) if filters["mark_read"] else output


def summaries(
    ctx: Context, found: list[Message], empty: str, limit: int | None = None, step: str = "show ID"
) -> Output:
    def lines() -> str:
        now = ctx.team.now()
        return "\n".join([*(people.summary(message, now) for message in found), f"Next: {ctx.run} {step}"])

    return listed(ctx, found, lines, f"{empty}\n{people.fields(('root', ctx.team.root))}", limit)


def pending(ctx: Context, limit: int | None) -> Output:
    limit = ctx.limit(limit)
    found = ctx.member.pending(limit)
    return summaries(ctx, found, f"Nothing is pending for {ctx.member.name}.", limit, "reply ID TEXT")


def show(ctx: Context, id: str) -> Output:
    message = ctx.team.show(id)
    step = people.next_step(message, ctx.run, ctx.member.name)
    return Output(message, f"{people.evidence(message, whole=True)}\n\n{step.replace(f'show {id}', 'history')}")


def tasks(ctx: Context, limit: int | None, since: str | None, mine: bool) -> Output:
    limit = ctx.limit(limit)
    found = ctx.team.tasks(ctx.member.name if mine else None, limit, since=since_of(ctx, since))
    empty = f"There are no tasks.\nNext: {ctx.run} ask NAME TEXT --kind task"
    return listed(ctx, found, lambda: people.task_tree(found, ctx.team.now()), empty, limit)


def history(ctx: Context, limit: int | None, since: str | None) -> Output:
    if since and limit is None and ctx.json:
        return Output(ctx.team.messages(since_of(ctx, since)), "")
    limit = ctx.limit(limit) if since or limit is not None else SHOWN
    return summaries(ctx, ctx.team.history(limit, since_of(ctx, since)), "There are no messages.", limit)


def events(ctx: Context, follow: bool, since: str | None) -> Output:
    def lines() -> Iterator[str]:
        bell, last = ctx.team.listen() if follow else None, 0
        while True:
            if bell:
                bell.drain()
            for event in ctx.team.events(last, None if last else start):
                last = event.number
                yield json_text(event.to_json())
            if bell is None:
                return
            bell.sleep(ctx.team.until_due())

    start = since_of(ctx, since)
    return Output(None, lines())
