"""This module gives a model the team's tools from a process that delivers no mail, and so has no host loop."""

import os
from typing import Any, Literal

from teammates.api.agent import Agent
from teammates.commands import tools
from teammates.commands.context import Context
from teammates.commands.persona import Persona
from teammates.commands.tools import ToolResult
from teammates.host import joining
from teammates.host.assignment import Assignment
from teammates.protocol.errors import TeamError
from teammates.text import models
from teammates.text.escaping import argument, visible

Verdict = Literal["free", "warn", "stop"]
SEQUEL = "teammates/sequel"  # its key in the `_meta` of a result on MCP, which is for the harness and not the model
NOT_ON_TEAM = ToolResult("You are no longer on the team. Tell your user.", True)


class AgentTools:
    """`is_open` becomes false when the member leaves, or is found to have lost its seat."""

    def __init__(self, agent: Agent, persona: Persona, wakes: bool, is_headless: bool = False) -> None:
        self.agent = agent
        self.brief = brief_of(agent, persona, wakes)
        self.is_open = True
        self._wakes = wakes
        self._is_headless = is_headless

    @classmethod
    def beside_host(cls, assignment: Assignment, is_headless: bool) -> "AgentTools":
        """The tools of a member whose seat another process holds."""
        return cls(assignment.open_without_seat(), assignment.persona(), wakes=True, is_headless=is_headless)

    def definitions(self) -> list[dict[str, Any]]:
        if not self.is_open:
            return []
        try:
            return definitions_for(self.agent, self._wakes, self._is_headless)
        except TeamError:  # the tools work without what the store would add
            return tools.definitions(joined=True, wakes=self._wakes, teammates=[], is_headless=self._is_headless)

    def call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        if name == "team_join":
            return already_joined(self.agent)
        return tools.call(Context("tool", home=self.agent.team.home, member=self.agent, host=self), name, arguments)

    def refusal(self, meta: dict[str, Any]) -> ToolResult | None:
        """Why a call may not be made, if there is a reason. `meta` is what an MCP client has sent with it."""
        if meta.get("x-codex-turn-metadata", {}).get("thread_source") == "subagent":
            return ToolResult("Only the main agent is on the team. Report to it instead.", True)
        return None if self.is_open else NOT_ON_TEAM

    def failure(self, error: TeamError) -> ToolResult:
        """What the model reads of a call that has raised."""
        if joining.seat_is_lost(error):
            self.close()
        return ToolResult(f"Not done. {visible(error.message)}", True)

    def leave(self) -> None:
        self.agent.leave()
        self.close()

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            joining.close(self.agent)


# The host loop uses these too.


def definitions_for(agent: Agent, wakes: bool, is_headless: bool) -> list[dict[str, Any]]:
    return tools.definitions(True, wakes, agent.peers(), agent.has_worktree, is_headless)


def brief_of(agent: Agent, persona: Persona, wakes: bool) -> str:
    """The brief, followed by the persona's own prompt."""
    brief = models.brief(
        agent.name, agent.team.name, wakes, agent.has_code, agent.folder if agent.has_worktree else None
    )
    return f"{brief}\n\n{persona.system_prompt}" if persona.system_prompt else brief


def already_joined(agent: Agent) -> ToolResult:
    return ToolResult(f"You are on a team, as {agent.name}.", True)


def check_edit(agent: Agent, path: str) -> tuple[Verdict, str]:
    """Whether the agent may write a file, and what to tell it. A fault of ours stops nothing."""
    try:
        verdict, text = agent.check_edit(path)
        return verdict, visible(agent.team.shortened(text))
    except TeamError:
        return "free", ""


def is_attachment(agent: Agent, path: str) -> bool:
    """Whether a file is attached to a message that the agent may read."""
    try:
        # An attachment lies two folders deep, under its message's id. pathlib would be slow to import.
        message_id = os.path.normpath(path).split(os.sep)[-3]
        if not agent.may_read(message_id):
            return False
        return any(os.path.samefile(path, file.path) for file in agent.show(message_id).attachments)
    except (TeamError, OSError, IndexError, ValueError):
        return False


def line_to_join(team: str | None, network: dict[str, str | None]) -> str:
    """What the human would type to join, with the secrets left out."""
    words = ["/team join", argument(team or "default")]
    for option, value in network.items():
        if value:
            words.append(f"--{option}")
            words.append("…" if option in ("token", "invite") else argument(value))
    return " ".join(words)
