"""This module has all that a harness's entry in the catalog is made of. Outside packages import only this one."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from teammates.commands.persona import Persona
from teammates.harnesses.acp_options import Options
from teammates.host.assignment import Assignment
from teammates.system.processes import python

__all__ = ["Abilities", "Assignment", "Harness", "Launch", "Persona", "Start", "host_command", "mcp_command", "on_acp"]


class Launch(NamedTuple):
    """The program that `team run` turns into, with changes to its environment. None there removes a variable."""

    argv: list[str]
    env: Mapping[str, str | None] = {}


Start = Callable[[Assignment, Persona, list[str]], Launch]  # the list holds the user's own arguments


class Abilities(NamedTuple):
    """What not every harness can do. The manual's table is drawn from these, and the tests expect them."""

    through: str = "ACP"  # what it is reached through
    steers: bool = False  # mail reaches the next step of a run that is under way
    ends_runs: bool = False  # at a closing reply, or when the model asks to wait, with no further model call
    stops_edits: bool = False  # of a claimed file
    reports_compaction: bool = False  # so that it is told its team and its open requests again
    bars_subagents: bool | None = False  # from the team's tools; None if it has no subagents
    bars_subagent_commands: bool = False  # a subagent's `team` command cannot act as the member
    bars_subagent_scripts: bool = False  # nor can one in a script that it runs
    reports_tokens: bool = False
    reports_cost: bool = False


class Harness(NamedTuple):
    """One entry of the catalog."""

    name: str  # as `team run` and a persona give it, in lower case
    program: str | None  # what must be on the PATH; None if the user's arguments name it
    oldest: str = "0"  # the oldest version that is known to work
    install: str = ""  # the command that installs or updates it
    interactive: Start | None = None
    headless: Start | None = None
    fallback: Start | None = None  # used instead of `interactive` for a version that is too old
    resume: Callable[[str], list[str]] | None = None  # from a session's id to the arguments that go on with it
    probe: Callable[[str], str | None] | None = None  # from a version that is not too old to why it will not work
    update: Callable[[str], str] | None = None  # from the program's real path to the command that updates that copy
    title: str = ""  # as its makers call it
    abilities: Abilities = Abilities()
    headless_abilities: Abilities | None = None  # if they are not the same

    def can(self, headless: bool) -> Abilities:
        return (headless and self.headless_abilities) or self.abilities


def on_acp(
    *command: str,
    model_variable: str | None = None,
    model_in_session: bool = False,
    max_tokens_is_overflow: bool = False,
    needs_trust: bool = False,
    server_settings: Mapping[str, Any] = {},
) -> Start:
    """The headless start function for an agent that speaks the Agent Client Protocol when it is run as `command`.

    `{attachments}` in a word stands for the folder that holds the member's attachments. `model_variable` is set to
    the persona's model. With `model_in_session`, that model is chosen among each session's options.
    `max_tokens_is_overflow` says that the stop reason `max_tokens` always means a full context.
    `needs_trust` says that the agent starts our tools before its session begins, unless it does not trust the folder.
    `{tools}` in a word stands for the JSON of `mcpServers` with our server, which is then not named in each session.
    `server_settings` are added to that server's entry.
    """

    def start(assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
        model = persona.model if model_in_session else None
        options = Options(max_tokens_is_overflow, needs_trust, dict(server_settings), model)
        words = [word.replace("{attachments}", assignment.attachments_folder) for word in command]
        argv = python("teammates.harnesses.acp", str(options), str(assignment), *words, *args)
        if model_variable and persona.model:
            return Launch(argv, {model_variable: persona.model})
        return Launch(argv)

    return start


def host_command(assignment: Assignment) -> list[str]:
    """The command of the host that a plugin starts, and talks to over the pipe."""
    return python("teammates.host.plugin", str(assignment))


def mcp_command(assignment: Assignment) -> list[str]:
    """The command of `team mcp` for this member, which gives it the tools but cannot wake it."""
    return python(
        "teammates", "mcp", f"--home={assignment.home}", f"--team={assignment.team}", f"--as={assignment.name}"
    )
