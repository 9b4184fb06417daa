"""This module asks OpenCode whether it would hide our tools from a headless agent, which has no plugin to say so."""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from teammates.protocol.errors import Refused
from teammates.text.escaping import word

_NEEDED_TOOL = "team_team_reply"  # OpenCode puts an MCP server's name before its tools'
_PROBE_SECONDS = 60


def check_tools_are_offered(env: Mapping[str, str]) -> None:
    """`env` has our changes to the environment. Settings that OpenCode cannot read are left for it to complain of."""
    with tempfile.TemporaryFile() as output:  # it may exit before a pipe has taken all that it has written
        try:
            subprocess.run(
                ["opencode", "debug", "config", "--pure"],
                env={**os.environ, **env},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.DEVNULL,
                timeout=_PROBE_SECONDS,
            )
            output.seek(0)
            config = json.load(output)
        except (subprocess.TimeoutExpired, ValueError):
            return
    agent = config.get("default_agent") or "build"
    if hides_tools(config.get("permission"), config.get("agent", {}).get(agent, {}).get("permission")):
        problem = (
            f"The permissions of OpenCode's agent {word(agent)} hide the team's tools, so it could answer no mail."
        )
        raise Refused("no_tools", f'{problem} End them with "team_*": "allow".')


def hides_tools(*permissions: dict[str, Any] | str | None) -> bool:
    """The last rule that names a tool decides, and it hides the tool only if it denies every use."""
    last_rule = None
    for permission in permissions:
        by_name = {"*": permission} if isinstance(permission, str) else permission or {}
        for name, rules in by_name.items():
            if rules and fnmatchcase(_NEEDED_TOOL, name):
                last_rule = ("*", rules) if isinstance(rules, str) else [*rules.items()][-1]
    return last_rule == ("*", "deny")
