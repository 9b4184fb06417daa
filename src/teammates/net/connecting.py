"""This module puts a machine on the network that a command's options and the environment describe."""

from collections.abc import Mapping
from typing import NamedTuple, get_args

from msgspec.structs import replace

from teammates.api.team import Team
from teammates.net.addresses import Address
from teammates.net.control import Control
from teammates.net.problem import Code
from teammates.net.settings import FILE_OPTIONS, REPLACED_MAX, NetworkSettings, configure, from_variables, new_token
from teammates.net.status import LinkStatus

_WAYS_IN = {"invite", "token", "url", "seeds", *FILE_OPTIONS}
_IGNORED_TOKEN = (
    "TEAM_TOKEN holds a token that this team has replaced, and was ignored. "
    "If it is the right one after all, give it once with --token."
)


class Connected(NamedTuple):
    settings: NetworkSettings
    status: LinkStatus
    hints: list[str]  # For the user.


def check(team: Team, typed: Mapping[str, str], environ: Mapping[str, str]) -> None:
    """Refuse options that make no sense. The team need not exist yet, so none is made for a typing mistake."""
    configure(Control(team).saved(), team.name, {**_inherited(typed, environ), **typed})


def connect(team: Team, typed: Mapping[str, str], environ: Mapping[str, str], *, anew: bool = False) -> Connected:
    """Start the link with the `typed` options, then the variables, then what is saved. `Control.start` has `anew`."""
    control = Control(team)
    inherited = _inherited(typed, environ)
    hints = []
    with control.alone():
        saved = control.saved()
        if saved and saved.has_retired(inherited.get("token", "")):
            del inherited["token"]
            if "token" not in typed:
                hints.append(_IGNORED_TOKEN)
        settings = _with_port(configure(saved, team.name, {**inherited, **typed}), saved)
        settings = _with_untried(settings, saved, typed, inherited)
        fatal: set[Code] = set()
        if typed.keys() & _WAYS_IN:  # Whoever has just typed a way in expects it to work.
            fatal = set(get_args(Code))
        elif inherited and settings != saved:  # An agent that starts may be early, so its link keeps trying.
            fatal = set(get_args(Code)) - {"unreachable"}
        return Connected(settings, control.start(settings, fatal, anew=anew), hints)


def rotated(saved: NetworkSettings) -> NetworkSettings:
    """The settings with a new token. Only this, and no invite, lets the link delete a token's streams at a broker."""
    from teammates.net.keys import Secrets

    replaced = (Secrets(saved.token, saved.team).team_id, *saved.replaced)[:REPLACED_MAX]
    return replace(configure(saved, saved.team, {"token": new_token()}), replaced=replaced if saved.url else ())


def _inherited(typed: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    """The options that come from variables. An invite overrules all but those that belong to this machine."""
    options = from_variables(environ)
    if "invite" in typed:
        return {option: text for option, text in options.items() if option in ("listen", *FILE_OPTIONS)}
    return options


def _with_untried(
    settings: NetworkSettings, saved: NetworkSettings | None, typed: Mapping[str, str], inherited: Mapping[str, str]
) -> NetworkSettings:
    """Mark what may hold a typing mistake that a broker would let pass. A token that TEAM_TOKEN has too holds none."""
    if settings.mode != "broker":
        return settings
    options = ("url",) if settings.token == inherited.get("token", "").strip() else ("token", "url")
    changed = (option for option in options if getattr(settings, option) != getattr(saved, option, None))
    return replace(settings, untried=tuple(option for option in changed if option in typed))


def _with_port(settings: NetworkSettings, saved: NetworkSettings | None) -> NetworkSettings:
    """Fill in a port that was left open. The saved one is kept, so that an invite outlasts a restart."""
    listen = Address.parse(settings.listen, to_listen=True)
    if listen.port or settings.mode == "broker":
        return settings
    if saved:
        saved_port = Address.parse(saved.listen, to_listen=True).port
        if saved_port:
            return replace(settings, listen=str(listen._replace(port=saved_port)), port_chosen=saved.port_chosen)
    return settings.with_free_port()
