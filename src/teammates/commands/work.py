"""Handlers for claims, decisions and search."""

from typing import Any

from teammates.commands.context import Context, Output, listed
from teammates.protocol.views import ClaimView
from teammates.text import people
from teammates.text.escaping import quoted


def _holds(ctx: Context, holds: list[ClaimView], title: str, empty: str) -> Output:
    return listed(ctx, holds, lambda: f"{title}\n{people.claims(holds, ctx.team.now())}", empty)


def claim(ctx: Context, globs: list[str]) -> Output:
    ctx.open(create=True)
    return _holds(ctx, ctx.member.claim(*globs), f"Claimed, until `{ctx.run} release`:", "")


def release(ctx: Context, globs: list[str]) -> Output:
    return _holds(
        ctx, ctx.member.release(*globs), "Released:", f"There was nothing to release.\nNext: {ctx.run} claims"
    )


def claims(ctx: Context) -> Output:
    return _holds(ctx, ctx.team.claims(), "Claims:", "Nothing is claimed.")


def decisions(ctx: Context) -> Output:
    found, now = ctx.team.decisions(), ctx.team.now()
    empty = f"There are no decisions.\nNext: {ctx.run} tell '*' TEXT --kind decision"
    return listed(ctx, found, lambda: "\n".join(f"{people.title(it, now)}\n{quoted(it.body)}" for it in found), empty)


def search(ctx: Context, words: list[str], limit: int | None, **filters: Any) -> Output:
    query, me = " ".join(words), ctx.member
    reader = None if ctx.surface == "slash" or me.status().me.human else me.name
    found = ctx.team.search(query, reader=reader, limit=20 if limit is None else limit, **filters)

    def lines() -> str:
        return "\n".join(f"{people.title(it, ctx.team.now())}\n    {people.snippet(it, query)}" for it in found)

    items = [message.to_json() | {"snippet": people.snippet(message, query)} for message in found]
    return listed(ctx, items, lambda: f"{lines()}\nNext: {ctx.run} show ID", "No message holds all those words.")
