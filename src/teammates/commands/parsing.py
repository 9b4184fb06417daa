"""From typed words to a command and its arguments, by the table."""

import re
from typing import Any, NamedTuple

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


def find(words: list[str], surface: Surface) -> tuple[Command, int]:
    """The command that the first words name, and how many words that took."""
    table = commands(surface)
    for length in (2, 1):
        if len(words) >= length and (command := table.get(" ".join(words[:length]))):
            return command, length
    from difflib import get_close_matches

    group = [name for name in table if name.startswith(f"{words[0]} ")]
    near = group or get_close_matches(words[0][:50], table)
    hint = f"Did you mean: {', '.join(near)}?" if near else "`help` lists them."
    raise Usage("usage", f"{' '.join(words[: 2 if group else 1])[:100]!r} is not a command. {hint}", near)


def options_of(args: tuple[Arg, ...]) -> dict[str, Arg]:
    return {name: arg for arg in (*args, _HELP) if arg.is_option for name in arg.name.split("|")} | {"-h": _HELP}


def _sort(argv: list[str], args: tuple[Arg, ...]) -> tuple[list[str], list[str]]:
    """Options, as `--name=value`, apart from the other words. They come in any order, and a value may have a dash."""
    known = options_of(args)
    options: list[str] = []
    words: list[str] = []
    rest = iter(argv)
    for word in rest:
        name, equals, _ = word.partition("=")
        if word == "--":
            words += rest
        elif name in known and known[name].type != "flag" and not equals:
            options.append(word if (value := next(rest, None)) is None else f"{word}={value}")
        elif name.startswith("-") and name.lstrip("-").replace("-", "_").isidentifier():
            options.append(word)
        else:
            words.append(word)
    return options, words


def _call(command: Command, options: list[str], words: list[str], surface: Surface) -> Call:
    """Bind words to a row's arguments. argparse writes the help, but loading it would cost each command a tenth."""
    if "--help" in options or "-h" in options:
        return Call(command, {}, help=True)
    args = command.args + (COMMON if surface == "cli" else ())
    known = options_of(args)
    found: dict[str, Any] = {
        arg.key: [] if arg.type == "list" else False if arg.type == "flag" else None for arg in args
    }
    try:
        for name, equals, value in (option.partition("=") for option in options):
            if name not in known:
                raise ValueError(f"there is no option {name[:50]}; put -- before text that starts with a dash")
            if bool(equals) == (known[name].type == "flag"):
                raise ValueError(f"{name} {'takes no' if equals else 'needs a'} value")
            _bind(found, known[name], value)
        positionals = [arg for arg in args if not arg.is_option]
        for index, arg in enumerate(positionals):
            spare = len(words) - sum(not later.optional for later in positionals[index + 1 :])
            if not words and not arg.optional:
                raise ValueError(f"{arg.name.upper()} is missing")
            count = len(words) if arg.type == "list" else int(spare > 0 or not arg.optional)
            for word in words[:count]:
                _bind(found, arg, word)
            words = words[count:]
        if words:
            raise ValueError(f"{words[0][:50]!r} is one argument too many; put quotes around text")
    except ValueError as problem:
        run = f"{'team' if surface == 'cli' else '/team'} {command.name}"
        raise Usage("usage", f"{problem}. See `{run} --help`.") from None
    return Call(command, found)


def _bind(found: dict[str, Any], arg: Arg, word: str) -> None:
    digits = word.removesuffix("s").replace(".", "", 1) if arg.type == "number" else word
    if not word and arg in COMMON and arg.type == "word":  # most likely an unset variable
        raise ValueError(f"{arg.name} is empty")
    if arg.choices and word not in arg.choices:
        raise ValueError(f"{arg.name} is one of {', '.join(arg.choices)}, not {word[:50]!r}")
    if arg.type in ("count", "number") and not (digits.isdecimal() and len(digits) < 16):
        raise ValueError(f"{arg.name} takes a {'whole ' * (arg.type == 'count')}number of 0 or more, not {word[:50]!r}")
    match arg.type:
        case "list":
            found[arg.key].append(word)
        case "flag":
            found[arg.key] = True
        case "count":
            found[arg.key] = int(word)
        case "number":
            found[arg.key] = float(word.removesuffix("s"))
        case _:
            found[arg.key] = word


def parse(argv: list[str]) -> Call:
    """A shell's arguments."""
    words = _sort(argv, COMMON)[1]
    if not words and (unknown := set(_sort(argv, COMMON)[0]) - {"--json", "--help", "-h"}):
        raise Usage("usage", f"{min(unknown).partition('=')[0][:50]} needs a command. `team help` lists them.")
    if words[:1] == ["help"] or not words:
        return Call(find(words[1:], "cli")[0] if words[1:] else None, {}, help=True)
    if len(words) == 1 and {"--help", "-h"} & {*argv} and any(it.startswith(f"{words[0]} ") for it in commands("cli")):
        return Call(None, {}, help=True)  # of a group, such as `net`
    command, length = find(words, "cli")
    options, words = _sort(argv, command.args + COMMON)
    return _call(command, options, words[length:], "cli")


def _is_like_id(word: str) -> bool:
    """Whether this is likely an id that was cut short, mistyped or pasted with what stood around it."""
    import string

    core = word.lower().removeprefix("id=").strip(string.punctuation)
    strays = sum(char not in string.hexdigits for char in core)
    shortest = 12 if core.isalpha() else 8 if core.isdecimal() else 4  # so that words and numbers are text
    return shortest <= len(core) <= 32 and strays <= len(core) // 8 and core.isalnum()


def parse_line(line: str) -> Call:
    """What follows `/team`. A text argument is the rest of the line as typed, so options come before it.

    Text that starts like an option or an id is refused as a slip of the hand, unless `--` stands before it.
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
        elif re.fullmatch(r"--[a-z][\w-]*(=.*)?", tokens[at][0]):
            options.append(word)  # for `_call` to refuse
        elif word == "--" or len(given) == len(before):
            at += word == "--"
            break
        elif is_id(word) or not before[len(given)].optional:
            given.append(word)
        elif _is_like_id(word):
            problem = f"{word!r} is not an id, which is 16 of 0-9 and a-f. `/team pending` lists them"
            raise Usage("usage", f"{problem}; put -- before text that starts so.")
        else:
            break
        at += 1
    if at < len(words):
        given.append(words[at] if at == len(words) - 1 else line[tokens[at].start() :].rstrip())
    return _call(command, options, given, "slash")
