"""This module turns what a person typed into a call of a command, by the table.

It takes two steps. The first finds the command, and sorts the other words into options and positional arguments:
`read_words` does this for a shell's arguments, and `lines.read_line` for what follows `/team`. The second, `bind`,
checks them against the command's row. argparse writes the help, but importing it would slow each command by a tenth.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from teammates.commands import table
from teammates.commands.spec import Arg, Call, Command, Help, Surface, program_of
from teammates.protocol.errors import Usage

COMMON = (
    Arg("--team", "the team; else TEAM_CHANNEL, else the only one"),
    Arg("--as", "who you are; else TEAM_NAME, else the human", metavar="NAME", completes="member", into="as_name"),
    Arg("--json", "print one JSON value", "flag"),
)
_HELP = Arg("--help", type="flag")
_HELP_OPTIONS = {"--help", "-h"}
_MOST_DIGITS = 15


class Typed(NamedTuple):
    """A command with the words that were typed for it, sorted but not yet checked."""

    command: Command
    options: list[str]  # each is `--flag` or `--name=value`
    positionals: list[str]


class _BadArgument(Exception):
    """`bind` turns this into a `Usage` that points to the command's help."""


def parse(argv: list[str], surface: Surface = "cli") -> Call | Help:
    """Both steps, for words that are split already."""
    typed = read_words(argv, surface)
    return typed if isinstance(typed, Help) else bind(typed, surface)


def args_of(command: Command, surface: Surface) -> tuple[Arg, ...]:
    """All that a command takes on a surface. Only a shell needs to say which team and member it means."""
    return command.args + COMMON if surface == "cli" else command.args


def options_of(args: tuple[Arg, ...]) -> dict[str, Arg]:
    """The options among these, and the one for help, by each of their spellings."""
    options = {name: arg for arg in args if arg.is_option for name in arg.name.split("|")}
    return options | {"--help": _HELP, "-h": _HELP}


def takes_next_word(word: str, known: dict[str, Arg]) -> bool:
    """Whether this is an option whose value is the word after it."""
    return word in known and known[word].type != "flag"


# Finding the command


def find(words: list[str], surface: Surface) -> Command:
    """The command that these words start with. If there is none, the error suggests some."""
    command = table.named_by(words, surface)
    if command is None:
        raise _unknown_command(words, surface)
    return command


def _unknown_command(words: list[str], surface: Surface) -> Usage:
    from difflib import get_close_matches

    group = _group(words[0], surface)
    near = group or get_close_matches(words[0][:50], table.commands(surface))
    hint = f"Did you mean: {', '.join(near)}?" if near else "`help` lists them."
    name = " ".join(words[:2]) if group else words[0]
    return Usage("usage", f"{name[:100]!r} is not a command. {hint}", near)


def _group(word: str, surface: Surface) -> list[str]:
    """The two-word commands that start with a word such as `net`."""
    return [name for name in table.commands(surface) if name.startswith(f"{word} ")]


def help_on(words: list[str], surface: Surface) -> Help:
    """What the words after `help` ask for."""
    return Help(find(words, surface)) if words else Help()


def unless_help(typed: Typed) -> Typed | Help:
    """With `--help` among its options, a command is explained and not run."""
    return Help(typed.command) if _HELP_OPTIONS.intersection(typed.options) else typed


# A shell's arguments


def read_words(argv: list[str], surface: Surface) -> Typed | Help:
    """Sort words that are split already. Options may stand anywhere, also before the command's name."""
    options, words = sort_words(argv, COMMON)
    if not words:
        _refuse_without_command(options)
        return Help(short=True)
    if words[0] == "help":
        return help_on(words[1:], surface)
    if len(words) == 1 and _HELP_OPTIONS.intersection(argv) and _group(words[0], surface):
        return Help()
    command = find(words, surface)
    options, words = sort_words(argv, args_of(command, surface))  # only now is it known which options take a value
    return unless_help(Typed(command, options, words[len(command.name.split()) :]))


def _refuse_without_command(options: list[str]) -> None:
    stray = set(options) - _HELP_OPTIONS - {"--json"}
    if stray:
        name = min(stray).partition("=")[0]
        raise Usage("usage", f"{name[:50]} needs a command. `team help` lists them.")


def sort_words(argv: list[str], args: tuple[Arg, ...]) -> tuple[list[str], list[str]]:
    """The options, and the other words. An option's value may start with a dash, and so may all that follows `--`."""
    known = options_of(args)
    options: list[str] = []
    words: list[str] = []
    rest = iter(argv)
    for word in rest:
        if word == "--":
            words += [word, *rest] if _passes_words_on(args) else rest
        elif takes_next_word(word, known):
            value = next(rest, None)
            options.append(word if value is None else f"{word}={value}")
        elif _is_like_option(word):
            options.append(word)
        else:
            words.append(word)
    return options, words


def _passes_words_on(args: Sequence[Arg]) -> bool:
    """Whether a command takes two lists, of which the second is what follows `--`."""
    return sum(arg.type == "list" and not arg.is_option for arg in args) == 2


def _is_like_option(word: str) -> bool:
    name = word.partition("=")[0]
    return name.startswith("-") and name.lstrip("-").replace("-", "_").isidentifier()


# Checking the arguments


def bind(typed: Typed, surface: Surface) -> Call:
    """Give each of the command's arguments its value, or raise `Usage`."""
    command = typed.command
    args = args_of(command, surface)
    arguments = {arg.key: absent(arg) for arg in args}
    try:
        _bind_options(arguments, options_of(args), typed.options)
        _bind_positionals(arguments, command.positionals, typed.positionals)
    except _BadArgument as problem:
        raise Usage("usage", f"{problem}. See `{program_of(surface)} {command.name} --help`.") from None
    return Call(command, arguments)


def absent(arg: Arg) -> Any:
    """What a handler gets for an argument that was left out."""
    if arg.type == "list":
        return []
    return False if arg.type == "flag" else None


def _bind_options(arguments: dict[str, Any], known: dict[str, Arg], options: list[str]) -> None:
    for option in options:
        name, equals, value = option.partition("=")
        arg = known.get(name)
        if arg is None:
            raise _BadArgument(f"there is no option {name[:50]}; put -- before text that starts with a dash")
        if arg.type == "flag" and equals:
            raise _BadArgument(f"{name} takes no value")
        if arg.type != "flag" and not equals:
            raise _BadArgument(f"{name} needs a value")
        _set(arguments, arg, value)


def _bind_positionals(arguments: dict[str, Any], args: list[Arg], words: list[str]) -> None:
    if _passes_words_on(args) and "--" in words:
        dashes = words.index("--")
        arguments[args[-1].key] = words[dashes + 1 :]
        words = words[:dashes]
    for index, arg in enumerate(args):
        if not words and not arg.optional:
            raise _BadArgument(f"{arg.name.upper()} is missing")
        needed_later = sum(not later.optional for later in args[index + 1 :])
        if arg.type == "list":
            count = len(words)
        elif arg.optional and len(words) <= needed_later:
            count = 0
        else:
            count = 1
        for word in words[:count]:
            _set(arguments, arg, word)
        words = words[count:]
    if words:
        raise _BadArgument(f"{words[0][:50]!r} is one argument too many; put quotes around text")


def _set(arguments: dict[str, Any], arg: Arg, word: str) -> None:
    if not word and arg in COMMON and arg.type == "word":  # most likely a shell variable that is not set
        raise _BadArgument(f"{arg.name} is empty")
    if arg.choices and word not in arg.choices:
        raise _BadArgument(f"{arg.name} is one of {', '.join(arg.choices)}, not {word[:50]!r}")
    match arg.type:
        case "list":
            arguments[arg.key].append(word)
        case "flag":
            arguments[arg.key] = True
        case "count":
            if not _are_digits(word):
                raise _BadArgument(f"{arg.name} takes a whole number of 0 or more, not {word[:50]!r}")
            arguments[arg.key] = int(word)
        case "number":
            number = word.removesuffix("s")  # every such argument is a time in seconds
            if not _are_digits(number.replace(".", "", 1)):
                raise _BadArgument(f"{arg.name} takes a number of 0 or more, not {word[:50]!r}")
            arguments[arg.key] = float(number)
        case _:
            arguments[arg.key] = word


def _are_digits(text: str) -> bool:
    return text.isdecimal() and len(text) <= _MOST_DIGITS
