"""What a line after `/team` stands for."""

from teammates.commands import lines, parsing
from teammates.commands.spec import Help


def parse_line(line):
    typed = lines.read_line(line)
    return typed if isinstance(typed, Help) else parsing.bind(typed, "slash")
