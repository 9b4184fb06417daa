"""This module reads a line that is typed after `/team`, where no shell has split it and text needs no quotes.

Running a line and completing one both use `split`, so they agree on what its words are.
"""

import re
from typing import NamedTuple

from teammates.commands.parsing import Typed, find, help_on, options_of, sort_words, takes_next_word, unless_help
from teammates.commands.spec import Arg, Command, Help
from teammates.protocol.errors import Usage
from teammates.protocol.messages import is_id, is_part_of_id

_QUOTED = r'"([^"]*)"(?!\S)'
_QUOTED_OR_STILL_OPEN = r'"([^"]*)(?:"(?!\S)|\Z)'


class Word(NamedTuple):
    text: str  # without its quotes
    start: int  # where it stands in the line, with its quotes
    end: int


def split(line: str, unfinished: bool = False) -> list[Word]:
    """Split a line at spaces. Double quotes around a word or an option's value keep its spaces; any other is text.

    In an `unfinished` line, which is still being typed, the last word may lack its closing quote.
    """
    quoted = _QUOTED_OR_STILL_OPEN if unfinished else _QUOTED
    words = []
    for match in re.finditer(rf"(--[a-z-]+=)?{quoted}|\S+", line):
        option, inside_quotes = match.groups()
        text = match[0] if inside_quotes is None else (option or "") + inside_quotes
        words.append(Word(text, match.start(), match.end()))
    return words


def read_line(line: str) -> Typed | Help:
    """Sort what follows `/team`. A text argument is the rest of the line as typed, so options come before it."""
    words = split(line)
    texts = [word.text for word in words]
    if not texts or texts[0] in ("help", "--help"):
        return help_on(texts[1:], "slash")
    command = find(texts, "slash")
    name_length = len(command.name.split())
    if command.positionals and command.positionals[-1].type == "text":
        return unless_help(_sort_before_text(command, line, words[name_length:]))
    options, positionals = sort_words(texts[name_length:], command.args)
    return unless_help(Typed(command, options, positionals))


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
        if is_part_of_id(word):
            return True
        problem = f"{word!r} is not an id, which is 6 to 16 of 0-9 and a-f. `/team pending` lists them"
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
    # Only a word of about an id's length can be one with a wrong key in it. A shorter one, such as 1920x1080, is text.
    most_strays = 2 if 15 <= len(core) <= 17 else 0
    return core.isalnum() and shortest <= len(core) <= 32 and strays <= most_strays
