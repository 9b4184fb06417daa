from teammates.commands.persona import Persona
from teammates.harnesses.catalog import Harness, Launch
from teammates.host.seat import Seat
from teammates.system.processes import python


def with_acp(seat: Seat, persona: Persona, args: list[str]) -> Launch:
    return Launch(python("teammates.harnesses.acp", str(seat), *args))


HARNESS = Harness(None, headless=with_acp)
