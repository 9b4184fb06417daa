"""Completion for `/team`, from the command table and the store."""

import re
from collections.abc import Iterable

from teammates.api.agent import Agent
from teammates.api.member import Member
from teammates.commands import parsing
from teammates.commands.spec import Arg, Command
from teammates.commands.table import commands
from teammates.protocol.kinds import NOTES, REPLIES, WORK
from teammates.protocol.messages import Message, is_id
from teammates.protocol.names import HUMAN
from teammates.text import people
from teammates.text.escaping import line

Choices = dict[str, str]  # each word, with its description
_IDS = 20
_KINDS = {"ask": WORK, "tell": NOTES, "reply": REPLIES}


def items(agent: Agent | None, prefix: str) -> list[dict[str, str]]:
    """Pi replaces the whole of `prefix` with an item's value."""
    words = re.findall(r'"[^"]*"?|\S+', prefix)
    begun = words.pop() if words and prefix.endswith(words[-1]) else ""
    choices = _choices(agent, words, begun)
    if begun in choices:
        return []  # with a menu open, Enter would pick from it instead of running the line
    stem = re.sub(r"[^,]*$", "", begun)  # `bo,` of `bo,c`
    start, wanted = prefix.removesuffix(begun) + stem, begun.removeprefix(stem).lstrip('"').casefold()
    return [
        {"value": start + (f'"{word}" ' if " " in word else f"{word} "), "label": word, "description": description}
        for word, description in choices.items()
        if word.casefold().startswith(wanted)
    ]


def _choices(agent: Agent | None, words: list[str], begun: str) -> Choices:
    table, helping = commands("slash"), words[:1] == ["help"]
    words = words[helping:]
    command = table.get(" ".join(words[:2])) or table.get(" ".join(words[:1]))
    if command is None:
        rows = sorted(table.values(), key=lambda row: not row.everyday)
        names = [(row.name.split(), row.summary) for row in rows] + [(["help"], "List the commands, or explain one")]
        return {name[len(words)]: summary for name, summary in names if name[: len(words)] == words}
    options = parsing.options_of(command.args)
    places = [arg for arg in command.args if not arg.is_option]
    rest = iter(words[len(command.name.split()) :])
    for word in rest:
        if option := options.get(word.partition("=")[0]):
            if option.type != "flag" and "=" not in word and next(rest, None) is None:
                return _values(agent, command, option)
        elif places and (places[0].type == "text" or (places[0].key == "id" and not is_id(word))):
            return {}  # the rest of the line is the person's text
        elif places and places[0].type != "list":
            del places[0]
    if begun.startswith("-"):
        return {name: arg.help for name, arg in options.items() if name.startswith("--")}
    return _values(agent, command, places[0]) if places and not helping else {}


def _values(agent: Agent | None, command: Command, arg: Arg) -> Choices:
    if arg.choices or arg.completes == "kind":
        return dict.fromkeys(arg.choices or _KINDS.get(command.name, (*WORK, *NOTES, *REPLIES)), "")
    if agent is None or arg.completes in (None, "file"):
        return {}
    roster = agent.roster()
    if arg.completes in ("member", "address"):
        names = {it.name: f"{it.status} {line(it.about)}".strip() for it in roster if it.name != agent.name}
        labels = {f"@{label}": "everyone with this label" for it in roster for label in it.labels}
        return names if arg.completes == "member" else names | labels | {"*": "everyone", HUMAN: "you"}
    found: Iterable[Message]
    if arg.completes == "pending":
        has_human = any(it.human and it.local for it in roster)
        found = agent.pending(_IDS) + (Member(HUMAN, agent.team, join=False).pending(_IDS) if has_human else [])
    elif arg.completes == "asked":
        found = agent.team.tasks(agent.name, _IDS, ended=0)
    else:
        found = agent.team.held()[:_IDS] if arg.completes == "held" else reversed(agent.team.history(_IDS))
    return {it.id: f"{it.kind} from {line(it.sender)}: {people.preview(it)}" for it in found}
