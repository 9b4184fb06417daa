"""The user's arguments are meant for Codex's terminal UI. This module says what they mean to an app-server."""

import json
import os
from argparse import ArgumentError, ArgumentParser
from typing import Any, NamedTuple

from teammates.protocol.errors import Usage
from teammates.text.escaping import line

_SETTINGS = (["--config", "-c"], ["--enable"], ["--disable"])
_KEY_OF_OPTION = {"model": "model", "sandbox": "sandbox_mode", "ask_for_approval": "approval_policy"}
_KEYS_OF_FLAG = {
    "--search": {"web_search": "live"},
    "--approve-for-me": {"approvals_reviewer": "auto_review", "sandbox_mode": "workspace-write"},
    "--dangerously-bypass-approvals-and-sandbox": {"approval_policy": "never", "sandbox_mode": "danger-full-access"},
}


class Headless(NamedTuple):
    settings: list[str]  # the server's arguments
    resumed: str | None  # the thread to go on with


def settings_among(args: list[str]) -> tuple[list[str], list[str]]:
    """The settings, as a server takes them, and the other words."""
    parser = _parser()
    for flags in _SETTINGS:
        parser.add_argument(*flags, action="append", default=[])
    options, rest = _parse(parser, args)
    return [f"--{name}={value}" for name, values in options.items() for value in values], rest


def for_headless(args: list[str]) -> Headless:
    """A word that a server cannot honour is refused, since it may have been meant to restrict the agent."""
    settings, rest = settings_among(args)
    parser = _parser()
    for flags in (["--model", "-m"], ["--sandbox", "-s"], ["--ask-for-approval", "-a"]):
        parser.add_argument(*flags)
    parser.add_argument("--add-dir", action="append")
    options, rest = _parse(parser, rest)
    chosen: dict[str, object] = {}
    for flag in [word for word in rest if word in _KEYS_OF_FLAG]:
        chosen |= _KEYS_OF_FLAG[flag]
        rest.remove(flag)
    chosen |= {key: options[option] for option, key in _KEY_OF_OPTION.items() if options[option]}
    if options["add_dir"]:
        chosen["sandbox_workspace_write.writable_roots"] = list(map(os.path.abspath, options["add_dir"]))
    settings += [f"--config={key}={json.dumps(value, ensure_ascii=False)}" for key, value in chosen.items()]
    match rest:
        case []:
            return Headless(settings, None)
        case ["resume", thread] if not thread.startswith("-"):
            return Headless(settings, thread)
    taken = ", ".join(["resume ID", "-c", "--enable", "--disable", "-m", "-s", "-a", "--add-dir", *_KEYS_OF_FLAG])
    raise Usage("usage", f"A headless Codex cannot take `{line(' '.join(rest))}`. It takes: {taken}.")


def _parser() -> ArgumentParser:
    return ArgumentParser("codex", add_help=False, allow_abbrev=False, exit_on_error=False)


def _parse(parser: ArgumentParser, args: list[str]) -> tuple[dict[str, Any], list[str]]:
    try:
        options, rest = parser.parse_known_args(args)
    except ArgumentError as error:
        raise Usage("usage", f"Codex's {line(str(error), 200)}.") from None
    return vars(options), rest
