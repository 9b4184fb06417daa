"""This module makes a team's two streams at a NATS server, replicates them on a cluster, and clears them."""

import contextlib
import logging

from nats.js import JetStreamContext, api
from nats.js.errors import APIError, NotFoundError, ServiceUnavailableError

log = logging.getLogger(__name__)

KEEP_SECONDS = 30 * 24 * 3600  # After that, the sender's own copy is sent again.
KEEP_PACKETS_MAX = 100_000  # For each sender, recipient and kind of stream.
REPLICAS = 3  # The fewest that outlast the loss of a node.


class BrokerStreams:
    """These are streams in JetStream's sense. One keeps packets of records, and the other credentials."""

    def __init__(self, jetstream: JetStreamContext, team_id: str) -> None:
        self.mail = f"TEAM_{team_id}_MAIL"
        self.credentials = f"TEAM_{team_id}_CARDS"  # Every version must find it under this name.
        self.clustered = False
        self._jetstream = jetstream
        self._prefix = f"team.{team_id}"

    async def make(self) -> None:
        await self._make(
            api.StreamConfig(
                name=self.mail,
                subjects=[f"{self._prefix}.kept.>"],
                retention=api.RetentionPolicy.WORK_QUEUE,
                max_age=KEEP_SECONDS,
                max_msgs_per_subject=KEEP_PACKETS_MAX,
            )
        )
        await self._make(
            api.StreamConfig(name=self.credentials, subjects=[f"{self._prefix}.card.*"], max_msgs_per_subject=1)
        )

    async def clear(self, subject: str) -> None:
        try:
            await self._jetstream.purge_stream(self.mail, subject=subject)
        except ServiceUnavailableError:
            raise
        except APIError as error:  # Its owner may forbid it.
            log.warning("cannot clear old packets at the broker: %s", error.description)

    async def leaders(self, consumers: list[str]) -> list[str | None]:
        """The nodes of a cluster that now serve the mail, and these consumers of it."""
        groups = [(await self._jetstream.stream_info(self.mail)).cluster]
        groups += [(await self._jetstream.consumer_info(self.mail, name)).cluster for name in consumers]
        return [group.leader if group else None for group in groups]

    async def _make(self, config: api.StreamConfig) -> None:
        """A stream that is there keeps its owner's changes, except that one replica on a cluster becomes three."""
        try:
            found = await self._jetstream.stream_info(str(config.name))
        except NotFoundError:
            found = await self._add(config)
        self.clustered = bool(found.cluster and found.cluster.name)
        if self.clustered and found.config.num_replicas == 1:
            try:
                await self._jetstream.update_stream(found.config, num_replicas=REPLICAS)
            except APIError as error:
                log.warning("%s has one replica, and can have no more: %s", config.name, error.description)

    async def _add(self, config: api.StreamConfig) -> api.StreamInfo:
        with contextlib.suppress(APIError):  # A single server, too few nodes, or an account's limit.
            return await self._jetstream.add_stream(config, num_replicas=REPLICAS)
        return await self._jetstream.add_stream(config)
