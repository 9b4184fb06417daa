"""This module gives an agent on ACP our MCP server, and learns whether the agent has asked it for its tools."""

import json
import os
import shutil
from collections.abc import Sequence

import psutil
from acp import schema

from teammates.harnesses.acp.quirks import Quirks
from teammates.harnesses.acp_options import TOOLS, Options
from teammates.host.assignment import Assignment
from teammates.system import ancestors
from teammates.system.bells import Bell
from teammates.system.processes import python

PATIENCE_SECONDS = 15  # after which the member is blocked, until the agent does ask; `team up` must still be waiting
_SLOW_START_SECONDS = 45  # are added while the agent has our server running, which a busy machine is slow to load
_SERVER = "teammates.harnesses.acp.tools"


class ToolSupply:
    """The server is named in each new session, unless the agent's command has a place for it."""

    def __init__(self, assignment: Assignment, options: Options, command: list[str]) -> None:
        self._assignment = assignment
        self._needs_trust = options.needs_trust
        folder = f"{assignment.attachments_folder}-tools"  # apart from the team's bells, which others may ring
        shutil.rmtree(folder, ignore_errors=True)
        os.makedirs(f"{folder}/bells")
        self._bell = Bell(folder)
        program, *args = python(_SERVER, str(assignment), folder, self._bell.name)
        server = {"command": program, "args": args, **options.server_settings}
        self.command = [word.replace(TOOLS, json.dumps({"mcpServers": {"team": server}})) for word in command]
        self._is_in_command = self.command != command
        self._program, self._args = program, args
        self._sessions = 0

    def for_new_session(self) -> list[schema.McpServerStdio]:
        """The servers to name in it. An earlier session's question proves nothing of this one.

        The session's number makes the command a new one, since Mistral Vibe remembers the tools of any that it knows.
        """
        self._bell.drain()
        self._sessions += 1
        args = [*self._args, str(self._sessions)]
        return (
            []
            if self._is_in_command
            else [schema.McpServerStdio(name="team", command=self._program, args=args, env=[])]
        )

    async def is_asked_within(self, seconds: float) -> bool:
        return await self._bell.sleep_in_event_loop(seconds)

    async def reaches_session(self, quirks: Quirks, old_servers: Sequence[psutil.Process] = ()) -> bool:
        """Whether the session that has just begun gets the tools. `old_servers` gave them to the one before.

        An agent may go on with its old server, and ask it nothing. One that is not known to is first given time to ask.
        """

        def keeps_server() -> bool:
            return bool(old_servers) and running_servers() == old_servers

        if quirks.shares_one_server and keeps_server():
            return True
        if self._is_distrusted():
            return False
        if await self.is_asked_within(PATIENCE_SECONDS) or keeps_server():
            return True
        is_starting = any(server not in old_servers for server in running_servers())
        return is_starting and await self.is_asked_within(_SLOW_START_SECONDS)

    def _is_distrusted(self) -> bool:
        """Whether an agent whose session has begun shows that it does not trust its folder."""
        return self._needs_trust and not running_servers()

    def why_missing(self) -> str:
        """The cause and the cure, short enough for a member's status."""
        harness, name, folder = self._assignment.harness, self._assignment.name, self._assignment.folder
        if self._is_distrusted():
            trusted = os.path.dirname(folder) if self._assignment.worktree else folder  # that has all the worktrees
            cause = "It has no team tools, most likely as its folder is not trusted."
            return f"{cause} Run `{harness}` once in {trusted}, trust it, and restart {name}."
        cause = "Its harness has not asked for the team's tools."
        cure = "Have it trust its folder and allow the MCP server `team`, by its settings or policy"
        return f"{cause} {cure}, and restart {name}."

    def close(self) -> None:
        self._bell.close()


def running_servers() -> list[psutil.Process]:
    return [process for process in psutil.Process().children(recursive=True) if _serves_tools(process)]


def _serves_tools(process: psutil.Process) -> bool:
    return _SERVER in ancestors.command_of(process.pid)
