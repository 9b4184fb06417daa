"""An engine's transactions: how they nest and fail, whom they wake, and when they start a link."""

import os
import shutil
import time

import pytest

from core.histories.inside import is_rung
from core.local import HOUR, unread
from core.probes import refused, steps
from teammates import Member, Team, TeamError
from teammates.engine.engine import Engine
from teammates.engine.machines import meeting, streams
from teammates.engine.mail import notices
from teammates.protocol.team_records import Shared


@pytest.fixture
def started(monkeypatch):
    """The folders for which a link would have been started."""
    started = []
    monkeypatch.setattr("teammates.engine.background.start_link", started.append)
    return started


def test_what_an_inner_transaction_sends_has_arrived_when_it_ends(local):
    bo = Member("bo", local.team)
    with local.team.engine:
        with local.team.engine as tx:
            notices.send(tx, tx.member("bo"), "x")
        assert unread(bo) == ["x"]


def test_a_search_by_time_finds_what_was_sent_before_the_clock_was_set_back(local, ana, bo):
    start = local.now
    for minutes in (1, 2, 60, 3, 4, 5, 6, 7, 8, 9, 61):
        local.now = start + 60 * minutes
        ana.tell("bo", f"at {minutes}")
    assert [it.body for it in local.team.history(since=start + HOUR / 2)] == ["at 60", "at 61"]


def test_mail_that_is_sent_at_one_moment_does_not_slow_a_search_by_time(local, ana, bo):
    costs = []
    for _ in range(2):
        for _ in range(20):
            ana.tell("bo", "x")
        costs.append(steps(local, lambda: local.team.history(since=local.now + 1)))
    assert costs[1] <= costs[0] + 5


def test_a_team_that_does_not_exist_refuses_only_a_transaction_that_has_someone_to_wake(tmp_path):
    with Team("none", tmp_path) as team:
        with team.engine:
            pass
        with pytest.raises(TeamError, match="none"), team.engine as tx:
            tx.to_ring.add("ana")


@pytest.mark.parametrize(
    ("news", "is_heard"),
    [
        (lambda tx: None, False),
        (lambda tx: tx.log("pause"), True),
        (lambda tx: tx.recheck("ana", broadcast=True), True),
        (lambda tx: tx.to_ring.add("ana"), True),
    ],
    ids=["none", "an event", "a status", "mail"],
)
def test_a_listener_is_woken_by_any_news_but_not_by_the_links_tick(local, ana, news, is_heard):
    bell = local.team.listen()
    bell.drain()
    local.now += 1
    with local.team.engine as tx:
        streams.tick(tx)
        news(tx)
    assert is_rung(bell) == is_heard


def test_a_reader_does_not_wait_for_a_writer(local, ana):
    with ana.team.engine:
        start = time.monotonic()
        assert [it.name for it in local.team.roster()] == ["ana"]
        assert time.monotonic() - start < 1.5


def test_a_live_link_is_woken_only_when_it_has_something_to_send_and_no_other_is_started(local, started):
    bell = local.team.new_bell()
    with local.team.engine as tx:
        streams.register_link(tx, "a", bell.name)
        streams.switch(tx, True)
        meeting.meet(tx, "b", "store", "b")
    bell.drain()
    with local.team.engine as tx:
        streams.tick(tx)
    assert not is_rung(bell)
    with local.team.engine as tx:
        tx.post("b", Shared("ana", "x"))
    assert (is_rung(bell), started) == (True, [])


def test_a_plain_engine_makes_its_team_and_starts_its_link(tmp_path, started):
    root = str(tmp_path / "home" / "t")
    engine = Engine(root)
    with engine as tx:
        streams.switch(tx, True)
    engine.close()
    assert (os.path.exists(f"{root}/team.db"), started) == (True, [root])


def test_a_transaction_that_cannot_begin_leaves_the_lock_to_others(local):
    with Team("t", local.home, clock=lambda: 1 / 0) as team:
        with pytest.raises(ZeroDivisionError), team.engine:
            pass
        with local.team.engine.within(0.1) as tx:
            assert tx.now == local.now


def test_a_store_that_cannot_roll_back_says_why(local):
    with pytest.raises(TeamError) as caught, local.team.engine:
        local.team.engine.db.close()
        raise ValueError
    assert caught.value.code == "closed"


def test_every_read_of_a_closed_team_says_that_it_is_closed(local):
    local.team.close()
    for _ in range(2):
        with pytest.raises(TeamError) as caught:
            local.team.roster()
        assert caught.value.code == "closed"


def test_a_bell_that_cannot_be_made_is_an_error_of_the_team(local):
    shutil.rmtree(f"{local.team.root}/bells")
    with pytest.raises(TeamError) as caught:
        local.team.new_bell()
    assert caught.value.code == "io"


def test_text_that_cannot_be_stored_is_refused_with_its_first_hundred_characters(local):
    with refused(local, "not_text", f"'{'x' * 100}' is not valid UTF-8."), local.team.engine as tx:
        tx.log("shared", detail="x" * 101 + "\ud800")
