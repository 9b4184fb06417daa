"""This module asks OpenCode whether a headless agent could answer mail, since that has no plugin to say so.

`env` has our changes to the environment. Settings that OpenCode cannot read are left for it to complain of.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from teammates.harnesses.restricting import OPENCODE_AGENT
from teammates.protocol.errors import Refused
from teammates.text.escaping import line, word

_NEEDED_TOOL = "team_team_reply"  # OpenCode puts an MCP server's name before its tools'
_PROBE_SECONDS = 60


def _output_of(words: list[str], env: Mapping[str, str]) -> str:
    """It is empty if OpenCode fails.

    OpenCode may exit before a pipe has taken all that it has written. It may also leave a lock in its folder for state,
    for which the next OpenCode would wait a minute.
    """
    with tempfile.TemporaryFile() as output, tempfile.TemporaryDirectory() as state:
        try:
            subprocess.run(
                ["opencode", *words],
                env={**os.environ, **env, "XDG_STATE_HOME": state},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.DEVNULL,
                timeout=_PROBE_SECONDS,
                check=True,
            )
        except subprocess.SubprocessError:
            return ""
        output.seek(0)
        return output.read().decode("utf-8", "replace")


def check_model_is_known(model: str, env: Mapping[str, str]) -> None:
    """Or OpenCode would take another, which may be another provider's."""
    known = _output_of(["models"], env).splitlines()
    if known and model not in known:
        problem = f"The persona asks for the model {line(model, 200)}, which OpenCode does not know or has no key for."
        raise Refused("no_model", f"{problem} `opencode models` lists those that it has.")


def check_tools_are_offered(env: Mapping[str, str]) -> None:
    try:
        config = json.loads(_output_of(["debug", "config", "--pure"], env))
    except ValueError:
        return
    agent = config.get("default_agent") or "build"
    is_ours = agent == OPENCODE_AGENT  # its rule for our tools is to outweigh its agent file, and nothing else
    own_rules = None if is_ours else config.get("agent", {}).get(agent, {}).get("permission")
    if hides_tools(config.get("permission"), own_rules):
        whose = "in OpenCode's settings" if is_ours else f"of OpenCode's agent {word(agent)}"
        problem = f"The permissions {whose} hide the team's tools, so it could answer no mail."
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
