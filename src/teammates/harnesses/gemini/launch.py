from teammates.commands.persona import Persona
from teammates.harnesses.catalog import Harness, Launch
from teammates.host.seat import Seat
from teammates.system.processes import python


def with_acp(seat: Seat, persona: Persona, args: list[str]) -> Launch:
    argv = python("teammates.harnesses.acp", str(seat), "gemini", "--acp", f"--include-directories={seat.tray}", *args)
    return Launch(argv, {"GEMINI_MODEL": persona.model} if persona.model else {})


HARNESS = Harness("gemini", "0.72.0", "npm install -g @google/gemini-cli", headless=with_acp)
