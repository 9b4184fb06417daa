"""This module reads what a broker of the user's own may want: a password, a creds file or an nkey, and certificates.

The files are read anew for each connection, so a renewed one needs no command. No error quotes what a file holds.
"""

import re
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from teammates.net.problem import Problem
from teammates.net.settings import NetworkSettings

_FILE_BYTES_MAX = 1 << 20
_USER_SEED = re.compile(r"^\s*(SU[A-Z2-7]{56})\s*$", re.MULTILINE)
_JWT = re.compile(r"^\s*(eyJ[\w-]+\.[\w-]+\.[\w-]+)\s*$", re.MULTILINE | re.ASCII)


def options(url: str, settings: NetworkSettings) -> dict[str, Any]:
    """The client's options for the login."""
    return _from_url(url) | (_from_creds(settings.creds) if settings.creds else {})


def tls_context(settings: NetworkSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca or None)
    except OSError as error:
        raise Problem("bad_option", f"--tls-ca: no certificate can be read from {settings.tls_ca}") from error
    if settings.tls_cert:
        try:  # With no password at all, OpenSSL would ask for one at the terminal.
            context.load_cert_chain(settings.tls_cert, settings.tls_key or None, password="")
        except OSError as error:
            problem = f"--tls-cert: {settings.tls_cert} cannot be used"
            cure = "it must be PEM, with its key in it or in --tls-key, and the key must have no passphrase"
            raise Problem("bad_option", f"{problem}; {cure}") from error
    return context


def _from_url(url: str) -> dict[str, Any]:
    """The client would not decode a password, and would quote it in its errors."""
    parts = urlsplit(url)
    if not parts.username:
        return {}
    if parts.password is None:
        return {"token": unquote(parts.username)}
    return {"user": unquote(parts.username), "password": unquote(parts.password)}


def _from_creds(path: str) -> dict[str, Any]:
    """The client's own reader never returns from a file that has no JWT."""
    try:
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_FILE_BYTES_MAX)
    except OSError as error:
        raise Problem("bad_option", f"--creds: {path} cannot be read ({error.strerror})") from error
    seed = _USER_SEED.search(text)
    if not seed:
        raise Problem("bad_option", f"--creds: {path} is neither a NATS creds file nor a user's nkey seed")
    found: dict[str, Any] = {"nkeys_seed_str": seed[1]}
    if jwt := _JWT.search(text):
        found["user_jwt_cb"] = jwt[1].encode
    return found
