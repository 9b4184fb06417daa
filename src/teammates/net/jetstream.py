"""This module makes a team's two streams at a NATS server, within the account's limits, and clears what is old.

The description of the stream of credentials names the ids that the team had before `team net rotate`. From it a
machine that still has an old token learns so, and does not make the old streams again.
"""

import contextlib
import logging
import re
from collections.abc import Iterator, Sequence
from typing import Literal

from nats.js import JetStreamContext, api
from nats.js.errors import APIError, NotFoundError

from teammates.net.envelopes import STREAM_KINDS
from teammates.net.nats_client import Denied
from teammates.net.problem import Problem
from teammates.net.settings import REPLACED_MAX

log = logging.getLogger(__name__)

KEEP_SECONDS = 30 * 24 * 3600  # After that, the sender's own copy is sent again.
KEEP_PACKETS_MAX = 100_000  # For each sender, recipient and kind of stream.
REPLICAS = 3  # The fewest that outlast the loss of a node.
MAIL_BYTES_MAX = 1 << 30  # Only where the account has limits.
CREDENTIALS_BYTES_MAX = 1 << 20  # Enough for the most machines that a team can have.
STREAM_BYTES_MIN = 16 * 1024
NO_LEADER = 10008  # The server's code for a cluster that cannot answer for now.
_NO_STORAGE = 10047
_OUR_STREAM = re.compile(r"TEAM_[0-9a-f]{32}_CARDS")

TokenSource = Literal[
    "invite",  # Its team must be at the server.
    "typed",  # Its team must be there, unless no team is.
    "settled",  # It may begin a team there.
]


class BrokerStreams:
    """These are streams in JetStream's sense. One keeps packets of records, and the other credentials."""

    def __init__(self, jetstream: JetStreamContext, team_id: str) -> None:
        self.mail, self.credentials = _names(team_id)
        self.prefix = f"team.{team_id}"
        self.clustered = False
        self.unreplicated = ""  # Why a stream on a cluster has only one replica.
        self.packet_bytes_max: int | None = None  # If the stream's owner has set one.
        self.unread_max: int | None = None  # If the account limits what a consumer may hold.
        self._jetstream = jetstream
        self._team_id = team_id
        self._account: api.AccountInfo | None = None

    def live_subject(self, machine: str) -> str:
        return f"{self.prefix}.live.{machine}"

    def card_subject(self, machine: str) -> str:
        return f"{self.prefix}.card.{machine}"

    # Making

    async def make(self, replaced: Sequence[str], source: TokenSource) -> None:
        """Make those that are missing, and delete those of the `replaced` ids. Raises if the token is wrong."""
        credentials = await self._find(self.credentials)
        if credentials is None:
            await self._check_token(source)
        former_ids = await self._delete_former(replaced)
        await self._read_limits()
        if credentials is None:
            credentials = await self._add(self._credentials_config(former_ids), CREDENTIALS_BYTES_MAX, parts=16)
            await self._delete_former(replaced)  # A machine with the old token may have made them again meanwhile.
        mail = await self._find(self.mail) or await self._add(self._mail_config(), MAIL_BYTES_MAX, parts=2)
        self.packet_bytes_max = _least(mail.config.max_msg_size)
        self.clustered = bool(mail.cluster and mail.cluster.name)
        if self.clustered:
            await self._replicate(mail)
            await self._replicate(credentials)

    def _mail_config(self) -> api.StreamConfig:
        return api.StreamConfig(
            name=self.mail,
            subjects=[f"{self.prefix}.kept.>"],
            retention=api.RetentionPolicy.WORK_QUEUE,
            discard=api.DiscardPolicy.NEW,  # A full stream says so, and does not drop the oldest in silence.
            max_age=KEEP_SECONDS,
            max_msgs_per_subject=KEEP_PACKETS_MAX,
        )

    def _credentials_config(self, former_ids: list[str]) -> api.StreamConfig:
        return api.StreamConfig(
            name=self.credentials,
            description=f"replaces {' '.join(former_ids)}" if former_ids else None,
            subjects=[self.card_subject("*")],
            max_msgs_per_subject=1,
        )

    async def _find(self, name: str) -> api.StreamInfo | None:
        with contextlib.suppress(NotFoundError):
            return await self._jetstream.stream_info(name)
        return None

    async def _read_limits(self) -> None:
        with contextlib.suppress(Denied):
            self._account = await self._jetstream.account_info()
            of_tiers = [tier.limits.max_ack_pending for tier in (self._account.tiers or {}).values()]
            self.unread_max = _least(self._account.limits.max_ack_pending, *of_tiers)

    async def _add(self, config: api.StreamConfig, bytes_max: int, parts: int) -> api.StreamInfo:
        """Where storage is limited, the stream takes one of this many `parts` of it, and at most `bytes_max`."""
        with contextlib.suppress(APIError):  # A single server, too few nodes, or an account's limit.
            return await self._add_largest(config.evolve(num_replicas=REPLICAS), self._size(REPLICAS, bytes_max, parts))
        return await self._add_largest(config.evolve(num_replicas=1), self._size(1, bytes_max, parts))

    async def _add_largest(self, config: api.StreamConfig, size: int | None) -> api.StreamInfo:
        """The server does not say how much other streams have reserved, so a size that it refuses is halved."""
        while True:
            try:
                return await self._jetstream.add_stream(config, max_bytes=size)
            except APIError as error:
                if error.err_code != _NO_STORAGE or size is None or size <= STREAM_BYTES_MIN:
                    raise
                size //= 2

    def _size(self, replicas: int, bytes_max: int, parts: int) -> int | None:
        """None if the account sets no bound."""
        if self._account is None:
            return None
        tier = (self._account.tiers or {}).get(f"R{replicas}")
        limits = (tier or self._account).limits
        copies = 1 if tier else replicas  # A tier's limit counts each stream once.
        size = _least(limits.max_storage // copies // parts, limits.storage_max_stream_bytes)
        return _least(size, bytes_max) if size or limits.max_bytes_required else None

    async def _replicate(self, stream: api.StreamInfo) -> None:
        """A stream that is there keeps its owner's changes, except that one replica on a cluster becomes three."""
        if stream.config.num_replicas == 1:
            try:
                await self._jetstream.update_stream(stream.config, num_replicas=REPLICAS)
            except (APIError, Denied) as error:
                self.unreplicated = _cause(error)

    # Tokens

    async def other_teams(self) -> list[api.StreamConfig]:
        """Their streams of credentials, as far as this login may list them."""
        found: list[api.StreamInfo] = []
        with contextlib.suppress(Denied):
            while page := await self._jetstream.streams_info(offset=len(found)):
                found += page
        configs = [it.config for it in found if it.config.name != self.credentials]
        return [config for config in configs if _OUR_STREAM.fullmatch(config.name or "")]

    async def _check_token(self, source: TokenSource) -> None:
        others = await self.other_teams()
        if any(self._team_id in _former_ids(config) for config in others):
            raise Problem("wrong_token", "wrong token: `team net rotate` has replaced it; ask for a new invite")
        if source == "invite":
            cure = "ask for a new invite, from a machine that is connected"
            raise Problem("wrong_token", f"wrong token: no team there has this token and name; {cure}")
        if source == "typed" and others:
            problem = "wrong token: there are teams there, but none has this token and name"
            cure = "check both, or join with an invite; to begin a new team with this token, give it in TEAM_TOKEN"
            raise Problem("wrong_token", f"{problem}; {cure}")

    async def _delete_former(self, replaced: Sequence[str]) -> list[str]:
        """Returns these ids, with those that they had replaced in their turn, newest first."""
        ids = []
        for team_id in replaced:
            ids.append(team_id)
            mail, credentials = _names(team_id)
            with _if_allowed("delete the streams of an old token"):
                if found := await self._find(credentials):
                    ids += _former_ids(found.config)
                for name in (mail, credentials):
                    with contextlib.suppress(NotFoundError):
                        await self._jetstream.delete_stream(name)
        return list(dict.fromkeys(ids))[:REPLACED_MAX]

    # Consumers, and clearing

    async def clear(self, subject: str) -> None:
        with _if_allowed("clear old packets"):
            await self._jetstream.purge_stream(self.mail, subject=subject)

    def consumers_of(self, machine: str) -> list[tuple[str, str, str]]:
        """The stream, the name and the subject of each."""
        mail = [(self.mail, f"{machine}_{kind}", f"{self.prefix}.kept.{machine}.{kind}.*") for kind in STREAM_KINDS]
        return [(self.credentials, machine, self.card_subject("*")), *mail]

    async def delete_consumers(self, machine: str) -> None:
        for stream, name, _ in self.consumers_of(machine):
            with contextlib.suppress(NotFoundError):
                await self._jetstream.delete_consumer(stream, name)

    async def forget(self, machines: frozenset[str]) -> None:
        """Delete the credentials and consumers of these machines. One that is connected may still serve others."""
        with _if_allowed("clear what removed machines have left"):
            cards = (await self._jetstream.stream_info(self.credentials, self.card_subject("*"))).state.subjects or {}
            for machine in machines:
                if self.card_subject(machine) in cards and not await self._is_connected(machine):
                    await self.delete_consumers(machine)
                    await self._jetstream.purge_stream(self.credentials, subject=self.card_subject(machine))

    async def _is_connected(self, machine: str) -> bool:
        with contextlib.suppress(NotFoundError):
            return bool((await self._jetstream.consumer_info(self.credentials, machine)).push_bound)
        return False

    async def widen(self, stream: str, consumer: str, window: int) -> bool:
        """Let a consumer hold this many packets that are not acknowledged. Returns whether the server agrees."""
        with _if_allowed("let a consumer hold a whole batch"):
            config = (await self._jetstream.consumer_info(stream, consumer)).config
            await self._jetstream.add_consumer(stream, config.evolve(max_ack_pending=window))
            return True
        return False

    # Watching

    async def leaders(self, machine: str) -> list[str | None]:
        """The nodes of a cluster that now serve the mail, and a machine's consumers. Raises if one is gone."""
        groups = [(await self._jetstream.stream_info(self.mail)).cluster]
        for stream, name, _ in self.consumers_of(machine):
            groups.append((await self._jetstream.consumer_info(stream, name)).cluster)
        return [group.leader if group else None for group in groups]

    async def room(self) -> int:
        """A number that rises when the stream or the account gets room. It is not the number of free bytes."""
        stream = await self._jetstream.stream_info(self.mail)
        await self._read_limits()
        room = (stream.config.max_bytes or 0) - stream.state.bytes
        return room + (self._account.limits.max_storage - self._account.storage if self._account else 0)

    async def would_keep(self, size: int, machine: str) -> bool:
        """Only a try tells, since a client cannot read the limits of the server itself."""
        subject = f"{self.prefix}.kept.trial.0.{machine}"
        try:
            await self._jetstream.publish(subject, bytes(size))
        except APIError:
            return False
        await self.clear(subject)
        return True


def _names(team_id: str) -> tuple[str, str]:
    return f"TEAM_{team_id}_MAIL", f"TEAM_{team_id}_CARDS"  # Every version must find the second under this name.


def _former_ids(config: api.StreamConfig) -> list[str]:
    return re.findall(r"[0-9a-f]{32}", config.description or "")


def _least(*limits: int | None) -> int | None:
    """The server writes 0 or -1 for no limit."""
    return min((limit for limit in limits if limit and limit > 0), default=None)


def _cause(error: Exception) -> str:
    return str(error.description if isinstance(error, APIError) else error)


@contextlib.contextmanager
def _if_allowed(action: str) -> Iterator[None]:
    """Mail moves without this, and the server's owner may forbid it."""
    try:
        yield
    except (APIError, Denied) as error:
        if isinstance(error, APIError) and error.err_code in (None, NO_LEADER):
            raise
        log.warning("cannot %s at the broker: %s", action, _cause(error))
