"""This module words why a broker will not serve, and what to do about it."""

import ssl

import nats.errors
from nats.js.errors import APIError, NoStreamResponseError, ServiceUnavailableError

from teammates.net.jetstream import NO_LEADER
from teammates.net.nats_client import Denied, NatsClient, WantsCertificate
from teammates.net.problem import Problem
from teammates.net.settings import NetworkSettings
from teammates.net.transport import unreachable, wrong_token

_NOT_FOR_ACCOUNT = 10039
_NOT_ENABLED = (None, 10076)  # With no code, nothing has answered.
_TOO_MANY_CONSUMERS = 10026
_PERMISSIONS = "it needs to publish to team.>, $JS.API.> and $JS.ACK.>, and to subscribe to team.> and _INBOX.>"


def explain(what: str, error: Exception, client: NatsClient, settings: NetworkSettings) -> Problem:
    if isinstance(error, Problem):
        return Problem(error.code, f"{what}: {error}")
    if isinstance(error, ImportError):
        needs = "nkeys: install teammates again"
        if error.name != "nkeys":
            needs = "aiohttp: install teammates with its `ws` extra"
        return Problem("missing_program", f"{what} needs {needs}")
    if isinstance(error, ssl.SSLCertVerificationError) and client.is_ours:
        restart = "if `team broker` began before the token was changed, start it again"
        return Problem("wrong_token", f"{wrong_token(what)}, or {restart}")
    if isinstance(error, ssl.SSLCertVerificationError) and client.greets_as_ours:
        cure = "give no login in the URL, and no --creds or --tls options"
        return Problem("broker_refused", f"{what} is `team broker`, whose login comes from the team's token: {cure}")
    if client.was_connected and _is_silence(error):
        return Problem("unreachable", f"{what} is up, but the team's streams there do not answer")
    if client.checks_certificate and not client.was_connected and isinstance(error, ConnectionError):
        error = WantsCertificate()  # The reset can overtake the alert that says so.
    refusal = _of_tls(error, settings) or _of_login(error, client, settings) or _of_jetstream(error)
    return Problem("broker_refused", f"{what} {refusal}") if refusal else unreachable(what, error)


def _is_silence(error: Exception) -> bool:
    if isinstance(error, nats.errors.FlushTimeoutError):  # The server itself does not answer.
        return False
    return isinstance(error, TimeoutError | NoStreamResponseError) or getattr(error, "err_code", None) == NO_LEADER


def _of_tls(error: Exception, settings: NetworkSettings) -> str | None:
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = getattr(error, "certificate_error", error).verify_message  # aiohttp wraps it.
        return f"is not trusted ({cause}); --tls-ca FILE names a private authority"
    if isinstance(error, nats.errors.SecureConnWantedError):
        return "has no TLS: turn it on there, or write nats:// for tls://"
    if isinstance(error, WantsCertificate) or (isinstance(error, ssl.SSLError) and "ALERT" in str(error)):
        if settings.tls_cert:
            return f"does not accept the client certificate {settings.tls_cert}"
        return "wants a client certificate: give --tls-cert FILE and --tls-key FILE"
    return None


def _of_login(error: Exception, client: NatsClient, settings: NetworkSettings) -> str | None:
    said = str(error).lower()
    if isinstance(error, Denied):
        return f"refuses: {error}; {_PERMISSIONS}"
    if "authorization" in said or ("authentication" in said and "timeout" not in said):
        if settings.creds:
            return f"refuses the login in {settings.creds}: it is wrong, expired or revoked"
        if client.has_token:
            cure = "give the right one in --url, or if it wants another login, USER:PASSWORD@HOST:PORT or --creds FILE"
            return f"refuses the token in the URL: {cure}"
        if "@" in settings.url:
            return "refuses the login in the URL; if it wants a creds file or an nkey, give --creds FILE"
        cure = "give --creds FILE, or write it in the URL, as USER:PASSWORD@HOST:PORT or TOKEN@HOST:PORT"
        return f"wants a login: {cure} (--token is the team's secret, and is not sent to the server)"
    if "maximum" in said and not isinstance(error, APIError):  # Of connections, subscriptions or payload.
        return f"has a limit that the team is over: {said.removeprefix('nats: ')}"
    return None


def _of_jetstream(error: Exception) -> str | None:
    if not isinstance(error, APIError):
        return None
    if error.err_code == _NOT_FOR_ACCOUNT:
        return "has no JetStream for this account: enable it for the account, on a server that runs with -js"
    if isinstance(error, ServiceUnavailableError) and error.err_code in _NOT_ENABLED:
        return "has no JetStream: start it with -js"
    if error.err_code == _TOO_MANY_CONSUMERS:
        return "allows no more consumers: each machine needs two on the mail stream, and one on the other"
    return f"refuses the team's streams: {error.description}"
