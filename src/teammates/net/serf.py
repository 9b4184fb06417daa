"""This module runs the program `serf` beside the link, which it cannot outlive, and asks it over its RPC port."""

import asyncio
import base64
import contextlib
import secrets
import subprocess
import time
from collections.abc import AsyncIterator
from typing import Any

import msgspec

from teammates.net.addresses import Address
from teammates.net.programs import find_program, missing
from teammates.net.transport import CONNECT_SECONDS, Setup
from teammates.system import disk
from teammates.system.tether import Tether


class Node(msgspec.Struct, rename="pascal"):
    name: str
    status: str
    tags: dict[str, str]


class Rpc:
    """One call at a time. Replies are msgpack values with nothing between them: a header, then maybe a body."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._turn = asyncio.Lock()

    async def call(self, command: str, request: dict[str, Any] | None = None, *, body: bool = False) -> list[Any]:
        async with self._turn:
            self.tell(command, request)
            reply = (
                b"\x92" if body else b"\x91"
            )  # The start of an array of two or one, so that they decode as one value.
            while True:
                reply += await self.read()
                with contextlib.suppress(msgspec.DecodeError):  # Not all there yet.
                    return msgspec.msgpack.decode(reply, type=list[msgspec.Raw])

    def tell(self, command: str, request: dict[str, Any] | None) -> None:
        self._writer.write(msgspec.msgpack.encode({"Command": command, "Seq": 0}))
        if request is not None:
            self._writer.write(msgspec.msgpack.encode(request))

    async def read(self) -> bytes:
        data = await self._reader.read(1 << 20)
        if not data:
            raise ConnectionResetError("serf has stopped")
        return data

    async def nodes(self) -> list[Node]:
        _, body = await self.call("members", body=True)
        return msgspec.msgpack.decode(body, type=dict[str, list[Node]])["Members"]

    async def join(self, seed: str) -> str:
        """Returns serf's complaint, which is empty if it has joined."""
        header, _ = await self.call("join", {"Existing": [seed], "Replay": False}, body=True)
        return str(msgspec.msgpack.decode(header)["Error"])


class Sidecar:
    """One run of `serf`, with its configuration."""

    def __init__(self, setup: Setup, gossip: Address, tags: dict[str, str]) -> None:
        self._program = find_program("serf", "TEAM_SERF")
        self._config = setup.folder.path / "serf.json"
        self._log = setup.folder.path / "serf.log"
        self._rpc = Address("127.0.0.1", 0).free()
        self._password = secrets.token_hex(16)
        config = {
            # Serf ignores a crashed node that returns under its old name at another address.
            "node_name": f"{setup.identity.machine}.{setup.identity.run}.{time.monotonic_ns():020}",
            "bind": str(gossip),
            "advertise": str(gossip.to_hand_out()),
            "encrypt_key": base64.b64encode(setup.secrets.gossip_key).decode(),
            "rpc_addr": str(self._rpc),
            "rpc_auth": self._password,
            "tags": tags,
            "profile": "lan",
            "log_level": "err",
            "reconnect_interval": "3s",
            "reconnect_timeout": "1h",
            "tombstone_timeout": "1h",
        }
        disk.write(self._config, msgspec.json.encode(config), durable=False)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tether = Tether()
        argv = tether.command([self._program, "agent", f"-config-file={self._config}"])
        with self._log.open("wb") as log:
            process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **tether.options())
        with process, contextlib.closing(tether):  # Leaving ends serf, and then waits for it.
            await self._wait_until_up(process)
            yield

    async def _wait_until_up(self, process: subprocess.Popen[bytes]) -> None:
        deadline = time.monotonic() + 2 * CONNECT_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(ConnectionRefusedError):
                async with self.connect():
                    return
            await asyncio.sleep(0.02)
        said = " ".join(self._log.read_text(errors="replace").split())[-300:]
        raise missing("serf", "TEAM_SERF", f"{self._program} did not start as HashiCorp's serf does ({said})")

    @contextlib.asynccontextmanager
    async def connect(self) -> AsyncIterator[Rpc]:
        reader, writer = await asyncio.open_connection(*self._rpc)
        with contextlib.closing(writer):
            rpc = Rpc(reader, writer)
            await rpc.call("handshake", {"Version": 1})
            await rpc.call("auth", {"AuthKey": self._password})
            yield rpc
