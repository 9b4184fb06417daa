"""The user's arguments are meant for Codex's terminal UI. This module says what they mean to an app-server."""

import json
import os
import re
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
_PERMISSION_KEYS = (
    *("sandbox_mode", "sandbox_workspace_write", "default_permissions", "permissions", "network"),
    *("approval_policy", "approvals_reviewer"),
)
_NOT_FOR_A_MEMBER = {
    "--worktree": "Put it before the `--`, and the team gives the member a worktree.",
    "--remote": "A member runs on a server of its own.",
    "--cloud": "A member runs on this machine.",
}


class Given(NamedTuple):
    """What the user has asked of the server."""

    settings: list[str]  # as it takes them
    profile: str | None
    added_folders: list[str]


def _given(args: list[str]) -> tuple[Given, list[str]]:
    """With the other words."""
    parser = _parser()
    for flags in (*_SETTINGS, ["--add-dir"]):
        parser.add_argument(*flags, action="append", default=[])
    parser.add_argument("--profile", "-p")
    options, rest = _parse(parser, args)
    for flag in [word.partition("=")[0] for word in rest]:
        if flag in _NOT_FOR_A_MEMBER:
            raise Usage("usage", f"Codex's own {flag} cannot be used on a team. {_NOT_FOR_A_MEMBER[flag]}")
    profile = options.pop("profile")
    folders = [os.path.abspath(folder) for folder in options.pop("add_dir")]
    settings = [f"--{name}={value}" for name, values in options.items() for value in values]
    return Given(settings, profile, folders), rest


def for_screen(args: list[str]) -> tuple[Given, list[str]]:
    """With the words for a terminal UI that is attached to a server, which refuses some."""
    parser = _parser()
    parser.add_argument("--add-dir", action="append")
    parser.add_argument("--no-daemon", action="store_true")  # its server is not the shared one in any case
    return _given(args)[0], _parse(parser, args)[1]


def take_permissions(words: list[str]) -> tuple[list[str], list[str]]:
    """The permissions that a terminal UI would refuse for `resume` or `fork`, as settings, and the words that are left.

    With a prompt they are left for it to refuse, since that would run before the host could apply them.
    """
    chosen, rest = _chosen(words)
    parser = _parser()
    parser.add_argument("--config", "-c", action="append", default=[])
    options, rest = _parse(parser, rest)
    settings = [f"--config={value}" for value in options["config"]] + chosen
    permissions = [word for word in settings if _is_permission(word)]
    if not (permissions and _only_resumes(rest)):
        return [], words
    return permissions, [word for word in settings if word not in permissions] + rest


def resumes_with_permissions(words: list[str], settings: list[str]) -> bool:
    """The conversation would keep those that it had. For a profile's, the terminal UI does not even say so."""
    return bool({"resume", "fork"} & set(words)) and any(map(_is_permission, settings))


def _is_permission(setting: str) -> bool:
    return re.split("[.=]", setting.removeprefix("--config="))[0].strip() in _PERMISSION_KEYS


def _only_resumes(words: list[str]) -> bool:
    parser = _parser()
    parser.add_argument("--profile", "-p", "--cd", "-C", "--enable", "--disable", "--local-provider")
    plain = [word for word in _parse(parser, words)[1] if not word.startswith("-")]
    return plain[:1] in (["resume"], ["fork"]) and len(plain) <= (1 if "--last" in words else 2)


def for_headless(args: list[str]) -> tuple[Given, str | None]:
    """With the thread to go on with. A word that a server cannot honour is refused: it may be meant to restrict."""
    given, rest = _given(args)
    settings, rest = _chosen(rest)
    given = given._replace(settings=given.settings + settings)
    match rest:
        case []:
            return given, None
        case ["resume", thread] if not thread.startswith("-"):
            return given, thread
    taken = ", ".join(["resume ID", "-c", "--enable", "--disable", "-m", "-s", "-a", "-p", "--add-dir", *_KEYS_OF_FLAG])
    raise Usage("usage", f"A headless Codex cannot take `{line(' '.join(rest))}`. It takes: {taken}.")


def _chosen(args: list[str]) -> tuple[list[str], list[str]]:
    """The settings for which options and flags stand, and the other words."""
    parser = _parser()
    for flags in (["--model", "-m"], ["--sandbox", "-s"], ["--ask-for-approval", "-a"]):
        parser.add_argument(*flags)
    options, rest = _parse(parser, args)
    chosen: dict[str, object] = {}
    for flag in [word for word in rest if word in _KEYS_OF_FLAG]:
        chosen |= _KEYS_OF_FLAG[flag]
        rest.remove(flag)
    chosen |= {key: options[option] for option, key in _KEY_OF_OPTION.items() if options[option]}
    return [f"--config={key}={json.dumps(value, ensure_ascii=False)}" for key, value in chosen.items()], rest


def _parser() -> ArgumentParser:
    return ArgumentParser("codex", add_help=False, allow_abbrev=False, exit_on_error=False)


def _parse(parser: ArgumentParser, args: list[str]) -> tuple[dict[str, Any], list[str]]:
    try:
        options, rest = parser.parse_known_args(args)
    except ArgumentError as error:
        raise Usage("usage", f"Codex's {line(str(error), 200)}.") from None
    return vars(options), rest
