"""The command table says what each command takes. It is data only, so finding a command imports no handler."""

from collections.abc import Iterator, Sequence
from functools import cache

from teammates.commands.spec import Command, Section, Surface

# The everyday jobs, with which the help begins, and the commands for each.
JOBS = {
    "Have agents work on your repository": ("work", "up", "ask", "down"),
    "See how it goes, and decide what needs you": ("top", "report", "diff", "reply"),
    "Talk": ("roster", "tell", "inbox"),
    "Set up": ("run", "join", "doctor"),
}
EVERYDAY = {name for names in JOBS.values() for name in names}


def sections() -> Iterator[Section]:
    """The table, in the order of the help. Most calls are in the first two sections, and need not import the rest."""
    from teammates.commands.table import mail

    yield mail.SECTION

    from teammates.commands.table import members

    yield members.SECTION

    from teammates.commands.table import agents, amq, code, network, pi, tools, views, work

    for part in (code, work, pi, agents, network, amq, views, tools):
        yield part.SECTION


def _rows(surface: Surface) -> Iterator[Command]:
    for section in sections():
        for command in section.commands:
            if surface in command.surfaces:
                yield command


@cache
def commands(surface: Surface) -> dict[str, Command]:
    """All the commands of a surface, by name."""
    return {command.name: command for command in _rows(surface)}


def named_by(words: Sequence[str], surface: Surface) -> Command | None:
    """The command whose name these words start with. No name is the start of another."""
    for command in _rows(surface):
        name = command.name.split()
        if list(words[: len(name)]) == name:
            return command
    return None
