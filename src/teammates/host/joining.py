"""This module chooses the team and the name under which an agent joins, and takes that seat."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from teammates.api.agent import Agent
from teammates.api.team import Team
from teammates.commands import persona as personas
from teammates.commands.persona import Persona
from teammates.host import worktrees
from teammates.protocol.errors import Evicted, Refused, TeamError
from teammates.protocol.names import key_of, split
from teammates.store import home as homes

INSIDE = "TEAM_INSIDE"  # in an agent's shell, this names the member that everything there was started by
KEPT_PERSONA = "TEAM_KEPT_PERSONA"  # where `team run` has put a persona that is not in the agent's folder
_FOLDER_NAME_CHARS = 60  # leaves room for a number, such as `-2`


class JoinAs(NamedTuple):
    """What an agent was asked to join as. The persona and the environment fill the gaps."""

    team: str | None = None
    name: str | None = None
    about: str | None = None
    labels: Sequence[str] | None = None
    may_take_over: bool = True
    everyone_is_peer: bool = True


class Joining:
    """One join, with every gap filled. Making it may refuse, but changes nothing."""

    def __init__(self, asked: JoinAs, folder: str, env: Mapping[str, str], persona: Persona | None = None) -> None:
        """It reads the folder's persona, unless the caller has done that already."""
        given_name = asked.name or env.get("TEAM_NAME")
        started_by = env.get(INSIDE)
        if started_by and given_name and key_of(given_name) == key_of(started_by):
            raise Refused("name_taken", f"This agent was started by {started_by}. To join, give it a name of its own.")
        self._asked = asked
        self._folder = folder
        self._home = homes.home_of(env.get("TEAM_HOME"))
        self._team_name = asked.team or env.get("TEAM_CHANNEL") or team_of_agent(self._home, folder)
        root = homes.root_of(self._team_name, self._home)
        owner = worktrees.member_of(root, given_name, folder)
        self.worktree = owner.folder if owner else None  # that the member has already
        was_not_given = persona is None
        is_for_this_name = env.get("TEAM_NAME", given_name) == given_name  # an agent's shell inherits both
        if persona is None and env.get(KEPT_PERSONA) and is_for_this_name:
            with suppress(FileNotFoundError):  # the team has been started afresh
                persona = worktrees.read_persona(env[KEPT_PERSONA])
        self.persona = persona or persona_in(folder, self._home)
        kept = worktrees.kept_persona(root, self.worktree) if self.worktree else None
        if kept and self.persona == Persona():
            self.persona = kept
        own_name = self.persona.name or personas.name_of(folder)[:_FOLDER_NAME_CHARS]
        self.name = owner.name if owner else given_name or own_name  # it may yet get a number
        self.last_persona = kept or worktrees.given_persona(root, self.name)  # if the team has kept one
        self._misses_limits = was_not_given and self.last_persona.has_limits and KEPT_PERSONA not in env
        self._name_was_given = bool(given_name)
        self.labels = asked.labels or split(env.get("TEAM_LABELS", "")) or self.persona.labels
        takeover_is_off = env.get("TEAM_NO_TAKEOVER", "0") not in ("", "0")
        self.takes_over = self._name_was_given and asked.may_take_over and not started_by and not takeover_is_off

    @property
    def hints(self) -> list[str]:
        """What to tell the human of an agent that runs in the folder from which it joins."""
        hints = list(self.persona.hints)
        if self._misses_limits:
            hints.append(
                f"{self.name} was not started by `team run` or `team up`, so its agent file's limits do not hold."
            )
        if self.worktree and not worktrees.is_in(self._folder, self.worktree):
            problem = f"{self.name} has the worktree {self.worktree}, and only edits there can land."
            hints.append(f"{problem} This agent runs in {self._folder}. Start it there, as `team run` does.")
        return hints

    def is_for(self, agent: Agent) -> bool:
        """Whether this is a join as the member that the agent is already."""
        return key_of(agent.team.name) == key_of(self._team_name) and key_of(agent.name) == key_of(self.name)

    def take_seat(self, harness: str, *, wakes: bool, session: str | None = None, only_if_free: bool = False) -> Agent:
        """Join, or raise a `TeamError` that says why not. The caller ends the result with `close`."""
        team = Team(self._team_name, self._home, create=True)
        try:
            agent = Agent(self.name, team, self.worktree or self._folder)
            agent.take_seat(
                harness,
                wakes=wakes,
                session=session,
                about=self._asked.about or self.persona.description,
                labels=self.labels,
                when_busy=self.persona.when_busy,
                takeover=self.takes_over and not only_if_free,
                numbered=not (self._name_was_given or self.worktree),
                everyone_is_peer=self._asked.everyone_is_peer,
            )
        except BaseException:
            team.close()
            raise
        return agent

    def open_without_seat(self) -> Agent:
        """The member, while another process has its seat."""
        return Agent(self.name, Team(self._team_name, self._home), self.worktree or self._folder)


def persona_in(folder: str, home: str) -> Persona:
    """A folder's persona. A worktree has none, whatever files are in it."""
    return Persona() if worktrees.is_in_any(folder, home) else personas.in_folder(folder)


def team_of_agent(home: str | None, folder: str) -> str:
    """The team that an agent joins if none is named."""
    return homes.tied_team(homes.home_of(home), folder) or "default"


def close(agent: Agent) -> None:
    """Give back the agent's seat, if it has it, and close its team."""
    try:
        agent.close()
    finally:
        agent.team.close()


def seat_is_lost(error: TeamError) -> bool:
    return isinstance(error, Evicted) or error.code == "team_gone"
