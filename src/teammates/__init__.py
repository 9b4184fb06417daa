"""Make running coding agents a team of peers. `Member` takes part in a team; `Team` looks at one."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from teammates.api.deliveries import Delivery
    from teammates.api.member import Member
    from teammates.api.team import Team
    from teammates.protocol.errors import Refused, TeamError
    from teammates.protocol.messages import Message

__all__ = ["Delivery", "Member", "Message", "Refused", "Team", "TeamError"]
NEEDS_WSL = "teammates needs Linux or macOS. On Windows, install it inside WSL, which `wsl --install` sets up."


def __getattr__(name: str) -> object:
    """Import the API on first use, so that `__main__` and the link decide for themselves what to load, and when."""
    if name not in __all__:
        raise AttributeError(f"module 'teammates' has no attribute {name!r}")
    if sys.platform == "win32":
        raise ImportError(NEEDS_WSL)
    from teammates.api import deliveries, member, team
    from teammates.protocol import errors

    return next(getattr(module, name) for module in (deliveries, member, team, errors) if hasattr(module, name))
