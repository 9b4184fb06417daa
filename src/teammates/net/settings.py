"""This module makes a team's network settings from options, variables and invites, and saves them."""

import base64
import hashlib
import os
import re
import secrets
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple, get_args
from urllib.parse import quote, urlsplit

import msgspec

from teammates.net.addresses import Address
from teammates.net.problem import Problem
from teammates.system import disk

Mode = Literal["broker", "mesh", "swim"]
MODES: tuple[Mode, ...] = get_args(Mode)
VARIABLES = {
    "mode": "TEAM_MODE",
    "url": "TEAM_URL",
    "token": "TEAM_TOKEN",
    "seeds": "TEAM_SEEDS",
    "listen": "TEAM_LISTEN",
    "creds": "TEAM_CREDS",
    "tls_ca": "TEAM_TLS_CA",
    "tls_cert": "TEAM_TLS_CERT",
    "tls_key": "TEAM_TLS_KEY",
}
FILE_OPTIONS = ("creds", "tls_ca", "tls_cert", "tls_key")  # For a broker. They stay on this machine, as paths.
SCHEMES = {"nats": "nats", "tls": "tls", "ws": "ws", "wss": "wss", "http": "ws", "https": "wss"}
INVITE_VERSION = 1  # Of the invite's own form, which outlasts versions of the protocol.
INVITE_CHARACTERS_MAX = 8192
_PLAIN_IN_LOGIN = "%:@!$&'()*+;=^`{|}<>\"\\"  # Earlier releases send a login as it is written.
_ID_BYTES = 16  # Of a machine's id.
REPLACED_MAX = 16  # How many earlier tokens a broker goes on naming as wrong.
FIRST_CHOSEN_PORT = 32768  # No system hands out a lower one.


class NetworkSettings(msgspec.Struct, frozen=True):
    """These are saved in `settings.json`, under these field names."""

    team: str  # The name that the machines agree on; a machine that joins by invite may call it something else.
    token: str
    mode: Mode = "mesh"
    url: str = ""  # A broker, or a cluster's servers with commas between them.
    seeds: tuple[str, ...] = ()
    listen: str = ":0"  # With no host, a private one is chosen, and chosen again as a laptop's address changes.
    retired: tuple[str, ...] = ()  # Digests of earlier tokens, which a stale variable must not bring back.
    port_chosen: bool | None = None  # Whether we chose the port, and not the user. Older files do not say.
    creds: str = ""  # A NATS creds file, or an nkey's seed.
    tls_ca: str = ""
    tls_cert: str = ""
    tls_key: str = ""
    invited: bool = False  # The token came in an invite to a broker, and its team has not been found there yet.
    untried: tuple[str, ...] = ()  # "token" and "url", if they were typed anew and the broker has yet to take them.
    replaced: tuple[str, ...] = ()  # The team's ids before each `net rotate` here, newest first.

    @property
    def may_change_port(self) -> bool:
        if self.port_chosen is None:
            listen = Address.parse(self.listen, to_listen=True)
            return not listen.host and listen.port >= FIRST_CHOSEN_PORT
        return self.port_chosen

    def with_free_port(self) -> "NetworkSettings":
        listen = Address.parse(self.listen, to_listen=True)
        port = Address(listen.host or "127.0.0.1", 0).free().port
        return msgspec.structs.replace(self, listen=str(listen._replace(port=port)), port_chosen=True)

    @property
    def routes(self) -> list[str]:
        """The ways in to the team."""
        return [without_password(url) for url in _items(self.url)] if self.mode == "broker" else list(self.seeds)

    def has_retired(self, token: str) -> bool:
        return token.strip() != self.token and _digest(token.strip()) in self.retired

    @classmethod
    def load(cls, path: Path) -> "NetworkSettings | None":
        try:
            return msgspec.json.decode(path.read_text("utf-8-sig"), type=cls)
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise Problem("bad_settings", f"{path} is damaged ({error}); delete it and join again") from error

    def save(self, path: Path) -> None:
        disk.write(path, msgspec.json.format(msgspec.json.encode(self)) + b"\n")


class Inviter(NamedTuple):
    """The machine that has made an invite. Each id is the hash of a key."""

    machine: str
    family: str


def new_token() -> str:
    return secrets.token_hex(32)


def from_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """The options that the environment gives."""
    return {option: environ[variable] for option, variable in VARIABLES.items() if environ.get(variable, "").strip()}


def configure(saved: NetworkSettings | None, team: str, options: Mapping[str, str]) -> NetworkSettings:
    """The saved settings, changed by an `invite` and then by the other options. Every way in comes through here."""
    given = {option: text.strip() for option, text in options.items()}
    invited: dict[str, str] = {}
    if "invite" in given:
        invited = read_invite(given.pop("invite"))
        team = invited.pop("team")
        given = invited | given
    elif saved:
        team = saved.team
    elif "seeds" in given and "token" not in given:
        raise Problem("bad_option", "to join a seed you need the team's token: use its invite, or give --token")
    before = saved or NetworkSettings(team, new_token())

    mode = _mode(given, before)
    token = given.get("token", before.token)
    retired = before.retired
    if saved and token != saved.token:
        retired += (_digest(saved.token),)
    is_same_team = (team, token) == (before.team, before.token)
    url = _broker_urls(given.get("url", before.url))
    seeds = _items(given.get("seeds", ",".join(before.seeds)))
    settings = NetworkSettings(
        team=team,
        token=token,
        mode=mode,
        url=url,
        seeds=tuple(str(Address.parse(seed)) for seed in seeds),
        listen=str(Address.parse(given.get("listen", before.listen), to_listen=True)),
        retired=retired,
        port_chosen=False if "listen" in given else before.port_chosen,
        invited=before.invited if is_same_team else invited.get("mode") == "broker",
        replaced=before.replaced if is_same_team else (),
    )
    settings = msgspec.structs.replace(settings, **_files(given, before, url))
    if not re.fullmatch(r"[\w+/=-]{32,512}", settings.token, re.ASCII):
        problem = "that is not a token: it is 32 or more random characters, never a passphrase"
        hint = "; a NATS server's own token goes in the URL, as TOKEN@HOST:PORT" if mode == "broker" else ""
        raise Problem("bad_option", problem + hint)
    if mode == "broker" and not settings.url:
        raise Problem("bad_option", "broker mode needs --url; `team broker --listen HOST:PORT` runs a broker")
    return settings


def _files(given: dict[str, str], before: NetworkSettings, url: str) -> dict[str, str]:
    """The saved ones are dropped if the URL names a new server, so that no invite can lead a login elsewhere."""
    has_new_server = not _servers(url) <= _servers(before.url)
    files = {option: "" if has_new_server else getattr(before, option) for option in FILE_OPTIONS}
    for option in given.keys() & FILE_OPTIONS:
        path = given[option] and os.path.abspath(os.path.expanduser(given[option]))
        if path and not os.path.isfile(path):  # It is not quoted, in case it is the secret itself.
            raise Problem("bad_option", f"--{option.replace('_', '-')} (or {VARIABLES[option]}) must name a file")
        files[option] = path
    if files["tls_key"] and not files["tls_cert"]:
        raise Problem("bad_option", "--tls-key needs --tls-cert")
    return files


def _servers(url: str) -> set[str]:
    return set(_items(without_password(url)))


def _mode(given: dict[str, str], before: NetworkSettings) -> Mode:
    """The mode that is given, or else the one that a URL or seeds imply, or else the one from before."""
    named = given.get("mode", "").lower()
    if named:
        if named not in MODES:
            raise Problem("bad_option", f"there is no mode {named[:40]!r}; choose broker, mesh or swim")
        return named
    if given.get("url"):
        return "broker"
    if given.get("seeds") and before.mode == "broker" and not given.keys() & {"mode", "url"}:
        return "mesh"
    return before.mode


def write_invite(settings: NetworkSettings, seeds: list[str], inviter: Inviter | None = None) -> str:
    """One word that a shell and a chat leave alone: the version, the options, and after a dot the inviter.

    Earlier releases read only up to the dot.
    """
    route = {"url": settings.url} if settings.mode == "broker" else {"seeds": ",".join(seeds)}
    body = msgspec.msgpack.encode({"team": settings.team, "token": settings.token, "mode": settings.mode} | route)
    invite = f"team{INVITE_VERSION}-{_with_checksum(body)}"
    return f"{invite}.{_with_checksum(bytes.fromhex(inviter.machine + inviter.family))}" if inviter else invite


def read_invite(text: str) -> dict[str, str]:
    """The options in an invite, which may come quoted, wrapped over lines or with its command in front."""
    if len(text) > INVITE_CHARACTERS_MAX:
        raise Problem("bad_invite", f"that is not an invite: it is over {INVITE_CHARACTERS_MAX} characters long")
    match = _find_invite(text)
    if not match:
        start = f"team{INVITE_VERSION}-"
        raise Problem("bad_invite", f"that is not an invite, or its start is cut off: one begins with {start}")
    if int(match[1]) != INVITE_VERSION:
        raise Problem("other_version", "the invite comes from a newer release; upgrade teammates on this machine")
    try:
        body = _checked(match[2])
        if match[3] and len(_checked(match[3])) != 2 * _ID_BYTES:
            raise ValueError("the inviter is malformed")
        options = msgspec.msgpack.decode(body, type=dict[Literal["team", "token", "mode", "url", "seeds"], str])
        if not options.keys() >= {"team", "token", "mode"}:
            raise ValueError("options are missing")
    except ValueError as error:
        raise Problem("bad_invite", "the invite is cut short or changed; copy the whole of it again") from error
    return {str(option): value for option, value in options.items()}


def read_inviter(text: str) -> Inviter:
    read_invite(text)  # Only to check it.
    match = _find_invite(text)
    if not (match and match[3]):
        problem = "the invite does not say which machine made it, as that of an older release does not"
        raise Problem("bad_invite", f"{problem}; run `team invite` again on the machine that you sit at")
    ids = _checked(match[3])
    return Inviter(ids[:_ID_BYTES].hex(), ids[_ID_BYTES:].hex())


def _find_invite(text: str) -> re.Match[str] | None:
    """Its groups are the version, the options and the inviter."""
    return re.search(r"team(\d{1,3})-([\w-]*)(?:\.([\w-]*))?", "".join(text.split()), re.ASCII)


def _with_checksum(body: bytes) -> str:
    """The checksum shows a cut."""
    return base64.urlsafe_b64encode(body + zlib.crc32(body).to_bytes(4)).decode().rstrip("=")


def _checked(text: str) -> bytes:
    data = base64.urlsafe_b64decode(text + "==")
    body, checksum = data[:-4], data[-4:]
    if zlib.crc32(body).to_bytes(4) != checksum:
        raise ValueError("wrong checksum")
    return body


def without_password(url: str) -> str:
    return re.sub(r"(?<=://)[^,]*@", "", url)


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()[:16]


def _items(text: str) -> list[str]:
    """The items of a list with commas or spaces between them, each once."""
    return list(dict.fromkeys(text.replace(",", " ").split()))


def _broker_urls(text: str) -> str:
    urls = []
    for item in _items(text):
        url = _broker_url(item)
        if url is None:
            cure = "write tls://HOST:PORT (or nats, ws, wss)"
            if "@" in text:  # Any part may be a piece of a password.
                raise Problem("bad_option", f"that is not a broker's URL; {cure}, and in a password %2C for a comma")
            raise Problem("bad_option", f"{item[:80]!r} is not a broker's URL; {cure}")
        urls.append(url)
    return ",".join(urls)


def _broker_url(text: str) -> str | None:
    """All before the last `@` is the login, in which any character that would end it is encoded."""
    scheme, _, rest = (text if "://" in text else f"nats://{text}").partition("://")
    login, at, server = rest.rpartition("@")
    try:
        parts = urlsplit(f"{scheme}://{quote(login, safe=_PLAIN_IN_LOGIN)}{at}{server}")
        Address.parse(str(Address(parts.hostname or "", parts.port or 1)))  # Only to check it.
        return parts._replace(scheme=SCHEMES[parts.scheme]).geturl() if text.isprintable() else None
    except (ValueError, KeyError, Problem):
        return None
