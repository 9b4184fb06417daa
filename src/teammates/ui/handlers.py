"""This binds the commands for seeing and mending a team to their handlers, and imports each only when it runs."""

import gc

from teammates.commands.context import Handler
from teammates.commands.spec import Command


def handler_of(command: Command) -> Handler | None:
    handler: Handler | None = None
    match command.name:
        case "top":
            handler = _import_top()
        case "report":
            from teammates.ui.report import report as handler
        case "plan":
            from teammates.ui.alerts import plan as handler
        case "dismiss":
            from teammates.ui.dismissing import dismiss as handler
        case "export":
            from teammates.ui.export import export as handler
        case "doctor":
            from teammates.ui.doctor import doctor as handler
        case "net status":
            from teammates.ui.network_status import status as handler
        case "teams":
            from teammates.ui.teams import teams as handler
        case "restore":
            from teammates.ui.restoring import restore as handler
        case "delete":
            from teammates.ui.deleting import delete as handler
        case "prune":
            from teammates.ui.pruning import prune as handler
        case "completion":
            from teammates.ui.completion import completion as handler
    return handler


def _import_top() -> Handler:
    """Textual's imports make much that lives to the end, and searching it for garbage would delay the first screen."""
    gc.disable()
    try:
        from teammates.ui.top import top
    finally:
        gc.freeze()
        gc.enable()
    return top
