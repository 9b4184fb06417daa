"""This module offers commands to a model as tools: it describes them, and runs the model's calls."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from teammates.commands import tool_arguments
from teammates.commands.context import Binding, Context, Sequel
from teammates.commands.run import run
from teammates.commands.spec import Arg, Call, Command
from teammates.commands.table import commands
from teammates.protocol.errors import TeamError, Usage
from teammates.protocol.views import Profile
from teammates.text.escaping import line, visible, word

_NAMES_CHARS = 200  # of teammates' names in team_send's description


class ToolResult(NamedTuple):
    text: str  # what the model reads
    failed: bool
    sequel: Sequel = "goes_on"


def definitions(
    joined: bool, wakes: bool, teammates: list[Profile], worktree: bool = False, is_headless: bool = False
) -> list[dict[str, Any]]:
    """The tools that a model can use, as name, description and JSON Schema."""
    return [
        {"name": tool.name, "description": _description(tool, teammates), "parameters": _schema(tool)}
        for tool in commands("tool").values()
        if _is_offered(tool, joined, wakes, worktree, is_headless)
    ]


def every_definition() -> list[dict[str, Any]]:
    """For a harness that asks only once, before its agent has joined."""
    outside = definitions(joined=False, wakes=True, teammates=[])
    inside = [definitions(joined=True, wakes=True, teammates=[], worktree=has) for has in (False, True)]
    return list({tool["name"]: tool for offered in (outside, *inside) for tool in offered}.values())


def _is_offered(tool: Command, joined: bool, wakes: bool, worktree: bool, is_headless: bool) -> bool:
    if tool.name == "team_join":
        return not joined
    if tool.name == "team_wait":
        return joined and not wakes
    if tool.name == "team_land":
        return joined and worktree
    if tool.name == "team_claim":
        return joined and not worktree
    if tool.name == "team_leave":  # with nobody to let it join again, it would only end a worker's night
        return joined and not is_headless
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
    """Nothing is marked as required. That would be paid for in every call, and what is missing is refused."""
    return {"type": "object", "properties": {arg.field: _property(arg) for arg in tool.args if not arg.hidden}}


def _property(arg: Arg) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": tool_arguments.json_type(arg)}
    if arg.type == "list":
        schema["items"] = {"type": "string"}
    if arg.help:
        schema["description"] = arg.help
    return schema


def call(ctx: Context, name: str, given: dict[str, Any], bindings: Sequence[Binding] = ()) -> ToolResult:
    """Run a tool. This raises nothing that a model could cause."""
    try:
        output = run(_parse(name, given), ctx, bindings)
    except TeamError as error:
        confirm = "Call it again with yes: true." if error.code == "needs_yes" else ""
        return ToolResult(f"Not done. {visible(error.message)} {confirm}".rstrip(), True)
    return ToolResult(output.whole_text(), False, output.sequel)


def _parse(name: str, given: dict[str, Any]) -> Call:
    tool = commands("tool").get(name)
    if tool is None:
        raise Usage("usage", f"There is no tool {name!r}.")
    return Call(tool, tool_arguments.read(tool, given))
