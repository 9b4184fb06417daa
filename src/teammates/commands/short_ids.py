"""A message's id may be given by its end. This module finds the whole id, for the handler."""

from teammates.commands.context import Context
from teammates.commands.spec import Call
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.messages import is_part_of_id

_OF_MESSAGES = ("pending", "asked", "held", "message")  # what Tab offers for an argument that is an id


def with_whole_ids(call: Call, ctx: Context) -> Call:
    def whole(given: str | None) -> str | None:
        if given:
            check_is_long_enough(given)
        return ctx.team.whole_id(given) if given and is_part_of_id(given) else given

    arguments = dict(call.arguments)
    for arg in call.command.args:
        if arg.completes in _OF_MESSAGES:
            given = arguments[arg.key]
            arguments[arg.key] = [whole(id) for id in given] if arg.type == "list" else whole(given)
    return Call(call.command, arguments)


def check_is_long_enough(given: str) -> None:
    if 0 < len(given) < limits.SHORT_ID_CHARS and is_part_of_id(given.ljust(limits.SHORT_ID_CHARS, "0")):
        advice = f"Give at least {limits.SHORT_ID_CHARS} characters of its end."
        raise Refused("unknown_id", f"{given!r} is too short for an id. {advice}", argument="id")
