"""This module opens one connection to a NATS server, and hears what the library would only log."""

import asyncio
import contextlib
import logging
import re
import ssl
from typing import Any
from urllib.parse import urlsplit

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from teammates.net import login, tls
from teammates.net.keys import Secrets
from teammates.net.server import SERVER_NAME
from teammates.net.settings import NetworkSettings, without_password
from teammates.net.transport import CONNECT_SECONDS

log = logging.getLogger(__name__)

ANSWER_SECONDS = 12  # A server that is silent for longer is given up.
GREETING_SECONDS = 1  # A server that is silent for longer may be waiting for TLS.
_DENIAL = re.compile(r'permissions violation for (publish|subscription) to "([^"]*)"')


class Denied(nats.errors.Error):
    """The login lacks a permission. The library gives the subject in lower case."""

    def __init__(self, action: str, subject: str) -> None:
        super().__init__()
        self.verb = "publish" if action == "publish" else "subscribe"
        self.subject = subject

    def __str__(self) -> str:
        return f"this login may not {self.verb} to {self.subject}"


class WantsCertificate(nats.errors.Error):
    """The server asks for a client's certificate, and there is none."""


class NatsClient(Client):
    """It does not reconnect, since a server that comes back may have lost its streams."""

    def __init__(self) -> None:
        super().__init__()
        self.greets_as_ours = False  # Whether the server greets as `team broker` does.
        self.is_ours = False  # The same, and no login of the user's is given.
        self.has_token = False  # Whether the login in the URL is a token.
        self.wants_login = False
        self.checks_certificate = False  # Of the client.
        self.was_connected = False
        self.failure: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()  # Why it is of no use.
        self._cause: OSError | None = None  # Of the last error that the library has reported.
        self._payload_limit: int | None = None
        self._denials: dict[str, asyncio.Future[Exception]] = {}  # For the requests that are under way, by subject.

    async def open(self, url: str, settings: NetworkSettings, secrets: Secrets) -> None:
        options = login.options(url, settings)
        self.has_token = "token" in options
        scheme = urlsplit(url).scheme
        is_websocket = scheme.startswith("ws")
        if scheme != "ws" and (settings.tls_ca or settings.tls_cert):
            options["tls"] = login.tls_context(settings)
        if not is_websocket:
            greeting = await _greeting(url, settings)
            self.checks_certificate = b'"tls_verify":true' in (greeting or b"")
            if self.checks_certificate and not settings.tls_cert:
                raise WantsCertificate
            self.greets_as_ours = f'"server_name":"{SERVER_NAME}"'.encode() in (greeting or b"")
            self.is_ours = self.greets_as_ours and not options
            options["tls_handshake_first"] = greeting is None
        if self.is_ours:  # Only a server that proves it gets the derived password.
            context = tls.Authority(secrets.broker_authority).context()
            options = {"tls": context, "tls_hostname": tls.HOSTNAME, "token": secrets.broker_password}
        try:
            await self.connect(
                without_password(url),
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                connect_timeout=CONNECT_SECONDS,
                flush_timeout=ANSWER_SECONDS,
                closed_cb=self._on_closed,
                error_cb=self._on_error,
                **options,
            )
        except nats.errors.NoServersError as error:  # It hides the cause.
            raise self._cause or error from None
        if not self.is_connected:  # The library takes silence for a yes.
            raise ConnectionResetError("the connection was closed")
        self.was_connected = True

    @property
    def max_payload(self) -> int:
        return self._payload_limit or super().max_payload

    def fail(self, error: Exception) -> None:
        if not self.failure.done():
            self.failure.set_result(error)

    def fail_with_task(self, task: asyncio.Task[None]) -> None:
        """For a task that ends only with the connection."""
        error = None if task.cancelled() else task.exception()
        self.fail(error if isinstance(error, Exception) else ConnectionResetError("the connection was closed"))

    async def request(self, subject: str, *arguments: Any, **options: Any) -> Msg:
        """Raises at once if the request is denied or the connection fails, where the library would time out."""
        denial = self._denials[subject.lower()] = asyncio.get_running_loop().create_future()
        answer = asyncio.create_task(super().request(subject, *arguments, **options))
        outcomes: list[asyncio.Future[Any]] = [answer, denial, self.failure]
        try:
            await asyncio.wait(outcomes, return_when=asyncio.FIRST_COMPLETED)
            if answer.done():
                return answer.result()
            raise (denial if denial.done() else self.failure).result()
        finally:
            answer.cancel()
            self._denials.pop(subject.lower(), None)

    async def _process_info(self, info: dict[str, Any], initial_connection: bool = False) -> None:
        """An account's own limit comes in a second greeting, after the login. The library reads only the first."""
        if initial_connection:
            self.wants_login = bool(info.get("auth_required"))
        if info.get("max_payload", 0) > 0:
            self._payload_limit = info["max_payload"]
        await super()._process_info(info, initial_connection)

    async def _on_closed(self) -> None:
        error = self.last_error
        if error is None or isinstance(error, nats.errors.UnexpectedEOF):
            error = ConnectionResetError("the connection was closed")
        self.fail(error)

    async def _on_error(self, error: Exception) -> None:
        match = _DENIAL.search(str(error).lower())
        if not match:
            log.debug("NATS: %r", error)
            self._cause = error if isinstance(error, OSError) else ConnectionError(str(error))
            return
        denied = Denied(*match.groups())
        waiting = self._denials.pop(denied.subject, None)
        if waiting:
            waiting.set_result(denied)
        else:
            self.fail(denied)


async def _greeting(url: str, settings: NetworkSettings) -> bytes | None:
    """What the server says first; None if it starts with TLS, as with `handshake_first` or behind a proxy."""
    parts = urlsplit(url)
    address = (parts.hostname, parts.port or 4222)
    async with asyncio.timeout(CONNECT_SECONDS):
        reader, writer = await asyncio.open_connection(*address)
        with contextlib.closing(writer):
            with contextlib.suppress(TimeoutError):
                return await asyncio.wait_for(reader.read(4096), GREETING_SECONDS)
            try:
                _, secure = await asyncio.open_connection(*address, ssl=login.tls_context(settings))
            except ssl.SSLError as error:
                if isinstance(error, ssl.SSLCertVerificationError) or "ALERT" in str(error):
                    raise
                return await reader.read(4096)  # It was only slow.
            secure.close()
            return None
