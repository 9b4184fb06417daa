"""Help and the reference page, made from the table."""

import argparse
from typing import Any

from teammates.commands import parsing
from teammates.commands.spec import Arg, Command, Surface
from teammates.commands.table import SECTIONS, commands

_STATUSES = (
    "Exit status: 0 done, 1 fault, 2 bad usage, 3 refused, 4 timed out;\n"
    "and from a wait, 5 ended without an answer, 6 the worker asks back."
)


def overview(surface: Surface, everything: bool) -> str:
    """The everyday commands first. Then the rest: by name, or with `everything`, each with its summary."""
    run = "team" if surface == "cli" else "/team"
    lines = [f"{run}: make running coding agents a team of peers", "", "Everyday commands:"]
    lines += [_row(command) for command in commands(surface).values() if command.everyday] + [""]
    for title, rows in SECTIONS:
        rest = [command for command in rows if surface in command.surfaces and not command.everyday]
        if rest and everything:
            lines += [f"{title}:", *map(_row, rest), ""]
        elif rest:
            lines.append(f"{title}: {', '.join(command.name for command in rest)}")
    if surface == "cli":
        lines += [*[""] * (not everything), "--team TEAM, --as NAME and --json go before or after any command."]
    return "\n".join([*lines, f"`{run} help COMMAND` gives its options and an example."])


def _row(command: Command) -> str:
    return f"  {command.name:<12} {command.summary}"


def help_of(command: Command, surface: Surface) -> str:
    run = "team" if surface == "cli" else "/team"
    example = run + command.example.removeprefix("team") if command.example.startswith("team") else command.example
    parser = argparse.ArgumentParser(
        prog=f"{run} {command.name}",
        description=f"{command.summary}.",
        epilog=f"example:\n  {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,
    )
    add_arguments(parser, command.args + (parsing.COMMON if surface == "cli" else ()))
    return parser.format_help().rstrip()


def add_arguments(parser: argparse.ArgumentParser, args: tuple[Arg, ...]) -> dict[Arg, argparse.Action]:
    """Describe a row's arguments to argparse, for help and for the shell's completion."""
    actions = {}
    for arg in args:
        settings: dict[str, Any] = {"help": arg.help.replace("%", "%%")}
        if arg.type == "flag":
            settings["action"] = "store_true"
        else:
            settings |= {"metavar": _value(arg), "choices": arg.choices or None}
        if arg.is_option:
            settings |= {"dest": arg.key} | ({"action": "append"} if arg.type == "list" else {})
        elif arg.type == "list" or arg.optional:
            settings["nargs"] = "?" if arg.type != "list" else "*" if arg.optional else "+"
        actions[arg] = parser.add_argument(*(arg.name.split("|") if arg.is_option else [arg.key]), **settings)
    return actions


def _value(arg: Arg) -> str:
    return "" if arg.type == "flag" else arg.metavar or "|".join(arg.choices) or arg.name.lstrip("-").upper()


def page() -> str:
    lines = [
        "# Commands",
        "",
        "<!-- Made from the command table by scripts/reference. Edit the table, not this page. -->",
        "",
        "These options go before or after any command:",
        "",
        *_table(parsing.COMMON),
        _STATUSES,
        "",
        "In Pi, `/team COMMAND` runs those that are marked, as that agent. There, text needs no quotes and options go",
        "before it.",
    ]
    for title, rows in SECTIONS:
        lines += ["", f"## {title}"]
        for command in rows:
            lines += ["", *_entry(command)]
    return "\n".join(lines).replace("\n\n\n", "\n\n").rstrip() + "\n"


def _entry(command: Command) -> list[str]:
    if "tool" in command.surfaces:
        fields = ", ".join(f"`{arg.name.lstrip('-')}`" + (f" ({arg.help})" if arg.help else "") for arg in command.args)
        return [f"**`{command.name}`** {command.summary}" + (f" Takes {fields}." if fields else "")]
    run = "team" if "cli" in command.surfaces else "/team"
    where = " Also `/team`." if command.surfaces == ("cli", "slash") else ""
    example = ["```sh", command.example, "```"]
    return [f"### {run} {command.name}", "", f"{command.summary}.{where}", "", *_table(command.args), *example]


def _table(args: tuple[Arg, ...]) -> list[str]:
    rows = []
    for arg in args:
        value = _value(arg)
        usage = (
            f"{arg.name.replace('|', ', ')} {value}".strip()
            if arg.is_option
            else f"[{value}]"
            if arg.optional
            else value
        )
        rows.append(
            "| `" + usage.replace("|", "\\|") + "` | " + arg.help.replace("|", "\\|").replace("*", "\\*") + " |"
        )
    return ["| argument | meaning |", "|---|---|", *rows, ""] if rows else []
