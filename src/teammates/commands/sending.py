"""These handlers send mail, and cancel, retry or allow what was sent."""

from typing import Any

from teammates.api.member import Member
from teammates.commands.context import Context, Output, listed
from teammates.guard.permissions import asks_permission, is_yes
from teammates.protocol.errors import Refused, Usage
from teammates.protocol.kinds import NOTES, WORK
from teammates.protocol.messages import Message, is_id
from teammates.protocol.names import GUARD, HUMAN, key_of, split
from teammates.system import prompts, terminals
from teammates.text import people, tones, views
from teammates.text.escaping import argument, line, visible

_AS_DATA = "This went as data. Only an argument that you type at the prompt counts as your own word."


def ask(ctx: Context, to: str, text: str, kind: str | None, wait: float | None, **options: Any) -> Output:
    if wait is not None and ctx.surface != "cli":
        raise Usage("usage", "--wait is for the shell. Here, the answer comes as a card.")
    _prepare(ctx, to, options)
    message = ctx.author_of(text).ask(_address(ctx, to), ctx.text(text), kind or "question", **options)
    if wait is None:
        return _sent(ctx, message)
    from teammates.commands import reading

    return reading.wait(ctx, message.id, wait)


def tell(ctx: Context, to: str, text: str, kind: str | None, **options: Any) -> Output:
    _prepare(ctx, to, options)
    return _sent(ctx, ctx.author_of(text).tell(_address(ctx, to), ctx.text(text), kind or "note", **options))


def send(ctx: Context, to: str | None, text: str, kind: str | None, **options: Any) -> Output:
    if kind is None:
        raise Refused("kind_needed", "Which kind of message is this? Give --kind.", (*WORK, *NOTES), "kind")
    _prepare(ctx, to or "", options)
    return _sent(ctx, ctx.author_of(text).send(to, text, kind, **options))


def _address(ctx: Context, to: str) -> str | None:
    """After `/team`, an empty address means the primary peer. In a shell it is most likely a variable left unset."""
    return to if to or ctx.surface == "cli" else None


def _prepare(ctx: Context, to: str, options: dict[str, Any]) -> None:
    """Find the attachments, and start the team if need be. Only a send that can succeed on an empty team starts one."""
    recipients = {key_of(name) for name in split(to)}
    if options.get("any") or recipients & {HUMAN, key_of(ctx.member.name)}:
        ctx.open(create=True)
    options["attach"] = ctx.paths(options["attach"])


def reply(ctx: Context, id: str | None, text: str, kind: str | None, attach: list[str], key: str | None) -> Output:
    if id is None and is_id(ctx.team.whole_id(text)):
        raise Usage("usage", f"The reply to {text} has no text. Write: {ctx.run} reply {text} TEXT")
    if ctx.surface == "cli" and (kind or "").lower() == "approve":
        _check_approval(ctx, id)
    return _sent(ctx, ctx.author_of(text).reply(ctx.text(text), id, kind or "answer", ctx.paths(attach), key=key))


def _check_approval(ctx: Context, id: str | None) -> None:
    """A change that waits for the human must not be let through by its own worker."""
    reviews = [request for request in ctx.member.pending() if request.author == GUARD and id in (None, request.id)]
    if reviews and ctx.member.status().me.human:
        ctx.caller.check_is_person("approve this", ctx.member.folder)


def _sent(ctx: Context, message: Message) -> Output:
    hints = list(message.hints)
    if _may_pass_for_typed(ctx, message):
        hints.append(_why_as_data())
    if strangers := _agents_of_others(ctx, message):
        hints.append(f"This went as data to {', '.join(strangers)}. Your word counts only on machines of your own.")
    if ctx.json:
        return Output(message.to_json() | {"remarks": hints}, "")
    lines = [people.evidence(message), *(line(hint, 500) for hint in hints)]
    return Output(message, tones.lines(*lines, people.next_step(message, ctx.run, message.sender)))


def _why_as_data() -> str:
    program = prompts.program_behind_shim()
    if program is None:
        return _AS_DATA
    cure = f"Type in `team top`, or go round the script with: alias team={argument(argument(program))}"
    return f"{_AS_DATA} Your `team` is a script, such as pyenv's shim, so even that is data. {cure}"


def _may_pass_for_typed(ctx: Context, message: Message) -> bool:
    """Whether a person at a terminal has sent a model text that is not their own word."""
    if message.typed or ctx.surface != "cli" or terminals.foreground_group() is None:
        return False
    roster = ctx.team.roster()
    is_for_model = any(it.harness and it.name in message.to for it in roster) or message.to[0].startswith("@")
    return is_for_model and ctx.is_person(message.sender)


def _agents_of_others(ctx: Context, message: Message) -> list[str]:
    """The recipients of a typed message whose models will read it as a teammate's."""
    if not message.typed:
        return []
    return [it.name for it in ctx.team.roster() if it.harness and it.name in message.to and not it.is_managed]


def _changed(ctx: Context, message: Message) -> Output:
    return Output(message, people.with_step(people.evidence(message), f"{ctx.run} tasks"))


def resolve(ctx: Context, id: str, reason: str) -> Output:
    return _changed(ctx, ctx.member.resolve(id, ctx.text(reason)))


def cancel(ctx: Context, id: str) -> Output:
    return _changed(ctx, ctx.member.cancel(id))


def retry(ctx: Context, id: str | None, all: bool) -> Output:
    return _each(ctx, ctx.member.retry(_one_or_all(id, all)), "There are no dead letters.")


def allow(ctx: Context, id: str | None, all: bool) -> Output:
    id = _one_or_all(id, all)
    if id and asks_permission(request := ctx.team.show(id)) and not views.has_state(request, "held"):
        return _each(ctx, [_giver_of(ctx, request).reply("yes", request.id)], "")
    return _each(ctx, ctx.member.allow(id), "No mail is held.")


def _giver_of(ctx: Context, request: Message) -> Member:
    """A shim hides that a person has typed the command. They are then asked, so that they type the yes itself."""
    is_in_doubt = ctx.surface == "cli" and not ctx.typed and not ctx.caller.has_typed
    may_ask = is_in_doubt and not ctx.json and ctx.caller.can_be_asked
    if not may_ask or request.id not in [pending.id for pending in ctx.member.pending()]:
        return ctx.author_of("yes")
    question, *rest = visible(request.body).split("\n")
    asked = "\n".join([question, *(row for row in rest if row.startswith("|"))])  # its advice is for a reply
    if not is_yes(terminals.answer_to(f"{line(request.sender)} asks: {asked}\nAllow it once? [y/N] ")):
        problem = "It is not allowed, and still open."
        raise Refused("needs_human", f"{problem} To refuse it: {ctx.run} reply {request.id} no")
    return ctx.member.as_typed()


def _one_or_all(id: str | None, all: bool) -> str | None:
    has_id = id is not None
    if has_id == all:
        raise Usage("usage", "Give one id, or --all.")
    return id


def _each(ctx: Context, messages: list[Message], empty: str) -> Output:
    now = ctx.team.now()
    return listed(ctx, messages, lambda: tones.lines(*(people.summary(message, now) for message in messages)), empty)
