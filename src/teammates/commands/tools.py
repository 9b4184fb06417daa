"""This module offers commands to a model as tools: it describes them, and checks and runs the model's calls."""

from collections.abc import Sequence
from typing import Any

from teammates.commands import parsing
from teammates.commands.context import Binding, Context
from teammates.commands.run import run
from teammates.commands.spec import Arg, Call, Command
from teammates.commands.table import commands
from teammates.protocol.errors import TeamError, Usage
from teammates.protocol.views import Profile
from teammates.text.escaping import line, visible, word

_JSON_TYPES = {"count": "integer", "number": "number", "flag": "boolean", "list": "array"}
_PYTHON_TYPES: dict[str, Any] = {"integer": int, "number": int | float, "boolean": bool, "array": list, "string": str}
_NAMES_CHARS = 200  # of teammates' names in team_send's description


def definitions(joined: bool, wakes: bool, teammates: list[Profile], worktree: bool = False) -> list[dict[str, Any]]:
    """The tools for a model, as name, description and JSON Schema."""
    return [
        {"name": tool.name, "description": _description(tool, teammates), "parameters": _schema(tool)}
        for tool in commands("tool").values()
        if _is_offered(tool, joined, wakes, worktree)
    ]


def _is_offered(tool: Command, joined: bool, wakes: bool, worktree: bool) -> bool:
    if tool.name == "team_join":
        return not joined
    if tool.name == "team_wait":
        return joined and not wakes
    if tool.name == "team_land":
        return joined and worktree
    if tool.name == "team_claim":
        return joined and not worktree
    return joined


def _description(tool: Command, teammates: list[Profile]) -> str:
    if tool.name != "team_send" or not teammates:
        return tool.summary
    names = ", ".join(_with_labels(teammate) for teammate in teammates)
    return f"{tool.summary} Teammates: {line(names, _NAMES_CHARS)}"


def _with_labels(teammate: Profile) -> str:
    labels = [f"@{word(label)}" for label in teammate.labels]
    return " ".join([word(teammate.name), *labels])


def _schema(tool: Command) -> dict[str, Any]:
    properties = {arg.field: _property(arg) for arg in tool.args if not arg.hidden}
    schema: dict[str, Any] = {"type": "object", "properties": properties}
    if tool.positionals:
        schema["required"] = [arg.name for arg in tool.positionals]
    return schema


def _property(arg: Arg) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": _json_type(arg)}
    if arg.type == "list":
        schema["items"] = {"type": "string"}
    if arg.help:
        schema["description"] = arg.help
    return schema


def _json_type(arg: Arg) -> str:
    return _JSON_TYPES.get(arg.type, "string")


def call(ctx: Context, name: str, given: dict[str, Any], bindings: Sequence[Binding] = ()) -> tuple[str, bool]:
    """Run a tool. Returns its result, and whether that is an error; it raises nothing that a model could cause."""
    try:
        return run(_parse(name, given), ctx, bindings).whole_text(), False
    except TeamError as error:
        confirm = "Call it again with yes: true." if error.code == "needs_yes" else ""
        return f"Not done. {visible(error.message)} {confirm}".rstrip(), True


def _parse(name: str, given: dict[str, Any]) -> Call:
    tool = commands("tool").get(name)
    if tool is None:
        raise Usage("usage", f"There is no tool {name!r}.")
    fields = [arg.field for arg in tool.args]
    unknown = sorted(given.keys() - fields)
    if unknown:
        raise Usage("usage", f"{name} has no {', '.join(unknown)}. It takes: {', '.join(fields) or 'nothing'}.")
    return Call(tool, {arg.key: _checked(arg, given.get(arg.field)) for arg in tool.args})


def _checked(arg: Arg, value: Any) -> Any:
    """The value for the handler. Models often write an empty text for nothing, and one text for a list of one."""
    if value in (None, ""):
        return parsing.absent(arg) if arg.is_option else ""
    if arg.type == "list" and isinstance(value, str):
        return [value]
    if not _fits(arg, value):
        wanted = " or ".join(arg.choices) or f"of the type {_json_type(arg)}"
        raise Usage("usage", f"{arg.field} must be {wanted}.")
    return value


def _fits(arg: Arg, value: Any) -> bool:
    if not isinstance(value, _PYTHON_TYPES[_json_type(arg)]):
        return False
    if isinstance(value, list):
        return all(isinstance(item, str) for item in value)
    if isinstance(value, int | float):
        return 0 <= value < 1e15
    return not arg.choices or value in arg.choices
