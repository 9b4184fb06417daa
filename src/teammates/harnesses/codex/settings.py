"""An app-server takes neither `--profile` nor `--add-dir`. This module turns them into settings, which it does take."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from teammates.harnesses.codex import api
from teammates.harnesses.codex.api import Json
from teammates.protocol.errors import Usage
from teammates.text.escaping import line

if TYPE_CHECKING:
    from teammates.harnesses.codex.arguments import Given

_MAY_BE_SECRET = ("experimental_bearer_token", "bearer_token", "client_secret", "http_headers", "headers", "env", "set")
_ENDS_OF_PATH_KEYS = ("_file", "_json", "_dir", "sqlite_home", "writable_roots")


def home() -> Path:
    """The folder with Codex's own settings."""
    return Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()


def team_server(argv: list[str]) -> Json:
    """The settings for an MCP server of ours."""
    return {"command": argv[0], "args": argv[1:], "enabled": True, "default_tools_approval_mode": "approve"}


def setting(key: str, value: Any) -> list[str]:
    return ["-c", f"{key}={as_toml(value)}"]


def as_toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{as_toml(key)}={as_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(as_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)


def of_user(given: "Given") -> tuple[list[str], list[str]]:
    """The user's settings that go before ours, and those that go after them. Later ones win."""
    profile = _of_profile(given.profile) if given.profile else []
    added = _of_folders(given.added_folders, profile + given.settings) if given.added_folders else []
    return profile, given.settings + added


def _read_config(settings: list[str]) -> Json:
    answers = api.ask(settings, {"config/read": {"cwd": os.getcwd(), "includeLayers": True}})
    return dict(answers["config/read"].get("result", {}))


def _of_folders(folders: list[str], settings: list[str]) -> list[str]:
    config = _read_config(settings).get("config", {})
    if config.get("default_permissions") and not config.get("sandbox_mode"):
        cure = "Add the folder to those permissions instead."
        raise Usage("usage", f"On a team, Codex cannot take --add-dir together with `default_permissions`. {cure}")
    others = (config.get("sandbox_workspace_write") or {}).get("writable_roots") or []
    return setting("sandbox_workspace_write.writable_roots", [*others, *folders])


def _of_profile(name: str) -> list[str]:
    profile = read_profile(name)
    for layer in _read_config([]).get("layers") or []:
        if layer["name"]["type"] == "project" and not layer.get("disabledReason"):
            profile = _without(profile, layer["config"])  # it wins over a profile, but would lose to an argument
    return [word for key, value in profile.items() for word in setting(key, value)]


def read_profile(name: str) -> Json:
    import tomllib  # imported late, since the catalog loads this module

    path = home() / f"{name}.config.toml"
    try:
        profile = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise Usage("usage", line(f"Codex's profile {path} cannot be read: {error}", 400)) from None
    if profile.get("hooks"):  # Codex trusts a hook by the file that it is in
        raise Usage("usage", f"On a team, Codex would not run the hooks in {path}. Move them to config.toml.")
    return dict(_as_argument("", profile, path))


def _as_argument(key: str, value: Any, profile: Path) -> Any:
    """The value with its paths made absolute. Any user of the machine can read an argument, so a secret is refused."""
    if key in _MAY_BE_SECRET and value:
        problem = f"On a team, Codex gets a profile as arguments, which others can see, and {profile} has `{key}`."
        raise Usage("usage", f"{problem} Move that to config.toml, or name a variable that holds it.")
    if isinstance(value, dict):
        return {inner: _as_argument(inner, item, profile) for inner, item in value.items()}
    if isinstance(value, list):
        return [_as_argument(key, item, profile) for item in value]
    if isinstance(value, str) and key.endswith(_ENDS_OF_PATH_KEYS):
        return str(profile.parent / os.path.expanduser(value))
    return value


def _without(table: Json, winner: Json) -> Json:
    left = {}
    for key, value in table.items():
        if key not in winner:
            left[key] = value
        elif isinstance(value, dict) and isinstance(winner[key], dict):
            left[key] = _without(value, winner[key])
    return left
