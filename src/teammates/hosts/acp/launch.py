from teammates.hosts.launch import Harness, Launch, python
from teammates.hosts.seat import Seat
from teammates.member.persona import Persona


def with_acp(seat: Seat, persona: Persona, args: list[str]) -> Launch:
    return Launch(python("teammates.hosts.acp", str(seat), *args))


HARNESS = Harness(None, headless=with_acp)
