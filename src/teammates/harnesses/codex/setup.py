"""`team setup codex` has nothing that it could install, and says what works instead.

Codex cannot add tools to one conversation that is already open. An MCP server in its settings would run beside every
conversation, on a team or not.
"""

from teammates.commands.context import Output
from teammates.protocol.errors import Refused

_INSTEAD = "To bring a conversation onto a team, run in its folder: team run codex -- fork --last"


def status() -> tuple[bool | None, str]:
    return None, "it needs no set-up, and joins only with `team run codex`"


def change(remove: bool) -> Output:
    if not remove:
        problem = "Codex cannot be given tools in the middle of a conversation, so it cannot join from inside one."
        raise Refused("no_route", f"{problem} {_INSTEAD}")
    return Output({"harness": "codex", "path": None, "installed": False}, "Nothing of ours is in Codex's settings.")
