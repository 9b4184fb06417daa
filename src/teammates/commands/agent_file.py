"""An agent file is a harness's own definition of an agent. This module reads one as a persona."""

import json
import os
import re
from pathlib import Path

from teammates.commands import agent_markdown, agent_toml
from teammates.commands.persona import Persona, name_of
from teammates.commands.yaml_file import contents_of
from teammates.protocol import limits
from teammates.protocol.errors import Refused, TeamError

_HARNESS_OF_FOLDER = {
    ".claude": "claude",
    ".opencode": "opencode",
    "opencode": "opencode",
    ".pi": "pi",
    ".gemini": "gemini",
    ".qwen": "qwen",
    ".kimi-code": "kimi",
    ".vibe": "vibe",
    ".codebuddy": "codebuddy",
    ".github": "copilot",
}
_OF_AGENTS = ("agent", "agents")
_EXAMPLES = re.compile(r"(\s|\\n){0,9}(Examples?:(\s|\\n){0,9})?<example>")


def read(path: str) -> Persona:
    data = contents_of(path, "bad_persona")
    try:
        text = re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data)))
        is_toml = path.lower().endswith(".toml")
        harness = _harness_by_place(path)
        if is_toml and harness:  # Codex would ignore its limits
            raise Refused("bad_value", f"it is an agent of {harness}'s, and only Codex's are read in TOML")
        persona = agent_toml.read(text) if is_toml else agent_markdown.read(text, harness)
        if not (persona.description or persona.system_prompt):
            raise Refused("bad_value", "it gives nothing: it has neither a description nor instructions")
        if "\0" in f"{persona.description}{persona.system_prompt}{persona.model}":
            raise Refused("bad_value", "it holds a NUL character")
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise Refused("bad_persona", f"{path}, line {line}: {error.reason}. Save it as plain UTF-8 text.") from None
    except TeamError as error:
        raise Refused("bad_persona", f"{path}: {error.message.rstrip('.')}.") from None
    return persona._replace(
        name=persona.name or name_of(Path(path).stem.removesuffix(".agent"))[: limits.NAME_CHARS],
        description=_for_roster(persona.description),
        hints=tuple(f"{path}: {hint}" for hint in persona.hints),
    )


def _harness_by_place(path: str) -> str | None:
    """The harness in whose folder of agents the file lies."""
    for folder in Path(os.path.abspath(path)).parents:
        if folder.name in _OF_AGENTS and folder.parent.name in _HARNESS_OF_FOLDER:
            return _HARNESS_OF_FOLDER[folder.parent.name]
    return None


def _for_roster(description: str | None) -> str | None:
    """Many go on with pages of examples of when to call the agent, which every teammate would have to read."""
    return _EXAMPLES.split(description or "")[0][: limits.ABOUT_CHARS] or None
