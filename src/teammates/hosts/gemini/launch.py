from teammates.hosts.launch import Harness, Launch, python
from teammates.hosts.seat import Seat
from teammates.member.persona import Persona


def with_acp(seat: Seat, persona: Persona, args: list[str]) -> Launch:
    argv = python("teammates.hosts.acp", str(seat), "gemini", "--acp", f"--include-directories={seat.tray}", *args)
    return Launch(argv, {"GEMINI_MODEL": persona.model} if persona.model else {})


HARNESS = Harness("gemini", "0.72.0", "npm install -g @google/gemini-cli", headless=with_acp)
