"""These are the things that a catalog entry tells the host about its agent on ACP."""

import json
from typing import Any, NamedTuple

TOOLS = "{tools}"  # in the agent's command, this stands for the configuration of our MCP server


class Options(NamedTuple):
    """They travel as one argument, `str(options)`. `entry.on_acp` says what each means."""

    max_tokens_is_overflow: bool
    needs_trust: bool
    server_settings: dict[str, Any]
    model: str | None  # to choose in each session

    @classmethod
    def parse(cls, text: str) -> "Options":
        return cls(*json.loads(text))

    def __str__(self) -> str:
        return json.dumps(self)
