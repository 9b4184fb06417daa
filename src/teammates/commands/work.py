"""These are the handlers for claims, decisions and search."""

from typing import Any

from teammates.commands.context import Context, Output, listed
from teammates.protocol.views import ClaimView
from teammates.text import people, tones
from teammates.text.escaping import quoted

_FOUND = 20  # messages that a search shows, unless --limit says otherwise


def claim(ctx: Context, globs: list[str]) -> Output:
    ctx.open(create=True)
    return _claims_output(ctx, ctx.member.claim(*globs), f"Claimed, until `{ctx.run} release`:", "")


def release(ctx: Context, globs: list[str]) -> Output:
    released = ctx.member.release(*globs)
    empty = people.with_step("There was nothing to release.", f"{ctx.run} claims")
    return _claims_output(ctx, released, "Released:", empty)


def claims(ctx: Context) -> Output:
    return _claims_output(ctx, ctx.team.claims(), "Claims:", "Nothing is claimed.")


def _claims_output(ctx: Context, found: list[ClaimView], title: str, empty: str) -> Output:
    return listed(ctx, found, lambda: tones.lines(title, people.claims(found, ctx.team.now())), empty)


def decisions(ctx: Context) -> Output:
    found = ctx.team.decisions()

    def text() -> str:
        now = ctx.team.now()
        return tones.lines(*(tones.lines(people.title(decision, now), quoted(decision.body)) for decision in found))

    empty = people.with_step("There are no decisions.", f"{ctx.run} tell '*' TEXT --kind decision")
    return listed(ctx, found, text, empty)


def search(ctx: Context, words: list[str], limit: int | None, **filters: Any) -> Output:
    query = " ".join(words)
    me = ctx.reader
    is_person = ctx.surface == "slash" or me.status().me.human
    reader = None if is_person else me.name  # a person may read all mail, and an agent only its own
    found = ctx.team.search(query, reader=reader, limit=_FOUND if limit is None else limit, **filters)

    def text() -> str:
        now = ctx.team.now()
        entries = [
            tones.lines(people.title(message, now), f"    {people.snippet(message, query)}") for message in found
        ]
        return tones.lines(*entries, people.step(ctx.run, "show ID"))

    items = [message.to_json() | {"snippet": people.snippet(message, query)} for message in found]
    return listed(ctx, items, text, "No message holds all those words.")
