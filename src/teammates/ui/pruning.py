"""`team prune` deletes old history, landed branches and unused worktrees, or says what would go."""

from teammates.api.team import Team
from teammates.commands.context import Context, Output
from teammates.protocol.errors import Usage
from teammates.protocol.times import iso, moment
from teammates.text import people, tones
from teammates.text.escaping import argument, visible
from teammates.ui import inspection, progress


def prune(ctx: Context, older_than: str | None, yes: bool) -> Output:
    age = "30d" if older_than is None else older_than
    if age.strip().replace(".", "").isdecimal():  # Elsewhere that is seconds, which here would delete it all.
        raise Usage("bad_time", f"{age!r} has no unit. Write 30d, 12h or 2030-01-31.")
    before = moment(age, ctx.team.now(), -1)
    cleared = _clear_code(ctx.team, yes)  # first, since the rows of a task say that its branch has landed
    with progress.bar("Pruning" if yes else "Counting", 1) as update:
        for pruned in ctx.team.prune(before, really=yes):
            update(pruned.done)
    value = {"deleted": yes, "messages": pruned.messages, "events": pruned.events, "before": iso(before)}
    what = f"{pruned.messages:,} messages, with their attachments, and {pruned.events:,} events"
    text = (
        f"{'Deleted' if yes else 'Would delete'} {what} from before {iso(before)} in {visible(ctx.team.root)}.\n"
        "All that is open, unread, or dead and not dismissed is kept, with its task; so are the current decisions."
    )
    text = tones.lines(text, cleared.whole_text())
    would_clear = cleared.value and (cleared.value["cleared"]["worktrees"] or cleared.value["cleared"]["branches"])
    if not yes and (pruned.messages or pruned.events or would_clear):
        text = people.with_step(text, f"{ctx.run} prune --older-than {argument(age)} --yes")
    return Output(value | cleared.value, text)


def _clear_code(team: Team, really: bool) -> Output:
    if not inspection.has_worktrees(team.root):
        return Output({}, "")
    from teammates.api.codebase import Codebase
    from teammates.commands import clearing
    from teammates.repo import cleaning

    return clearing.output(cleaning.for_pruning(Codebase(team), really), really)
