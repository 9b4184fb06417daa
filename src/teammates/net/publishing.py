"""This module publishes a link's packets on one connection, and hears whether the broker has kept each.

If the broker refuses one, as when it is full, the packets for that subject go like heartbeats until there is room.
So they still reach a machine that is there. What an absent machine misses stays in the sender's store.
"""

import asyncio
import contextlib
import itertools
import json
import logging
import time
from collections.abc import Callable
from typing import NamedTuple

import nats.errors
from nats.aio.msg import Msg
from nats.js.errors import APIError, NoStreamResponseError

from teammates.net.jetstream import NO_LEADER, BrokerStreams
from teammates.net.nats_client import ANSWER_SECONDS, NatsClient

log = logging.getLogger(__name__)

UNFINISHED_MAX = 64  # Packets that are not yet sent, or not yet acknowledged.


class Outgoing(NamedTuple):
    machine: str
    subject: str
    packet: bytes | None  # With none, the subject is to be cleared.


class Publisher:
    def __init__(self, client: NatsClient, streams: BrokerStreams, wake: Callable[[], None]) -> None:
        self.refused: dict[str, Outgoing] = {}  # The first packet that the broker did not keep, by subject.
        self.refusal = ""  # In the broker's words.
        self._client = client
        self._streams = streams
        self._wake = wake
        self._unsent: asyncio.Queue[Outgoing] = asyncio.Queue()
        self._unanswered: dict[str, Outgoing] = {}  # By the subject on which the answer is to come.
        self._unfinished = 0
        self._waiting_since = 0.0  # For the next answer.

    @property
    def has_room(self) -> bool:
        return self._unfinished < UNFINISHED_MAX

    @property
    def is_overdue(self) -> bool:
        """Whether the broker has stopped answering, as a cluster does that has lost most of its nodes."""
        return bool(self._unanswered) and time.monotonic() - self._waiting_since > ANSWER_SECONDS

    def put(self, outgoing: Outgoing) -> None:
        self._unsent.put_nowait(outgoing)
        self._unfinished += 1

    async def flush(self) -> None:
        """Wait until all is sent, and the broker has answered for what it is to keep."""
        await self._unsent.join()
        with contextlib.suppress(nats.errors.Error):
            await self._client.flush()

    def note_refusal(self, outgoing: Outgoing, cause: str) -> None:
        if not self.refused:
            log.warning("the broker does not keep packets: %s", cause)
        self.refused.setdefault(outgoing.subject, outgoing)
        self.refusal = cause

    async def run(self) -> None:
        inbox = self._client.new_inbox()
        await self._client.subscribe(f"{inbox}.*", cb=self._on_answer)
        for number in itertools.count():
            outgoing = await self._unsent.get()
            live = self._streams.live_subject(outgoing.machine)
            if outgoing.packet is None:
                await self._streams.clear(outgoing.subject)
                self._finish_one()
            elif outgoing.subject == live or outgoing.subject in self.refused:
                await self._client.publish(live, outgoing.packet)
                self._finish_one()
            else:
                if not self._unanswered:
                    self._waiting_since = time.monotonic()
                reply = f"{inbox}.{number}"
                self._unanswered[reply] = outgoing
                await self._client.publish(outgoing.subject, outgoing.packet, reply)

    async def _on_answer(self, message: Msg) -> None:
        outgoing = self._unanswered.pop(message.subject, None)
        if outgoing is None:
            return
        self._waiting_since = time.monotonic()
        if not message.data:  # No stream listens: it was deleted, or has no leader.
            self._client.fail(NoStreamResponseError())
        elif error := json.loads(message.data).get("error"):
            if error.get("err_code") == NO_LEADER:
                self._client.fail(APIError(err_code=NO_LEADER))
            else:
                self.note_refusal(outgoing, str(error.get("description")))
                await self._client.publish(self._streams.live_subject(outgoing.machine), outgoing.packet or b"")
        self._finish_one()

    def _finish_one(self) -> None:
        self._unsent.task_done()
        self._unfinished -= 1
        if self._unfinished == UNFINISHED_MAX // 2:
            self._wake()
