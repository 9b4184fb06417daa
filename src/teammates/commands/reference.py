"""This module makes the help and the reference page from the command table."""

import argparse
import textwrap
from typing import Any

from teammates.commands import parsing
from teammates.commands.spec import Arg, Command, Surface, program_of
from teammates.commands.table import EVERYDAY, JOBS, commands, sections
from teammates.protocol import limits

_COLUMNS = 80
_STATUSES = (
    "Exit status: 0 done, 1 fault, 2 bad usage, 3 refused, 4 timed out;\n"
    "and from a wait, 5 ended without an answer, 6 the worker asks back."
)

# Help


def overview(surface: Surface, everything: bool) -> str:
    """The everyday jobs first. Then the other commands: by name, or with `everything`, each with its summary."""
    program = program_of(surface)
    offered = commands(surface)
    lines = [f"{program}: make running coding agents a team of peers", ""]
    for job, names in JOBS.items():
        if found := [offered[name] for name in names if name in offered]:
            lines += [f"{job}:", *map(_summary, found)]
    lines.append("")
    for section in sections():
        rest = [command for command in section.commands if surface in command.surfaces and command.name not in EVERYDAY]
        if rest and everything:
            lines += [f"{section.title}:", *map(_summary, rest), ""]
        elif rest:
            lines.append(_wrapped(f"{section.title}: ", ", ".join(command.name for command in rest), indent=2))
    if not everything:
        lines += ["", f"`{program} help` says what each of these does."]
    lines.append(f"`{program} help COMMAND` gives its options and an example.")
    if surface == "cli":
        lines.append("--team TEAM, --as NAME and --json go before or after any command.")
    return "\n".join(lines)


def _summary(command: Command) -> str:
    start = f"  {command.name:<12} "
    return _wrapped(start, command.summary, indent=len(start))


def _wrapped(start: str, text: str, indent: int) -> str:
    return textwrap.fill(text, _COLUMNS, initial_indent=start, subsequent_indent=" " * indent)


def help_of(command: Command, surface: Surface) -> str:
    program = program_of(surface)
    example = command.example
    if "cli" in command.surfaces:  # then the example is written for the shell
        example = program + example.removeprefix("team")
    parser = argparse.ArgumentParser(
        prog=f"{program} {command.name}",
        description=f"{command.summary}.",
        epilog=f"example:\n  {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,
    )
    for arg in parsing.args_of(command, surface):
        add_argument(parser, arg)
    return parser.format_help().rstrip()


def add_argument(parser: argparse.ArgumentParser, arg: Arg) -> argparse.Action:
    """Describe an argument to argparse, for help and for the shell's completion."""
    settings: dict[str, Any] = {"help": arg.help.replace("%", "%%")}
    if arg.type == "flag":
        settings["action"] = "store_true"
    else:
        settings["metavar"] = _value_name(arg)
        settings["choices"] = arg.choices or None
    if arg.is_option:
        if arg.type == "list":
            settings["action"] = "append"
        return parser.add_argument(*arg.name.split("|"), dest=arg.key, **settings)
    if arg.type == "list":
        settings["nargs"] = "*" if arg.optional else "+"
    elif arg.optional:
        settings["nargs"] = "?"
    return parser.add_argument(arg.key, **settings)


def _value_name(arg: Arg) -> str:
    return arg.metavar or "|".join(arg.choices) or arg.name.lstrip("-").upper()


# The reference page


def page() -> str:
    """The text of `docs/commands.md`."""
    lines = [
        "# Commands",
        "",
        "<!-- Made from the command table by scripts/reference. Edit the table, not this page. -->",
        "",
        "The names on this page are only examples: `ana`, `bo` and `cy` are members, `forex` is a team, and `@web`",
        "is a label. Use your own.",
        "",
        f"A message's id is shown as its last {limits.SHORT_ID_CHARS} characters, or more if another id ends so too.",
        "Give it so, or whole, as --json has it.",
        "",
        "These options go before or after any command:",
        "",
        *_table(parsing.COMMON),
        _STATUSES,
        "",
        "In Pi, `/team COMMAND` runs those that are marked, as that agent. There, text needs no quotes and options go",
        "before it.",
    ]
    for section in sections():
        lines += ["", f"## {section.title}"]
        for command in section.commands:
            lines.append("")
            lines += [_tool_entry(command)] if "tool" in command.surfaces else _entry(command)
    return "\n".join(lines) + "\n"


def _tool_entry(tool: Command) -> str:
    entry = f"**`{tool.name}`** {tool.summary}"
    if tool.args:
        entry += f" Arguments: {', '.join(map(_parameter, tool.args))}."
    return entry


def _parameter(arg: Arg) -> str:
    name = f"`{arg.name.lstrip('-')}`"
    return f"{name} ({arg.help})" if arg.help else name


def _entry(command: Command) -> list[str]:
    heading = f"### {program_of(command.surfaces[0])} {command.name}"
    summary = f"{command.summary}."
    if command.surfaces == ("cli", "slash"):
        summary += " Also `/team`."
    return [heading, "", summary, "", *_table(command.args), "```sh", command.example, "```"]


def _table(args: tuple[Arg, ...]) -> list[str]:
    if not args:
        return []
    lines = ["| argument | meaning |", "|---|---|"]
    for arg in args:
        usage = _usage(arg).replace("|", "\\|")
        meaning = arg.help.replace("|", "\\|").replace("*", "\\*")
        lines.append(f"| `{usage}` | {meaning} |")
    return [*lines, ""]


def _usage(arg: Arg) -> str:
    if arg.is_option:
        spellings = arg.name.replace("|", ", ")
        return spellings if arg.type == "flag" else f"{spellings} {_value_name(arg)}"
    return f"[{_value_name(arg)}]" if arg.optional else _value_name(arg)
