"""This module escapes other people's text, so that it can send no code to a terminal and cannot pass for ours."""

import re
from _json import encode_basestring  # what `json.dumps` calls for a string; importing `json` compiles six patterns

# These are the control characters other than tab and newline, the marks that reorder text, and lone surrogates.
_UNSAFE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def visible(text: str) -> str:
    """The text with its control characters spelled out. Line breaks and tabs stay."""
    if text.isprintable() or text.replace("\n", "").isprintable():
        return text
    return re.sub(_UNSAFE, lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def line(text: str, most: int = 80) -> str:
    """The start of the text, on one line."""
    shown = visible(text[:most]).replace("\n", "\\n").replace("\t", " ")
    return shown + "…" if len(text) > most else shown


def flat(text: str, most: int = 80) -> str:
    """The start of some prose, with a space for each line break. A command needs `line`, since there they differ."""
    start = text[: 20 * most]
    shown = line(" ".join(start.split()), most)
    return shown + "…" if len(start) < len(text) and not shown.endswith("…") else shown


def quoted(text: str, typed: bool = False) -> str:
    """Every line behind a bar, so that none can look like the start or end of a frame. The user's own have a `>`."""
    mark = "> " if typed else "| "
    return mark + visible(text).replace("\n", f"\n{mark}")


def word(text: str) -> str:
    """A name or thread as one token of a header line."""
    if text.replace("-", "").replace("_", "").replace("/", "").isalnum():
        return text
    return visible(encode_basestring(text)).replace("=", "\\u003d").replace("]", "\\u005d")


def argument(text: str) -> str:
    """A name as one argument of a command that a person may copy."""
    if text.isalnum():
        return text
    from shlex import quote

    return quote(visible(text))


def json_text(value: object) -> str:
    """JSON that is safe to show on a terminal."""
    import json

    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)
