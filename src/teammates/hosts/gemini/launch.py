from teammates.hosts.launch import Harness, Launch, options, python
from teammates.hosts.seat import Seat
from teammates.member.persona import Persona


def with_acp(seat: Seat, persona: Persona, args: list[str]) -> Launch:
    ours = ["--acp", f"--include-directories={seat.tray}", *options(model=persona.model)]
    return Launch(python("teammates.hosts.acp", str(seat), "gemini", *ours, *args))


HARNESS = Harness("gemini", "0.72.0", "npm install -g @google/gemini-cli", headless=with_acp)
