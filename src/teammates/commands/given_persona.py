"""This module reads a persona from a file that the user has named: one like `persona.yaml`, or an agent file."""

import os

from teammates.commands import agent_file
from teammates.commands.persona import FILE, Persona, load, name_of
from teammates.protocol import limits
from teammates.protocol.errors import Refused

AGENT_FILES = (".md", ".markdown", ".toml")  # how their names end


def of_file(path: str) -> Persona:
    """A file that gives nothing is refused."""
    if path.lower().endswith(AGENT_FILES):
        return agent_file.read(path)
    persona = load(path)
    if persona._replace(hints=()) == Persona():
        problem = f"{path} gives nothing: it has none of a persona's keys, such as name or description."
        raise Refused("bad_persona", " ".join([problem, *persona.hints]))
    return persona


def named_after_file(path: str) -> Persona:
    """As `of_file`. Unless it has a name, it is named after its file, or after the folder of a `persona.yaml`."""
    folder, file = os.path.split(os.path.abspath(path))
    persona = of_file(path)
    named_after = folder if file == FILE else os.path.splitext(file)[0]
    return persona._replace(name=persona.name or name_of(named_after)[: limits.NAME_CHARS])
