"""`team dismiss` takes needs off the list "Needs you"."""

from teammates.api.member import Member
from teammates.api.needs import Needs
from teammates.commands.context import Context, Output
from teammates.commands.short_ids import check_is_long_enough
from teammates.protocol.errors import Refused, Usage
from teammates.protocol.messages import is_part_of_id
from teammates.protocol.names import key_of
from teammates.protocol.needs import Need
from teammates.protocol.states import EDITED
from teammates.text import people, tones
from teammates.text.escaping import line
from teammates.ui.needs import all_needs, mail_about, unread_mail

_SHOWN = 20
_CHOICES = 10


def dismiss(ctx: Context, ids: list[str], all: bool) -> Output:
    if bool(ids) == all:
        raise Usage("usage", "Give the ids that `team report` shows, or --all.")
    if ctx.surface == "cli":
        ctx.caller.check_is_person("dismiss what needs them")
    found = all_needs(ctx.team)
    chosen = found if all else list({need.key: need for id in ids for need in _named(ctx, found, id)}.values())
    if not chosen:
        return Output([], "Nothing needs you.")
    _dismiss(ctx, [need for need in chosen if not _is_edit(ctx, need)])
    results = [_set_aside(ctx, need) if _is_edit(ctx, need) else _result(need, ctx.run) for need in chosen]
    if failures := _failures_that_follow(ctx, chosen):
        _dismiss(ctx, failures)
    lines = [_text(need, result) for need, result in zip(chosen[:_SHOWN], results, strict=False)]
    if len(chosen) > _SHOWN:
        lines.append(f"…and {len(chosen) - _SHOWN:,} more.")
    value = [need.to_json() | {"result": result} for need, result in zip(chosen, results, strict=True)]
    return Output(value, tones.lines(*lines))


def _dismiss(ctx: Context, needs: list[Need]) -> None:
    """Unread mail would keep a need's task from being pruned."""
    telling = mail_about(needs, unread_mail(ctx.team))
    mail = [message.id for messages in telling.values() for message in messages]
    Needs(ctx.team).dismiss(ctx.member.name, needs, mail, by_human=ctx.surface != "cli")


def _named(ctx: Context, found: list[Need], id: str) -> list[Need]:
    """A message's id may be given by its end."""
    named = [need for need in found if key_of(need.id) == key_of(id)]
    if not named and is_part_of_id(id):
        named = [need for need in found if need.message and need.id.endswith(id)]
    if not named:
        check_is_long_enough(id)
    if len({need.id for need in named}) != 1:
        problem = "is the end of several ids" if named else "is not among the things that need you"
        choices = list(dict.fromkeys(need.id for need in named or found))[:_CHOICES]
        raise Refused("not_a_need", f"{line(id)!r} {problem}. `{ctx.run} report` lists them.", choices, "ids")
    return named


def _is_edit(ctx: Context, need: Need) -> bool:
    """Whether a member here takes no task because a person has left edits in its worktree."""
    return need.kind == "blocked" and need.what.startswith(EDITED) and _has_worktree_here(ctx, need.id)


def _has_worktree_here(ctx: Context, name: str) -> bool:
    member = ctx.team.profile(name)
    return member.local and member.worktree


def _set_aside(ctx: Context, need: Need) -> str:
    kept = Member(need.id, ctx.team, join=False).set_aside()
    return f"The edits are kept on {kept}, and it takes tasks again." if kept else "The edits have gone."


def _failures_that_follow(ctx: Context, dismissed: list[Need]) -> list[Need]:
    """A task fails when its review is dismissed. That is no news to the one who dismissed it."""
    tasks = {need.message.parent for need in dismissed if need.kind == "review" and need.message}
    return [need for need in all_needs(ctx.team) if need.kind == "failed" and need.id in tasks] if tasks else []


def _result(need: Need, run: str) -> str:
    match need.kind:
        case "permission":
            return "It is refused."
        case "asks" | "held":
            return "It has ended as rejected."
        case "review":
            return f"The change does not land, and its branch is kept: {run} diff {need.id}"
        case "dead":
            return f"Until it is pruned, it can be revived: {run} retry {need.id}"
        case "failed":
            return "Its branch is kept."
        case "stuck":
            return f"It stays open until a worker comes, it times out, or you run: {run} cancel {need.id}"
        case "paused" | "halted" | "blocked":
            return f"It is still {need.kind}."
    return ""


def _text(need: Need, result: str) -> str:
    heading = people.dotted(tones.word_cell(need.kind), line(need.who, 140), line(need.what, 60))
    return tones.lines(tones.TonedText("Dismissed: ", heading), result and f"  {line(result, 500)}")
