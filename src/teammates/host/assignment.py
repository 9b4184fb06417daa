"""An assignment tells a process which member it serves."""

import json
from contextlib import suppress
from typing import NamedTuple

from teammates.api.agent import Agent
from teammates.api.team import Team
from teammates.commands import persona as personas
from teammates.commands.persona import Persona
from teammates.host import worktrees
from teammates.host.joining import KEPT_PERSONA, JoinAs
from teammates.protocol.errors import TeamError


class Assignment(NamedTuple):
    """It travels as one argument, `str(assignment)`, since some harnesses pass no variables to their children."""

    home: str  # the folder in which teams are kept
    team: str
    name: str
    folder: str  # where the agent works
    harness: str
    labels: list[str]
    is_new: bool = False  # whether this start is what put the member on the team
    worktree: bool = False  # whether its folder is a worktree
    persona_path: str | None = None  # where its persona is kept, unless that is in its folder

    @classmethod
    def parse(cls, text: str) -> "Assignment":
        return cls(*json.loads(text))

    def __str__(self) -> str:
        return json.dumps(self)

    @property
    def env(self) -> dict[str, str]:
        """The variables for the host loop. The real ones are the agent's, and say that its name is in use already."""
        return {"TEAM_HOME": self.home} | ({KEPT_PERSONA: self.persona_path} if self.persona_path else {})

    @property
    def join_as(self) -> JoinAs:
        """`team run` has done any takeover, so a host that is restarted cannot take a name back."""
        return JoinAs(self.team, self.name, labels=self.labels, may_take_over=False)

    @property
    def attachments_folder(self) -> str:
        """A folder for copies of the member's own attachments, for a harness that can grant only a whole folder."""
        import hashlib  # slow to import, and most hosts never need it

        digest = hashlib.sha256(self.name.encode()).hexdigest()[:12]
        return f"{self.home}/{self.team}/trays/{digest}"  # as earlier versions named it, so their files are cleared

    def persona(self) -> Persona:
        if self.worktree:
            return worktrees.kept_persona(f"{self.home}/{self.team}", self.folder)
        if self.persona_path:
            return worktrees.read_persona(self.persona_path)
        return personas.in_folder(self.folder)

    def open_without_seat(self) -> Agent:
        """The member, for a process that acts as it while its host holds the seat."""
        return Agent(self.name, Team(self.team, self.home), self.folder)

    def withdraw(self) -> None:
        """Take a new member off the team again, because its harness has failed to start.

        It stays if another process has its seat by now, or if mail has come for it, which a later start will receive.
        """
        if not self.is_new:
            return
        # The failed start is the error to report, and a fault here must not hide it.
        with suppress(TeamError, OSError), Team(self.team, self.home) as team, team.transaction():
            profile = team.profile(self.name)
            if profile.status != "offline" or profile.queued:
                return
            if not Agent(self.name, team, self.folder).inbox():
                team.remove(self.name)
