"""When a broker may forget a packet, and what a link that cannot store one does meanwhile."""

import asyncio
from types import SimpleNamespace

import pytest
from msgspec import msgpack

from core.local import LocalTeam
from teammates.net import intake
from teammates.net.envelopes import Credential, Piece
from teammates.net.exchange import Exchange
from teammates.net.remotes import Remote
from teammates.protocol.errors import TeamError

THERE = Credential("b" * 32, "there", "theirs", 1)


def take(packets, fates, window=32):
    """Packets are named by their sender and number, as in `a1`. Returns what was handed over and acknowledged."""
    happened = []
    fates = fates.split()

    def received(packet):
        happened.append(packet)
        return fates.pop(0)

    def message(name):
        async def ack():
            happened.append(f"ack:{name}")

        metadata = SimpleNamespace(sequence=SimpleNamespace(stream=int(name[1])))
        return SimpleNamespace(data=name, subject=name[0], metadata=metadata, ack=ack)

    async def run():
        it = intake.Intake(SimpleNamespace(leaving=False, received=received), window)
        for name in packets.split():
            await it.add(message(name))
        running = asyncio.create_task(it.run())
        while fates and not running.done():
            await asyncio.sleep(0)
        assert running.cancel()

    asyncio.run(run())
    return " ".join(happened)


def test_the_pieces_of_a_batch_stay_at_the_broker_until_the_last_is_stored():
    assert take("a1 b2 a3", "part done done") == "a1 b2 ack:b2 a3 ack:a1 ack:a3"


def test_a_batch_with_more_pieces_than_the_server_sends_at_once_still_comes():
    assert take("a1 a2 a3", "part part done", window=2) == "a1 a2 ack:a1 a3 ack:a2 ack:a3"


def test_packets_wait_behind_one_that_cannot_be_stored_and_their_repeats_are_dropped(monkeypatch):
    monkeypatch.setattr(intake, "STORE_AGAIN_SECONDS", 0)
    assert take("a1 a2 a1 a2 a3", "again done done done") == "a1 a1 ack:a1 a2 ack:a2 a3 ack:a3"


def test_a_batch_that_is_given_again_waits_in_memory_once():
    remote, data = Remote(THERE), msgpack.encode([(1, 0, 1, b"record")])
    for _ in range(3):
        remote.take_piece(1, Piece(0, 1, 0, len(data), data))
    assert len(remote.arrived) == 1


def test_a_link_waits_only_briefly_for_a_lock_that_it_has_just_failed_to_get(tmp_path, monkeypatch):
    local = LocalTeam(tmp_path)
    database, waits = local.team.engine.db, []
    exchange = Exchange(THERE, local.team.engine, SimpleNamespace(stores=True))

    def begin(seconds):
        waits.append(seconds)
        raise TeamError("locked", "another process has the lock")

    for steps_that_fail in (2, 1):
        with monkeypatch.context() as patch:
            patch.setattr(database, "begin", begin)
            for _ in range(steps_that_fail):
                with pytest.raises(TeamError):
                    exchange.step(0)
        exchange.step(0)
    local.close()
    assert waits == [10, 1, 10]
