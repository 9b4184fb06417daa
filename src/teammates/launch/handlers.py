"""This binds the commands that start and stop agents to their handlers, and imports each only when it runs."""

from teammates.commands.context import Handler
from teammates.commands.spec import Command


def handler_of(command: Command) -> Handler | None:
    handler: Handler | None = None
    match command.name:
        case "run":
            from teammates.launch.run import run as handler
        case "up":
            from teammates.launch.up import up as handler
        case "down":
            from teammates.launch.down import down as handler
        case "restart":
            from teammates.launch.up import restart as handler
        case "open":
            from teammates.launch.opening import open_member as handler
        case "logs":
            from teammates.launch.logs import logs as handler
        case "remove":
            from teammates.launch.remove import remove as handler
    return handler
