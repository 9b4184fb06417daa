from teammates.hosts.launch import Harness, Launch, python
from teammates.hosts.seat import Seat
from teammates.member.persona import Persona
from teammates.protocol.errors import Usage


def with_acp(seat: Seat, persona: Persona, args: list[str]) -> Launch:
    if not args:
        raise Usage("usage", "Give the agent's command: team run acp --headless -- COMMAND ARGS")
    return Launch(python("teammates.hosts.acp", str(seat), *args))


HARNESS = Harness(None, headless=with_acp)
