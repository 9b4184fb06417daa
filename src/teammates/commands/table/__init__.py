"""The command table: data only, so that finding one command imports no other's code."""

from teammates.commands.spec import Command, Surface
from teammates.commands.table import agents, amq, mail, members, network, pi, tools, views, work

SECTIONS = tuple(part.SECTION for part in (mail, members, work, pi, agents, network, amq, views, tools))


def commands(surface: Surface) -> dict[str, Command]:
    return {it.name: it for section in SECTIONS for it in section.commands if surface in it.surfaces}
