"""This module takes the packets that a broker has kept, and lets the broker forget each once it is on disk.

Their sender may be away for days, so a packet that is let go too early holds up all of its mail until it is back.
"""

import asyncio
from collections.abc import Awaitable, Callable

from nats.aio.msg import Msg

from teammates.net.envelopes import BATCH_BYTES_MAX
from teammates.net.transport import Listener

STORE_AGAIN_SECONDS = 1
HELD_BYTES_MAX = 4 * BATCH_BYTES_MAX  # Of batches that are not whole. Those of several senders may come mixed.


class Intake:
    """The packets of one consumer, on one connection. The server sends `window` of them without an acknowledgement.

    `widen` asks it for a larger window, up to the account's `window_max`, and returns whether it agrees.
    """

    def __init__(
        self, listener: Listener, window: int, window_max: int | None, widen: Callable[[int], Awaitable[bool]]
    ) -> None:
        self._listener = listener
        self._window = window
        self._window_max = window_max
        self._widen = widen
        self._queue: asyncio.Queue[Msg] = asyncio.Queue()
        self._unacknowledged: set[int] = set()  # By their numbers in the stream.
        self._parts: list[Msg] = []  # The pieces of batches that are not whole yet, oldest first.

    async def add(self, message: Msg) -> None:
        """The server repeats what stays unacknowledged for long, and those repeats must not pile up here."""
        number = message.metadata.sequence.stream
        if number not in self._unacknowledged:
            self._unacknowledged.add(number)
            self._queue.put_nowait(message)

    async def run(self) -> None:
        """Hand the packets over in order. Those behind one that cannot be stored wait with it."""
        while True:
            message = await self._queue.get()
            while not await self._hand_over(message):
                await asyncio.sleep(STORE_AGAIN_SECONDS)

    async def _hand_over(self, message: Msg) -> bool:
        if self._listener.leaving:
            return False
        fate = self._listener.received(message.data)
        if fate == "again":
            return False
        self._parts.append(message)
        if fate == "done":  # A subject has one sender, whose pieces come in a row.
            await self._acknowledge([part for part in self._parts if part.subject == message.subject])
        elif len(self._parts) >= self._window and not await self._make_room():
            await self._acknowledge(self._parts[:1])  # Or else the rest of the batch would never come.
        return True

    async def _make_room(self) -> bool:
        """Double the window, as far as the server and this link's memory allow. Returns whether it has grown."""
        wider = min(2 * self._window, self._window_max or 2 * self._window)
        if wider == self._window or sum(len(part.data) for part in self._parts) > HELD_BYTES_MAX:
            return False
        if await self._widen(wider):
            self._window = wider
        else:
            self._window_max = self._window
        return self._window == wider

    async def _acknowledge(self, messages: list[Msg]) -> None:
        for message in messages:
            self._parts.remove(message)
            self._unacknowledged.remove(message.metadata.sequence.stream)
            await message.ack()
