"""`team prune` deletes old history, or says how much of it would go."""

from teammates.commands.context import Context, Output
from teammates.protocol.errors import Usage
from teammates.protocol.times import iso, moment
from teammates.text import people
from teammates.text.escaping import argument, visible
from teammates.ui import progress


def prune(ctx: Context, older_than: str | None, yes: bool) -> Output:
    age = "30d" if older_than is None else older_than
    if age.strip().replace(".", "").isdecimal():  # Elsewhere that is seconds, which here would delete it all.
        raise Usage("bad_time", f"{age!r} has no unit. Write 30d, 12h or 2030-01-31.")
    before = moment(age, ctx.team.now(), -1)
    with progress.bar("Pruning" if yes else "Counting", 1) as update:
        for pruned in ctx.team.prune(before, really=yes):
            update(pruned.done)
    value = {"deleted": yes, "messages": pruned.messages, "events": pruned.events, "before": iso(before)}
    what = f"{pruned.messages:,} messages, with their attachments, and {pruned.events:,} events"
    text = (
        f"{'Deleted' if yes else 'Would delete'} {what} from before {iso(before)} in {visible(ctx.team.root)}.\n"
        "All that is open, unread or dead is kept, with its task; so are the current decisions."
    )
    if not yes and (pruned.messages or pruned.events):
        text = people.with_step(text, f"{ctx.run} prune --older-than {argument(age)} --yes")
    return Output(value, text)
