"""This binds the commands of the bridges to their handlers, and imports each only when it runs."""

from teammates.commands.context import Handler
from teammates.commands.spec import Command


def handler_of(command: Command) -> Handler | None:
    handler: Handler | None = None
    match command.name:
        case "amq start":
            from teammates.bridges.amq.commands import start as handler
        case "amq stop":
            from teammates.bridges.amq.commands import stop as handler
    return handler
