"""When a broker may forget a packet, and what a link that cannot store one does meanwhile."""

import asyncio
from types import SimpleNamespace

import pytest
from msgspec import msgpack

from core.local import LocalTeam
from teammates.net import intake
from teammates.net.envelopes import Credential, Piece
from teammates.net.exchange import Exchange
from teammates.net.failures import Failures
from teammates.net.remotes import Remote
from teammates.system.lock import Locked

THERE = Credential("b" * 32, "there", "theirs", 1)
HELD = Locked("it", holder=None, seconds=10)


def take(packets, fates, window=32, window_max=None, agrees=True):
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

    async def widen(window):
        happened.append(f"widen:{window}")
        return agrees

    async def run():
        it = intake.Intake(SimpleNamespace(leaving=False, received=received), window, window_max, widen)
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


def test_the_window_grows_to_hold_every_batch_that_is_not_whole():
    happened = take("a1 b2 a3 b4 a5", "part part part part done", window=2)
    assert happened == "a1 b2 widen:4 a3 b4 widen:8 a5 ack:a1 ack:a3 ack:a5"


def test_a_batch_still_comes_if_the_window_cannot_grow(monkeypatch):
    batch = ("a1 a2 a3 a4", "part part part done")
    assert take(*batch, window=2, window_max=3) == "a1 a2 widen:3 a3 ack:a1 a4 ack:a2 ack:a3 ack:a4"
    assert take(*batch, window=2, agrees=False) == "a1 a2 widen:4 ack:a1 a3 ack:a2 a4 ack:a3 ack:a4"
    monkeypatch.setattr(intake, "HELD_BYTES_MAX", 3)
    assert take(*batch, window=2) == "a1 a2 ack:a1 a3 ack:a2 a4 ack:a3 ack:a4"


def test_packets_wait_behind_one_that_cannot_be_stored_and_their_repeats_are_dropped(monkeypatch):
    monkeypatch.setattr(intake, "STORE_AGAIN_SECONDS", 0)
    assert take("a1 a2 a1 a2 a3", "again done done done") == "a1 a1 ack:a1 a2 ack:a2 a3 ack:a3"


def test_a_batch_that_is_given_again_waits_in_memory_once():
    remote, data = Remote(THERE), msgpack.encode([(1, 0, 1, b"record")])
    for _ in range(3):
        remote.take_piece(1, Piece(0, 1, 0, len(data), data))
    assert len(remote.arrived) == 1


def test_a_step_waits_only_briefly_for_the_lock_unless_it_is_the_last(tmp_path, monkeypatch):
    local = LocalTeam(tmp_path)
    exchange, waits = Exchange(THERE, local.team.engine, SimpleNamespace(stores=True)), []

    def begin(seconds):
        waits.append(seconds)
        raise HELD

    with monkeypatch.context() as patch:
        patch.setattr(local.team.engine.db, "begin", begin)
        for step in (exchange.step, exchange.step, exchange.leave):
            with pytest.raises(Locked):
                step(0)
    local.close()
    assert [seconds < 1 for seconds in waits] == [True, True, False]


def test_a_lock_that_is_held_is_a_failure_only_after_as_long_as_a_command_waits():
    failures = Failures()
    assert not any(failures.add(HELD, now) for now in range(10))
    failures.note_success()
    assert [now for now in range(10, 22) if failures.add(HELD, now)] == [20]
    assert failures.lasting_cause(22) == ""
    failures.add(HELD, 22)
    assert failures.lasting_cause(22) == str(HELD)
    failures.add(Locked("it", holder=7, seconds=1), 23)
    assert "for over 10 s" in failures.lasting_cause(23)
    failures.note_success()
    assert failures.lasting_cause(23) == ""
