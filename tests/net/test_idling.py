"""An idle link opens a transaction for its own heartbeat, and not for each one that it hears."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from teammates import Team
from teammates.engine.machines import streams
from teammates.net.envelopes import Credential, Echo, Envelope
from teammates.net.exchange import Exchange

THERE = Credential("b" * 32, "there", "theirs", 1)


@pytest.fixture
def idle(tmp_path):
    """An exchange whose one other machine has acknowledged everything, and that machine's next heartbeat."""
    with Team("forex", tmp_path, create=True, start_link=False) as team:
        with team.engine as tx:
            streams.register_link(tx, "a" * 32, team.new_bell().name)
            store = tx.settings.store
        wire = SimpleNamespace(stores=False, ready=lambda _: True, send=lambda *_: None)
        exchange = Exchange(Credential("a" * 32, "here", store, 1), team.engine, wire)
        exchange.received(THERE, None, 0)
        exchange.step(0)
        heartbeat = Envelope(store, 1, Echo(1, 1, 0), (0, 0), 0)
        assert exchange.received(THERE, heartbeat, 1)
        exchange.step(1)
        mail = exchange.remotes[THERE.machine].flows[0]
        tag = team.engine.read(lambda tx: tx.db.value("tag_of", THERE.machine, 0, mail.written))
        heartbeat = replace(heartbeat, stamp=2, cursors=(mail.written, 0), tags=(tag or 0, 0))
        exchange.received(THERE, heartbeat, 2)
        exchange.step(2)
        yield exchange, replace(heartbeat, stamp=5, echo=Echo(1, 3, 2))


def test_a_heartbeat_with_no_news_needs_no_step_and_still_counts_as_a_sign_of_life(idle):
    exchange, heartbeat = idle
    assert not exchange.received(THERE, heartbeat, 5)
    for now in (6, 9, 12):
        exchange.step(now)
    assert exchange.remotes[THERE.machine].reachable


@pytest.mark.parametrize(
    "news", [{"goodbye": True}, {"hurry": True}, {"echo": None}, {"cursors": (99, 0)}, {"acked": (1, 0)}], ids=str
)
def test_a_heartbeat_with_news_needs_a_step(idle, news):
    exchange, heartbeat = idle
    assert exchange.received(THERE, replace(heartbeat, **news), 5)
