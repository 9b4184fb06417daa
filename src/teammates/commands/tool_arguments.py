"""This module reads a tool's arguments as models and their clients really send them.

A value of the wrong type is taken if it can mean only one thing, and is otherwise refused.
"""

import re
from typing import Any

from teammates.commands import parsing
from teammates.commands.spec import Arg, Command
from teammates.protocol.errors import Usage

_JSON_TYPES = {"count": "integer", "number": "number", "flag": "boolean", "list": "array"}
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NEEDED = {"team_send": ("kind",), "team_resolve": ("id",), "team_search": ("query",)}  # no schema says so
_LARGEST = 1e15
_ADDED_BY_CLIENTS = {"wait_for_previous"}  # Gemini CLI puts it in every tool's schema, and passes it on
_WRITTEN_LIST = r"""\s*\[\s*(["']|\]\s*$)"""  # which a path such as `[id]/page.tsx` is not


def json_type(arg: Arg) -> str:
    return _JSON_TYPES.get(arg.type, "string")


def read(tool: Command, given: dict[str, Any]) -> dict[str, Any]:
    """The arguments for the tool's handler, or a `Usage` that tells the model what to send."""
    fields = [arg.field for arg in tool.args]
    unknown = sorted(given.keys() - fields - _ADDED_BY_CLIENTS)
    if unknown:
        raise Usage("usage", f"{tool.name} has no {', '.join(unknown)}. It takes: {', '.join(fields) or 'nothing'}.")
    missing = [field for field in _NEEDED.get(tool.name, ()) if given.get(field) in (None, "")]
    if missing:
        raise Usage("usage", f"{tool.name} needs {' and '.join(missing)}.")
    return {arg.key: _value_of(arg, given.get(arg.field)) for arg in tool.args}


def _value_of(arg: Arg, value: Any) -> Any:
    if value in (None, ""):  # models often write an empty text for nothing
        return parsing.absent(arg) if arg.is_option else ""
    try:
        match arg.type:
            case "list":
                return [_as_id(arg, item) for item in _list(value)]
            case "flag":
                return _flag(value)
            case "count":
                return _count(value)
            case "number":
                return _number(value)
        if arg.field == "to":
            return ",".join(_list(value, may_have_commas=True))
        return _as_id(arg, _choice(arg, _text(value)))
    except ValueError:
        wanted = " or ".join(arg.choices) or f"of the type {json_type(arg)}"
        raise Usage("usage", f"{arg.field} must be {wanted}.") from None


def _as_id(arg: Arg, text: str) -> str:
    """An id may have been copied with what stood around it in a frame. Any other argument stays as it is."""
    if arg.completes != "message":
        return text
    return text.strip(" `'\"#.").lower().removeprefix("id=") or text  # with no id, a call may mean another message


def _list(value: Any, may_have_commas: bool = False) -> list[str]:
    """One text stands for a list of one, unless it looks like several."""
    if isinstance(value, list) and len(value) == 1 and _is_written_list(value[0]):  # a client has wrapped the text
        value = value[0]
    if _is_written_list(value):
        value = _parse_list(value)
    if isinstance(value, list):
        return [_text(item) for item in value]
    text = _text(value)
    outside_braces = re.sub(r"\{[^{}]*\}", "", text)
    if "\n" in text or ("," in outside_braces and not may_have_commas):
        raise ValueError(text)
    return [text]


def _is_written_list(value: Any) -> bool:
    return isinstance(value, str) and bool(re.match(_WRITTEN_LIST, value))


def _parse_list(text: str) -> Any:
    import json  # slow to import, and seldom needed

    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError(text) from None


def _text(value: Any) -> str:
    """Some clients turn a text of digits into a number. A long one may have lost some of them."""
    if type(value) is int and abs(value) < _LARGEST:
        return str(value)
    if not isinstance(value, str):
        raise ValueError(value)
    return value


def _choice(arg: Arg, text: str) -> str:
    if arg.choices and text not in arg.choices:
        raise ValueError(text)
    return text


def _flag(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in _FLAGS:
        raise ValueError(value)
    return _FLAGS[word]


def _number(value: Any) -> float:
    number = float(str(value))
    if not 0 <= number < _LARGEST:
        raise ValueError(value)
    return number


def _count(value: Any) -> int:
    number = _number(value)
    if not number.is_integer():
        raise ValueError(value)
    return int(number)
