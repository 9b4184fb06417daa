"""This module words a glimpse: a tool call, a dialog or a model's prose, each as one short line for a person."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from teammates.protocol.limits import GLIMPSE_CHARS
from teammates.text.escaping import visible

# The arguments that say best what a call is about, as the harnesses name them. The first that a call has is shown.
_PATHS = ("file_path", "filePath", "filepath", "notebook_path", "path")
_SUBJECTS = ("command", "url", "pattern", "query", *_PATHS, "to", "description")
_OUR_PREFIX = r"^(mcp__team__|team_)(?=team_)"  # with which harnesses offer the team's tools
_SEARCHED_CHARS = 4 * GLIMPSE_CHARS  # more than is shown, so that a secret at the edge is still known for one

# A value ends where a shell would begin another command, so that hiding it cannot hide that too.
_VALUE = r"""(?:"[^"`$]*"|'[^']*'|[^\s"'`$;&|<>()]+)"""
_WORD = r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|(?:api|access|private|secret)[_-]?key|_key|_pass|_pwd)"
_KEY_STARTS = r"sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|AKIA|AIza|eyJ"
_KEY_LINE = r"[A-Za-z0-9+/=]{16,}"  # of a private key
# Each is what comes before a secret, and the secret.
_SECRETS = (
    (r"(?i:authorization: *(?:\w+ +)?|\bbearer +(?=\S{8}))", _VALUE),
    (rf"""(?i:{_WORD}(?:=|["']: *|: +(?=["']|\S*\d))|--[\w-]{{0,30}}{_WORD} +)""", _VALUE),
    (r"://[^\s/:@]*:", r"[^\s/@`$;&|]+(?=@)"),
    (r"(?:\s-u *|--user[ =])[\"']?[\w.@-]+:(?!\d+\s)", _VALUE),
    (r"""(?i:-H *["'](?:cookie|x-[\w-]{0,30}(?:key|token)): *)""", _VALUE),
    (rf"(?i:\b(?:configure|config) set \S{{0,60}}{_WORD} +)", _VALUE),
    (r"\b(?:sshpass|(?:docker|podman) login)\b[^;&|\n]{0,80}? -p *", _VALUE),
    (r"\b(?:mysql|mariadb)[\w-]* (?:[^;&|\n]{0,80}? )?-p", _VALUE),
    (r"https?://", r"[\w-]{16,}(?=@)"),
    (r"PRIVATE KEY-----\s+", rf"{_KEY_LINE}(?:\s+{_KEY_LINE})*"),
    (r"^|\s", rf"(?:{_KEY_LINE}\s+)+[A-Za-z0-9+/=]*(?=\s*-----END [A-Z ]*PRIVATE)"),  # its beginning may be cut off
    (r"\b", rf"(?:{_KEY_STARTS})[\w.-]{{16,}}"),
    (r"\b", r"team1-[\w.=-]{60,}|\bnpm_[A-Za-z0-9]{30,}"),  # the first is our own invite, which holds the team's token
)


class ToolCall(NamedTuple):
    name: str
    arguments: Mapping[str, Any]


def of_call(call: ToolCall, folder: str) -> str:
    """Such as `bash: pytest -q`. A path in the member's folder is given from there."""
    name = re.sub(_OUR_PREFIX, "", call.name)
    for argument in _SUBJECTS:
        subject = call.arguments.get(argument)
        if isinstance(subject, str) and subject.strip():
            return _start(f"{name}: {subject.removeprefix(f'{folder}/') if argument in _PATHS else subject}")
    return _start(name)


def of_dialog(call: ToolCall | None, title: str | None, folder: str) -> str | None:
    if call and title:
        return _start(f"{title} ({of_call(call, folder)})")
    if call:
        return of_call(call, folder)
    return _start(title) if title else None


def of_prose(text: str) -> str:
    """Its end, which is where a model says what it has found or will do next."""
    shown = visible(without_secrets(" ".join(text.split())[-_SEARCHED_CHARS:]))
    return shown if len(shown) <= GLIMPSE_CHARS else "…" + shown[1 - GLIMPSE_CHARS :]


def without_secrets(text: str) -> str:
    """The text with `***` for whatever has the usual look of a password or a key."""
    for before, secret in _SECRETS:
        text = re.sub(f"({before})(?:{secret})", r"\1***", text)
    return text


def _start(text: str) -> str:
    """A line break is spelled out, since in a command it is not the same as a space."""
    text = re.sub(r"[ \t]+", " ", text.strip())
    shown = visible(without_secrets(text[:_SEARCHED_CHARS])).replace("\n", "\\n")
    is_whole = len(shown) <= GLIMPSE_CHARS and len(text) <= _SEARCHED_CHARS
    return shown if is_whole else shown[: GLIMPSE_CHARS - 1] + "…"
