"""The dashboard runs each slow command as a `team` process of its own, so that its screen goes on meanwhile."""

import asyncio
import json
import os
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from teammates.api.team import Team
from teammates.protocol.errors import TeamError
from teammates.protocol.names import HUMAN
from teammates.system.processes import python

_LINE_BYTES = 1 << 23


class Processes:
    def __init__(self, team: Team) -> None:
        self._team = team

    async def output_of(self, *words: str) -> str:
        """What a command printed. It goes on if the dashboard ends first, so that no restart is left half done."""
        process = self._start(words, outlives_us=True)
        async with _reading(process) as output:
            printed = (await output.read()).decode(errors="replace").rstrip("\n")
        if process.wait():
            raise TeamError("command", printed.removeprefix("team: ") or f"`team {' '.join(words)}` has failed.")
        return printed

    async def value_of(self, *words: str) -> Any:
        """What a command gives with --json."""
        try:
            return json.loads((await self.output_of("--json", *words)).rpartition("\n")[2])
        except TeamError as error:
            if not error.message.startswith('{"error"'):
                raise
            raise TeamError("command", json.loads(error.message)["error"]["message"]) from None

    @asynccontextmanager
    async def following(self, *words: str) -> AsyncIterator[asyncio.StreamReader]:
        """What a command prints until the block ends, and the command with it."""
        process = self._start(words, outlives_us=False)
        try:
            async with _reading(process) as output:
                yield output
        finally:
            process.kill()
            process.wait()

    def run_in_terminal(self, *words: str) -> str:
        """Let a command have the terminal until it ends. Returns what it complained of."""
        done = subprocess.run(self._argv(words), stderr=subprocess.PIPE, errors="replace", env=self._environment())
        return done.stderr.strip().removeprefix("team: ")

    def _start(self, words: tuple[str, ...], outlives_us: bool) -> "subprocess.Popen[bytes]":
        """asyncio would kill a process of its own as its loop ends."""
        try:
            return subprocess.Popen(
                self._argv(words),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=self._environment(),
                start_new_session=outlives_us,
            )
        except OSError as error:
            raise TeamError("io", f"`team` could not be started: {error.strerror}.") from None

    def _argv(self, words: tuple[str, ...]) -> list[str]:
        return python("teammates", f"--team={self._team.name}", f"--as={HUMAN}", *words)

    def _environment(self) -> dict[str, str]:
        return os.environ | {"TEAM_HOME": self._team.home}


@asynccontextmanager
async def _reading(process: "subprocess.Popen[bytes]") -> AsyncIterator[asyncio.StreamReader]:
    output = asyncio.StreamReader(_LINE_BYTES)
    loop = asyncio.get_running_loop()
    pipe, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(output), process.stdout)
    try:
        yield output
    finally:
        pipe.close()
