"""An engine's transactions: how they nest and fail, whom they wake, and when they start a link."""

import os
import shutil
import time

import pytest

from core.crew import HOUR, unread
from core.histories.inside import is_rung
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
    monkeypatch.setattr("teammates.engine.engine.start_link", started.append)
    return started


def test_what_an_inner_transaction_sends_has_arrived_when_it_ends(crew):
    bo = Member("bo", crew.team)
    with crew.team.engine:
        with crew.team.engine as tx:
            notices.send(tx, tx.member("bo"), "x")
        assert unread(bo) == ["x"]


def test_a_search_by_time_finds_what_was_sent_before_the_clock_was_set_back(crew, ana, bo):
    start = crew.now
    for minutes in (1, 2, 60, 3, 4, 5, 6, 7, 8, 9, 61):
        crew.now = start + 60 * minutes
        ana.tell("bo", f"at {minutes}")
    assert [it.body for it in crew.team.history(since=start + HOUR / 2)] == ["at 60", "at 61"]


def test_mail_that_is_sent_at_one_moment_does_not_slow_a_search_by_time(crew, ana, bo):
    costs = []
    for _ in range(2):
        for _ in range(20):
            ana.tell("bo", "x")
        costs.append(steps(crew, lambda: crew.team.history(since=crew.now + 1)))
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
        (lambda tx: tx.recheck("ana", announce=True), True),
        (lambda tx: tx.to_ring.add("ana"), True),
    ],
    ids=["none", "an event", "a status", "mail"],
)
def test_a_listener_is_woken_by_any_news_but_not_by_the_links_tick(crew, ana, news, is_heard):
    bell = crew.team.listen()
    bell.drain()
    crew.now += 1
    with crew.team.engine as tx:
        streams.tick(tx)
        news(tx)
    assert is_rung(bell) == is_heard


def test_a_reader_does_not_wait_for_a_writer(crew, ana):
    with ana.team.engine:
        start = time.monotonic()
        assert [it.name for it in crew.team.roster()] == ["ana"]
        assert time.monotonic() - start < 1.5


def test_a_live_link_is_woken_only_when_it_has_something_to_send_and_no_other_is_started(crew, started):
    bell = crew.team.new_bell()
    with crew.team.engine as tx:
        streams.register_link(tx, "a", bell.token)
        streams.switch(tx, True)
        meeting.meet(tx, "b", "store", "b")
    bell.drain()
    with crew.team.engine as tx:
        streams.tick(tx)
    assert not is_rung(bell)
    with crew.team.engine as tx:
        tx.post("b", Shared("ana", "x"))
    assert (is_rung(bell), started) == (True, [])


def test_a_plain_engine_makes_its_team_and_starts_its_link(tmp_path, started):
    root = str(tmp_path / "home" / "t")
    engine = Engine(root)
    with engine as tx:
        streams.switch(tx, True)
    engine.close()
    assert (os.path.exists(f"{root}/team.db"), started) == (True, [root])


def test_a_transaction_that_cannot_begin_leaves_the_lock_to_others(crew):
    with Team("t", crew.home, clock=lambda: 1 / 0) as team:
        with pytest.raises(ZeroDivisionError), team.engine:
            pass
        with crew.team.engine.within(0.1) as tx:
            assert tx.now == crew.now


def test_a_store_that_cannot_roll_back_says_why(crew):
    with pytest.raises(TeamError) as caught, crew.team.engine:
        crew.team.engine.db.close()
        raise ValueError
    assert caught.value.code == "closed"


def test_every_read_of_a_closed_team_says_that_it_is_closed(crew):
    crew.team.close()
    for _ in range(2):
        with pytest.raises(TeamError) as caught:
            crew.team.roster()
        assert caught.value.code == "closed"


def test_a_bell_that_cannot_be_made_is_an_error_of_the_team(crew):
    shutil.rmtree(f"{crew.team.root}/bells")
    with pytest.raises(TeamError) as caught:
        crew.team.new_bell()
    assert caught.value.code == "io"


def test_text_that_cannot_be_stored_is_refused_with_its_first_hundred_characters(crew):
    with refused(crew, "not_text", f"'{'x' * 100}' is not valid UTF-8."), crew.team.engine as tx:
        tx.log("shared", detail="x" * 101 + "\ud800")
