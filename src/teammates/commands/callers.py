"""This module says who has started this process: a person, a script, or an agent, which may not act as a person.

It goes by what an agent's shell inherits, and by its ancestors. That stops no program that sets out to hide both.
"""

import os
from collections.abc import Mapping
from functools import cached_property

from teammates.commands.spec import Call
from teammates.protocol.errors import Refused
from teammates.protocol.names import HUMAN, key_of
from teammates.store import home as homes
from teammates.system import ancestors, bells, prompts, terminals, users

_IN_AN_AGENT = "TEAM_INSIDE"
_SUBAGENT_OF = "TEAM_SUBAGENT_OF"  # OpenCode's adapter sets it to the member's name
_CODEX_SESSION = "CODEX_SESSION_ID"  # the thread of the main agent
_IN_A_WORKTREE = ("TEAM_CHECK", "TEAM_SETUP")  # both run agents' code; the value is the folder
# An agent that joins by itself was started with none of those. These are the names of such processes.
_HARNESSES = ("pi", "pi-rpc", "claude", "codex", "opencode", "gemini")
# One of these is a word in the command of its host.
_HOSTS = {"teammates.pi_host", "teammates.harnesses.claude.host", "teammates.harnesses.codex.plain_tools", "mcp"}
# Harnesses set these in their shells, on a team or not.
_SET_BY_HARNESSES = (
    *("AI_AGENT", "PI_CODING_AGENT", "CLAUDECODE", "CODEX_THREAD_ID", "CODEX_SANDBOX"),
    *("OPENCODE", "GEMINI_CLI", "CURSOR_AGENT"),
)

MARKS_OF_AGENTS = (_IN_AN_AGENT, *_IN_A_WORKTREE, *_SET_BY_HARNESSES)
MARKS_OF_SUBAGENTS = (_SUBAGENT_OF, _CODEX_SESSION)  # a member that a subagent has started must not inherit these

_TAKING_KEYS = ("top", "open")  # what these commands are then given counts as typed
# These commands overrule the guard or other members, whatever name they are run under, or show what only people read.
_FOR_PEOPLE = (
    *_TAKING_KEYS,
    *("allow", "dismiss", "pause", "resume", "down", "restart", "remove", "delete", "restore", "prune"),
    *("logs", "work", "invite", "mode", "net start", "net stop", "net rotate", "net remove"),
)
_OPTIONS_FOR_PEOPLE = {
    "budget": ("wakes", "cost", "tokens"),
    "join": ("new", "invite", "mine", "not_mine"),
    "run": ("new",),
    "up": ("new",),
}


class Caller:
    """Whoever has given one command, for the teams in `home`. Nothing is found out twice."""

    def __init__(self, home: str | None) -> None:
        self._home = home

    @cached_property
    def _lineage(self) -> list[ancestors.Process]:
        return list(ancestors.of_this_process())

    @cached_property
    def is_agent(self) -> bool:
        """Whether an agent, the check or the setup has started this process.

        An ancestor counts only if it works for a team in this home, so a test suite may still have teams of its own.
        """
        if any(name in os.environ for name in (_IN_AN_AGENT, *_IN_A_WORKTREE)):
            return True
        home = os.path.realpath(homes.home_of(self._home))
        for process in self._lineage:
            if _is_marked(ancestors.variables_of(process.pid), home):
                return True
            if process.name in _HARNESSES and _has_joined(process.pid, home):
                return True
        return False

    @property
    def is_a_member(self) -> bool:
        """Whether this is an agent's or a script's shell, whatever `--as` says. `TEAM_NAME` may name a person."""
        name = os.environ.get("TEAM_NAME") or HUMAN
        return key_of(name) not in (HUMAN, key_of(users.login())) or self.is_agent

    def check_is_no_subagent_of(self, name: str) -> None:
        """A subagent's shell has its member's variables, but it may no more act as the member than use its tools."""
        if key_of(_parent_of_subagent()) == key_of(name):
            raise Refused("subagent", f"Only the main agent is on the team, as {name}. Report to it instead.")

    @cached_property
    def has_typed(self) -> bool:
        """Whether a person has typed this command at a prompt. Some harnesses give their commands a terminal too."""
        return not _is_in_a_harness() and not self.is_agent and prompts.is_typed(self._lineage)

    @property
    def can_be_asked(self) -> bool:
        """Whether a person is at this command's keyboard, though a script may have started it."""
        return not _is_in_a_harness() and not self.is_agent and terminals.has_keyboard()

    def check_may_run(self, call: Call) -> None:
        """Refuse a command that is for people, if an agent runs it."""
        name = call.command.name
        has_option = any(_is_given(call.arguments.get(key)) for key in _OPTIONS_FOR_PEOPLE.get(name, ()))
        if (name in _FOR_PEOPLE or has_option) and (self.is_agent or (name in _TAKING_KEYS and _is_in_a_harness())):
            raise refusal(f"run `team {name}`" + (" with these arguments" if has_option else ""))

    def check_is_person(self, to_do: str, folder: str | None = None) -> None:
        """Refuse in a member's shell, and if `folder` is in a worktree."""
        worktrees = os.path.realpath(f"{homes.home_of(self._home)}/{homes.WORKTREES}")
        if self.is_a_member:
            problem = f"Only the human may {to_do}, and this is a member's shell."
            raise Refused("needs_human", f"{problem} Run it in your own shell, with no TEAM_NAME.")
        if folder and os.path.realpath(folder).startswith(f"{worktrees}/"):
            problem = f"Only the human may {to_do}, and this is a member's worktree."
            raise Refused("needs_human", f"{problem} Run it outside the team's worktrees.")


def _is_marked(variables: Mapping[str, str], home: str) -> bool:
    if _IN_AN_AGENT in variables:
        its_home = variables.get("TEAM_HOME") or f"{variables.get('HOME')}/.teammates"
        if os.path.realpath(its_home) == home:
            return True
    folders = [variables[name] for name in _IN_A_WORKTREE if name in variables]
    return any(os.path.realpath(folder).startswith(f"{home}/") for folder in folders)


def _has_joined(harness: int, home: str) -> bool:
    """Whether this harness has started a host, other than this process, which listens for a team's mail."""
    for team in homes.teams_in(home):
        for pid in {bells.process_of(bell) for bell in bells.living(f"{home}/{team}")}:
            process = ancestors.find(int(pid)) if pid.isdecimal() else None
            if process and process.parent == harness and _is_another_host(process.pid):
                return True
    return False


def _is_another_host(pid: int) -> bool:
    return pid != os.getpid() and not _HOSTS.isdisjoint(ancestors.command_of(pid))


def _parent_of_subagent() -> str:
    """The member whose subagent has this shell, if that can be told. In Codex, a subagent has a thread of its own."""
    thread = os.environ.get("CODEX_THREAD_ID")
    main_thread = os.environ.get(_CODEX_SESSION)
    has_own_thread = thread and main_thread and thread != main_thread
    return os.environ.get(_IN_AN_AGENT if has_own_thread else _SUBAGENT_OF, "")


def _is_in_a_harness() -> bool:
    return any(name in os.environ for name in _SET_BY_HARNESSES)


def _is_given(value: object) -> bool:
    return value is not None and value is not False


def refusal(what: str) -> Refused:
    problem = f"Only a person may {what}, and this was started by an agent or the check."
    return Refused("needs_human", f"{problem} Ask your user to do it in their own terminal.")
