"""Checks JSON that has arrived on the pipe against the type annotations of a schema.

msgspec could do this, but importing it would add more than a tenth to a host's start-up time.
"""

from functools import cache
from types import FunctionType, NoneType, UnionType
from typing import Any, Literal, NamedTuple, NotRequired, Union, get_args, get_origin, is_typeddict

from teammates.protocol.errors import Usage


class Fields(NamedTuple):
    """The fields of one call or one JSON object."""

    types: dict[str, Any]
    optional: frozenset[str]


def calls_of(schema: type) -> dict[str, FunctionType]:
    """The calls that this class of a schema declares itself, without those of a class that it extends."""
    return {name: method for name, method in vars(schema).items() if not name.startswith("_")}


@cache
def fields_of_call(method: FunctionType) -> Fields:
    types = {name: annotation for name, annotation in method.__annotations__.items() if name != "return"}
    required_count = len(types) - len(method.__defaults__ or ())
    return Fields(types, frozenset(list(types)[required_count:]))


def fields_of_object(typed_dict: Any) -> Fields:
    types = {}
    for name, annotation in typed_dict.__annotations__.items():
        types[name] = get_args(annotation)[0] if get_origin(annotation) is NotRequired else annotation
    return Fields(types, typed_dict.__optional_keys__)


def check_fields(given: dict[str, Any], fields: Fields, where: str) -> None:
    """Raise `Usage` if a field is unknown, missing or of the wrong type."""
    for name, value in given.items():
        if name not in fields.types:
            raise Usage("bad_call", f"{where} has no field {name!r}")
        check(value, fields.types[name], f"{where}.{name}")
    for name in fields.types:
        if name not in given and name not in fields.optional:
            raise Usage("bad_call", f"{where}.{name} is missing")


def check(value: Any, expected: Any, where: str) -> None:
    """Raise `Usage` unless the value has the expected type. `where` names the value in the error."""
    if expected is Any or (type(value) is expected and expected is not float):  # most fields are this simple
        return
    origin, parts = get_origin(expected), get_args(expected)
    if origin in (Union, UnionType):
        present, absent = parts
        assert absent is NoneType, "the only union in a schema is `X | None`"
        if value is not None:
            check(value, present, where)
    elif not _has_outer_type(value, expected):
        raise Usage("bad_call", f"{where} cannot be {value!r:.60}")
    elif is_typeddict(expected):
        check_fields(value, fields_of_object(expected), where)
    elif origin is dict:
        for key, item in value.items():
            check(item, parts[1], f"{where}.{key}")
    elif origin in (list, tuple):
        for index, item in enumerate(value):
            check(item, parts[0] if origin is list else parts[index], f"{where}[{index}]")


def _has_outer_type(value: Any, expected: Any) -> bool:
    """Whether the value fits, whatever may be inside it."""
    origin = get_origin(expected)
    if expected is None:
        return value is None
    if expected is float:
        return type(value) is int or (type(value) is float and abs(value) < float("inf"))  # Python's JSON has NaN
    if origin is Literal:
        return value in get_args(expected)
    if origin is tuple:
        return type(value) is list and len(value) == len(get_args(expected))
    if is_typeddict(expected):
        return type(value) is dict
    return type(value) is (origin or expected)  # `isinstance` would take true and false for numbers
