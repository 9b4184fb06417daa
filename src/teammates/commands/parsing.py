"""This module turns what a person typed into a call of a command, by the table.

It takes two steps. The first finds the command, and sorts the other words into options and positional arguments:
`read_words` does this for a shell's arguments, and `read_line` for what follows `/team`. The second, `bind`, checks
them against the command's row. argparse writes the help, but importing it would add a tenth to each command's time.
"""

import re
from typing import Any, NamedTuple

from teammates.commands import table
from teammates.commands.spec import Arg, Call, Command, Help, Surface, program_of
from teammates.protocol.errors import Usage
from teammates.protocol.messages import is_id

COMMON = (
    Arg("--team", "the team; else TEAM_CHANNEL, else the only one"),
    Arg("--as", "who you are; else TEAM_NAME, else the human", metavar="NAME", completes="member", into="as_name"),
    Arg("--json", "print one JSON value", "flag"),
)
_HELP = Arg("--help", type="flag")
_HELP_OPTIONS = {"--help", "-h"}
_QUOTED = r'"([^"]*)"(?!\S)'
_QUOTED_OR_STILL_OPEN = r'"([^"]*)(?:"(?!\S)|\Z)'
_MOST_DIGITS = 15


class Word(NamedTuple):
    text: str  # without its quotes
    start: int  # where it stands in the line, with its quotes
    end: int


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


def parse_line(line: str) -> Call | Help:
    """Both steps, for what follows `/team`."""
    typed = read_line(line)
    return typed if isinstance(typed, Help) else bind(typed, "slash")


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


def _find(words: list[str], surface: Surface) -> Command:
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


def _help_on(words: list[str], surface: Surface) -> Help:
    return Help(_find(words, surface)) if words else Help()


def _unless_help(typed: Typed) -> Typed | Help:
    return Help(typed.command) if _HELP_OPTIONS.intersection(typed.options) else typed


# A shell's arguments


def read_words(argv: list[str], surface: Surface) -> Typed | Help:
    """Sort words that are split already. Options may stand anywhere, also before the command's name."""
    options, words = _sort(argv, COMMON)
    if not words:
        _refuse_without_command(options)
        return Help(short=not argv)
    if words[0] == "help":
        return _help_on(words[1:], surface)
    if len(words) == 1 and _HELP_OPTIONS.intersection(argv) and _group(words[0], surface):
        return Help()
    command = _find(words, surface)
    options, words = _sort(argv, args_of(command, surface))  # only now is it known which options take a value
    return _unless_help(Typed(command, options, words[len(command.name.split()) :]))


def _refuse_without_command(options: list[str]) -> None:
    stray = set(options) - _HELP_OPTIONS - {"--json"}
    if stray:
        name = min(stray).partition("=")[0]
        raise Usage("usage", f"{name[:50]} needs a command. `team help` lists them.")


def _sort(argv: list[str], args: tuple[Arg, ...]) -> tuple[list[str], list[str]]:
    """The options, and the other words. An option's value may start with a dash, and so may all that follows `--`."""
    known = options_of(args)
    options: list[str] = []
    words: list[str] = []
    rest = iter(argv)
    for word in rest:
        if word == "--":
            words += rest
        elif takes_next_word(word, known):
            value = next(rest, None)
            options.append(word if value is None else f"{word}={value}")
        elif _is_like_option(word):
            options.append(word)
        else:
            words.append(word)
    return options, words


def _is_like_option(word: str) -> bool:
    name = word.partition("=")[0]
    return name.startswith("-") and name.lstrip("-").replace("-", "_").isidentifier()


# A line after `/team`


def split(line: str, unfinished: bool = False) -> list[Word]:
    """Split a line at spaces. Double quotes around a whole word keep its spaces, and any other quote is just text.

    In an `unfinished` line, which is still being typed, the last word may lack its closing quote.
    """
    quoted = _QUOTED_OR_STILL_OPEN if unfinished else _QUOTED
    words = []
    for match in re.finditer(rf"{quoted}|\S+", line):
        inside_quotes = match[1]
        text = match[0] if inside_quotes is None else inside_quotes
        words.append(Word(text, match.start(), match.end()))
    return words


def read_line(line: str) -> Typed | Help:
    """Sort what follows `/team`. A text argument is the rest of the line as typed, so options come before it."""
    words = split(line)
    texts = [word.text for word in words]
    if not texts or texts[0] in ("help", "--help"):
        return _help_on(texts[1:], "slash")
    command = _find(texts, "slash")
    name_length = len(command.name.split())
    if command.positionals and command.positionals[-1].type == "text":
        return _unless_help(_sort_before_text(command, line, words[name_length:]))
    options, positionals = _sort(texts[name_length:], command.args)
    return _unless_help(Typed(command, options, positionals))


def _sort_before_text(command: Command, line: str, words: list[Word]) -> Typed:
    """Take options and other arguments from the front of `words`, until the text begins.

    Text that starts like an option or an id is refused as a slip of the hand, unless `--` stands before it.
    """
    known = options_of(command.args)
    unfilled = command.positionals[:-1]
    options: list[str] = []
    positionals: list[str] = []
    while words:
        first = words[0]
        if first.text == "--":
            del words[0]
            break
        if takes_next_word(first.text, known) and len(words) > 1:
            options.append(f"{first.text}={words.pop(1).text}")
        elif first.text.partition("=")[0] in known or _is_like_long_option(line[first.start : first.end]):
            options.append(first.text)
        elif unfilled and _fills(unfilled[0], first.text):
            positionals.append(first.text)
            del unfilled[0]
        else:
            break
        del words[0]
    if len(words) == 1:
        positionals.append(words[0].text)
    elif words:
        positionals.append(line[words[0].start :].rstrip())
    return Typed(command, options, positionals)


def _is_like_long_option(as_typed: str) -> bool:
    return re.fullmatch(r"--[a-z][\w-]*(=.*)?", as_typed) is not None


def _fills(arg: Arg, word: str) -> bool:
    """Whether a word is this argument, and not the start of the text. Only an id may be left out before a text."""
    if not arg.optional or is_id(word):
        return True
    if _is_like_id(word):
        problem = f"{word!r} is not an id, which is 16 of 0-9 and a-f. `/team pending` lists them"
        raise Usage("usage", f"{problem}; put -- before text that starts so.")
    return False


def _is_like_id(word: str) -> bool:
    """Whether this is likely an id that was cut short, mistyped or pasted with what stood around it."""
    import string

    core = word.lower().removeprefix("id=").strip(string.punctuation)
    if core.isalpha():
        shortest = 12  # so that a word such as "added" is text
    elif core.isdecimal():
        shortest = 8  # and so is a number such as 8080
    else:
        shortest = 4
    strays = sum(char not in string.hexdigits for char in core)
    return core.isalnum() and shortest <= len(core) <= 32 and strays <= len(core) // 8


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
