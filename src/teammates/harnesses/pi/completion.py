"""This module completes a line after `/team`, from the command table and the store."""

from collections.abc import Iterable

from teammates.api.agent import Agent
from teammates.api.member import Member
from teammates.commands import lines, parsing, table
from teammates.commands.spec import Arg, Command
from teammates.protocol.kinds import NOTES, REPLIES, WORK
from teammates.protocol.messages import Message, is_id
from teammates.protocol.names import HUMAN
from teammates.text import people
from teammates.text.escaping import line

Choices = dict[str, str]  # each word, with its description
_MOST_IDS = 20


def items(agent: Agent | None, prefix: str) -> list[dict[str, str]]:
    """What may follow `prefix`. Pi replaces the whole of `prefix` with an item's value."""
    words = lines.split(prefix, unfinished=True)
    begun = ""  # the word under the cursor, as it was typed
    if words and words[-1].end == len(prefix):
        begun = prefix[words.pop().start :]
    choices = _choices(agent, [word.text for word in words], begun)
    if begun in choices:
        return []  # with a menu open, Enter would pick from it instead of running the line
    last_name = begun.rpartition(",")[2]  # the `c` of `bo,c`
    kept = prefix.removesuffix(last_name)
    wanted = last_name.lstrip('"').casefold()
    return [
        {"value": f"{kept}{_as_typed(choice)} ", "label": choice, "description": description}
        for choice, description in choices.items()
        if choice.casefold().startswith(wanted)
    ]


def _as_typed(choice: str) -> str:
    return f'"{choice}"' if " " in choice else choice


def _choices(agent: Agent | None, words: list[str], begun: str) -> Choices:
    wants_help = words[:1] == ["help"]
    if wants_help:
        words = words[1:]
    command = table.named_by(words, "slash")
    if command is None:
        return _command_names(words)
    if wants_help:
        return {}
    return _arguments(agent, command, words[len(command.name.split()) :], begun)


def _command_names(words: list[str]) -> Choices:
    """The next word of each name that starts with `words`, with the everyday commands first."""
    commands = sorted(table.commands("slash").values(), key=lambda command: command.name not in table.EVERYDAY)
    summaries = {command.name: command.summary for command in commands}
    summaries["help"] = "List the commands, or explain one"
    choices = {}
    for name, summary in summaries.items():
        parts = name.split()
        if len(parts) > len(words) and parts[: len(words)] == words:
            choices[parts[len(words)]] = summary
    return choices


def _arguments(agent: Agent | None, command: Command, words: list[str], begun: str) -> Choices:
    options = parsing.options_of(command.args)
    unfilled = command.positionals
    rest = iter(words)
    for word in rest:
        if parsing.takes_next_word(word, options):
            if next(rest, None) is None:
                return _values(agent, options[word])
        elif word.partition("=")[0] in options or not unfilled:
            continue
        elif _starts_text(unfilled[0], word):
            return {}
        elif unfilled[0].type != "list":
            del unfilled[0]
    if begun.startswith("-"):
        return {name: arg.help for name, arg in options.items() if name.startswith("--")}
    return _values(agent, unfilled[0]) if unfilled else {}


def _starts_text(arg: Arg, word: str) -> bool:
    """Whether the person's own text begins at this word, which stands in the place of `arg`."""
    return arg.type == "text" or (arg.key == "id" and not is_id(word))


def _values(agent: Agent | None, arg: Arg) -> Choices:
    if arg.choices:
        return dict.fromkeys(arg.choices, "")
    if arg.completes == "kind":
        return dict.fromkeys(arg.kinds or (*WORK, *NOTES, *REPLIES), "")
    if agent is None:
        return {}
    if arg.completes == "member":
        return _teammates(agent)
    if arg.completes == "address":
        labels = {f"@{label}": "everyone with this label" for member in agent.roster() for label in member.labels}
        return _teammates(agent) | labels | {"*": "everyone", HUMAN: "you"}
    return {
        agent.team.shortened(message.id): f"{message.kind} from {line(message.sender)}: {people.preview(message)}"
        for message in _messages(agent, arg)
    }


def _teammates(agent: Agent) -> Choices:
    others = [member for member in agent.roster() if member.name != agent.name]
    return {member.name: f"{member.status} {line(member.about)}".strip() for member in others}


def _messages(agent: Agent, arg: Arg) -> Iterable[Message]:
    match arg.completes:
        case "pending":
            return agent.pending(_MOST_IDS) + _pending_for_human(agent)
        case "asked":
            return agent.team.tasks(agent.name, _MOST_IDS, ended=0)
        case "held":
            return agent.team.held()[:_MOST_IDS]
        case "message":
            return reversed(agent.team.history(_MOST_IDS))
    return []


def _pending_for_human(agent: Agent) -> list[Message]:
    """The person may answer their own mail from any agent. Asking must not put a human on a roster that has none."""
    if not any(member.human and member.local for member in agent.roster()):
        return []
    return Member(HUMAN, agent.team, join=False).pending(_MOST_IDS)
