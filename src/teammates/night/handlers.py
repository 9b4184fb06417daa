"""This binds `team work` to its handler, and imports that only when it runs."""

from teammates.commands.context import Handler
from teammates.commands.spec import Command


def handler_of(command: Command) -> Handler | None:
    if command.name != "work":
        return None
    from teammates.night.work import work

    return work
