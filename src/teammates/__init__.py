"""Make running coding agents a team of peers. `Member` takes part in a team; `Team` looks at one."""

from teammates.member.deliveries import Delivery
from teammates.member.member import Member
from teammates.member.team import Team
from teammates.protocol.errors import Refused, TeamError
from teammates.protocol.messages import Message

__all__ = ["Delivery", "Member", "Message", "Refused", "Team", "TeamError"]
