"""Which member a process serves. It travels as one argument, since some harnesses pass no variables to children."""

import hashlib
import json
from typing import NamedTuple

from teammates.api.agent import Agent
from teammates.api.team import Team
from teammates.commands import persona
from teammates.host.adapter import Injection
from teammates.host.loop import HostLoop, Wish
from teammates.text.escaping import line


class Seat(NamedTuple):
    home: str
    team: str
    name: str
    folder: str
    harness: str
    labels: list[str]

    @classmethod
    def parse(cls, text: str) -> "Seat":
        return cls(*json.loads(text))

    def __str__(self) -> str:
        return json.dumps(self)

    @property
    def env(self) -> dict[str, str]:
        """For our own loop. The real environment is the agent's, in which the name is already spoken for."""
        return {"TEAM_HOME": self.home}

    @property
    def wish(self) -> Wish:
        """Any takeover was the launcher's, so a process that is restarted cannot take a name back."""
        return Wish(self.team, self.name, labels=self.labels, may_take_over=False)

    @property
    def tray(self) -> str:
        """A folder for copies of the member's own attachments, where a harness can grant only a whole folder."""
        return f"{self.home}/{self.team}/trays/{hashlib.sha256(self.name.encode()).hexdigest()[:12]}"

    def visit(self) -> HostLoop:
        """A loop that acts as the member beside its resident process: it has the tools, and gets no mail."""
        loop = HostLoop(Onlooker(self.harness), self.folder, self.env)
        loop.agent, loop.persona = (
            Agent(self.name, Team(self.team, self.home), self.folder),
            persona.in_folder(self.folder),
        )
        return loop


class Onlooker:
    """The adapter of a loop that hands nothing to a model unasked."""

    steers = False

    def __init__(self, harness: str, wakes: bool = True) -> None:
        self.harness = harness
        self.wakes = wakes
        self.remarks: list[str] = []

    def inject(self, injection: Injection) -> None:
        pass

    def stop_run(self) -> None:
        pass

    def seat_changed(self) -> None:
        pass

    def tell_human(self, text: str) -> None:
        self.remarks.append(text)


def refuse(loop: HostLoop, what: str) -> None:
    """Show the human what an unattended worker was not allowed to do."""
    text = f"Refused, since nobody is here to ask: {line(what, 500)}"
    print(f"team: {text}", flush=True)
    loop.call_tool("team_send", {"to": "human", "kind": "note", "body": text})
