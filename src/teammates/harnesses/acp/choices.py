"""A new session on ACP lists its options, such as its mode and its model. This module says which of them to change."""

from collections.abc import Iterator, Sequence

from acp import schema

from teammates.harnesses.acp.quirks import Quirks
from teammates.protocol.errors import TeamError
from teammates.text.escaping import line


def changes(options: Sequence[object], quirks: Quirks, model: str | None) -> Iterator[tuple[str, str]]:
    """Each is an option's id and its new value."""
    by_category = {it.category: it for it in options if isinstance(it, schema.SessionConfigOptionSelect)}
    mode = by_category.get("mode")
    if mode and mode.current_value in quirks.asking_modes:
        yield mode.id, quirks.asking_modes[mode.current_value]
    if model:
        yield from _for_model(by_category.get("model"), model)


def _for_model(option: schema.SessionConfigOptionSelect | None, model: str) -> Iterator[tuple[str, str]]:
    """An agent that was given the model in another way may have fallen back on its own, without a word."""
    choices: list[schema.SessionConfigSelectOption] = []
    for entry in option.options if option else ():
        choices += [entry] if isinstance(entry, schema.SessionConfigSelectOption) else entry.options
    values = {it.name: it.value for it in choices} | {it.value: it.value for it in choices}
    if option is None or model not in values:
        offered = ", ".join(it.name for it in choices) or "none"
        raise TeamError("no_session", line(f"The persona's model {model} is not among its harness's: {offered}.", 600))
    if option.current_value != values[model]:
        yield option.id, values[model]
