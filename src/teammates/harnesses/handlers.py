"""This binds the shell's commands for particular harnesses to their handlers, and imports each only when it runs."""

from teammates.commands.context import Handler
from teammates.commands.spec import Command


def handler_of(command: Command) -> Handler | None:
    handler: Handler | None = None
    match command.name:
        case "setup":
            from teammates.harnesses.setting_up import setup as handler
        case "mcp":
            from teammates.harnesses.mcp.server import serve as handler
    return handler
