"""From typed words to a command and its arguments, by the table."""

import argparse
import re
from functools import partial
from typing import Any, NamedTuple, NoReturn

from teammates.commands.spec import Arg, Command, Surface
from teammates.commands.table import commands
from teammates.protocol.errors import Usage
from teammates.protocol.messages import is_id

COMMON = (
    Arg("--team", "the team; else TEAM_CHANNEL, else the only one"),
    Arg("--as", "who you are; else TEAM_NAME, else the human", metavar="NAME", completes="member", into="as_name"),
    Arg("--json", "print one JSON value", "flag"),
)
_HELP = Arg("--help", type="flag")


class Call(NamedTuple):
    command: Command | None  # none if only help is wanted
    arguments: dict[str, Any]
    help: bool = False


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Usage("usage", f"{message[:300]}. See `{self.prog} --help`.")


def _count(text: str) -> int:
    if not text.isdecimal() or len(text) > 15:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def _number(text: str) -> float:
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+)s?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")
    return float(text.rstrip("s"))


def add_arguments(parser: argparse.ArgumentParser, args: tuple[Arg, ...]) -> dict[Arg, argparse.Action]:
    actions = {}
    for arg in args:
        settings: dict[str, Any] = {"help": arg.help.replace("%", "%%")}
        if arg.type == "flag":
            settings["action"] = "store_true"
        else:
            shown = "|".join(arg.choices) or arg.name.lstrip("-").upper()
            settings |= {"metavar": arg.metavar or shown, "choices": arg.choices or None}
            settings["type"] = {"count": _count, "number": _number}.get(arg.type, str)
        if arg.is_option:
            settings |= {"dest": arg.key} | ({"action": "append", "default": []} if arg.type == "list" else {})
        elif arg.type == "list":
            settings |= {"nargs": "*", "default": []} if arg.optional else {"nargs": "+"}
        elif arg.optional:
            settings["nargs"] = "?"
        names = arg.name.split("|") if arg.is_option else [arg.key]
        actions[arg] = parser.add_argument(*names, **settings)
    return actions


def parser_of(command: Command, surface: Surface) -> Parser:
    # A fixed width spares every command the import with which argparse would measure the terminal.
    formatter = partial(argparse.RawDescriptionHelpFormatter, width=100)
    prog = f"{'team' if surface == 'cli' else '/team'} {command.name}"
    example = command.example if surface == "cli" else re.sub("^team", "/team", command.example)
    parser = Parser(
        prog, None, f"{command.summary}.", f"example:\n  {example}", [], formatter, add_help=False, allow_abbrev=False
    )
    add_arguments(parser, command.args + (COMMON if surface == "cli" else ()))
    return parser


def find(words: list[str], surface: Surface) -> tuple[Command, int]:
    """The command that the first words name, and how many words that took."""
    table = commands(surface)
    for length in (2, 1):
        if len(words) >= length and (command := table.get(" ".join(words[:length]))):
            return command, length
    from difflib import get_close_matches

    group = [name for name in table if name.startswith(f"{words[0]} ")]
    near = group or get_close_matches(words[0][:50], table)
    hint = f"Did you mean {' or '.join(near)}?" if near else "`help` lists them."
    raise Usage("usage", f"{' '.join(words[: 2 if group else 1])[:100]!r} is not a command. {hint}", near)


def options_of(args: tuple[Arg, ...]) -> dict[str, Arg]:
    return {name: arg for arg in (*args, _HELP) if arg.is_option for name in arg.name.split("|")} | {"-h": _HELP}


def _sort(argv: list[str], args: tuple[Arg, ...]) -> tuple[list[str], list[str]]:
    """Options apart from the other words, so that they may come in any order and a value may start with a dash."""
    known = options_of(args)
    options: list[str] = []
    words: list[str] = []
    rest = iter(argv)
    for word in rest:
        arg = known.get(word.partition("=")[0])
        if word == "--":
            words += rest
        elif arg and arg.type != "flag" and "=" not in word:
            options.append(word if (value := next(rest, None)) is None else f"{word}={value}")
        elif arg or re.fullmatch(r"--?[A-Za-z][\w-]*(=\S*)?", word):
            options.append(word)
        else:
            words.append(word)
    return options, words


def _call(command: Command, options: list[str], words: list[str], surface: Surface) -> Call:
    if "--help" in options or "-h" in options:
        return Call(command, {}, help=True)
    # argparse drops a positional that is `--`, so each is passed behind a mark that is then taken off.
    marked = [f"\0{word}" if word.startswith("-") else word for word in words]
    arguments = vars(parser_of(command, surface).parse_args([*marked, *options]))
    return Call(command, {key: _unmarked(value) for key, value in arguments.items()})


def _unmarked(value: Any) -> Any:
    if isinstance(value, list):
        return [_unmarked(item) for item in value]
    return value.removeprefix("\0") if isinstance(value, str) else value


def parse(argv: list[str]) -> Call:
    """A shell's arguments."""
    words = _sort(argv, COMMON)[1]
    if words[:1] == ["help"] or not words:
        return Call(find(words[1:], "cli")[0] if words[1:] else None, {}, help=True)
    command, length = find(words, "cli")
    options, words = _sort(argv, command.args + COMMON)
    return _call(command, options, words[length:], "cli")


def parse_line(line: str, is_address: Any = None) -> Call:
    """What follows `/team`. A text argument is the rest of the line as typed, so options come before it.

    `is_address` says whether a word could be a recipient; where it could not, `to` is left out.
    """
    tokens = list(re.finditer(r'"([^"]*)"(?!\S)|\S+', line))
    words = [token[0] if token[1] is None else token[1] for token in tokens]
    if words[:1] in (["help"], ["--help"], []):
        return Call(find(words[1:], "slash")[0] if words[1:] else None, {}, help=True)
    command, at = find(words, "slash")
    positionals = [arg for arg in command.args if not arg.is_option]
    if not positionals or positionals[-1].type != "text":
        return _call(command, *_sort(words[at:], command.args), "slash")
    known, before = options_of(command.args), positionals[:-1]
    options: list[str] = []
    given: list[str] = []
    while at < len(words):
        word = words[at]
        if arg := known.get(word.partition("=")[0]):
            takes = arg.type != "flag" and "=" not in word and at + 1 < len(words)
            options.append(f"{word}={words[at + 1]}" if takes else word)
            at += takes
        elif word != "--" and len(given) < len(before) and (is_id(word) or not before[len(given)].optional):
            if before[len(given)].key == "to" and is_address and not is_address(word):
                given.append("")
                break
            given.append(word)
        else:
            at += word == "--"
            break
        at += 1
    if at < len(words):
        given.append(words[at] if at == len(words) - 1 else line[tokens[at].start() :].rstrip())
    return _call(command, options, given, "slash")
