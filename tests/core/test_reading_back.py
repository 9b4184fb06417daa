"""Reading receipts, threads, inboxes and history, and pruning the history."""

import os

import pytest

from core.local import DAY, HOUR, crash, logged
from core.probes import effects, prune, receipt
from teammates import Refused
from teammates.protocol import limits


def read_note(member, text, **options):
    note = member.tell(member.name, text, **options)
    member.mark_seen([note.id])
    return note


def test_a_receipt_says_when_a_request_was_first_seen_and_only_if_it_was(local, ana, bo):
    read, unread = ana.ask("bo", "x"), ana.ask("bo", "y", deadline=10)
    bo.read(read.id)
    local.now += 10
    bo.reply("on it", read.id, "update")
    assert (receipt(local, read).seen_at, receipt(local, unread).seen_at) == (local.now - 10, None)
    assert local.state(unread) == "timed_out"


def test_a_request_that_was_read_out_of_turn_shows_no_place_in_line(local, ana, bo):
    requests = [ana.ask("bo", "x"), ana.ask("bo", "y")]
    bo.read(requests[1].id)
    assert [receipt(local, it).position for it in requests] == [1, None]


def test_showing_a_queued_request_notices_that_its_worker_has_crashed(local, ana):
    bo = local.agent("bo")
    request = ana.ask("bo", "x")
    crash(bo)
    with effects(local) as seen:
        local.team.show(request.id)
    assert seen.log == [("offline", "bo", None, "crashed")]


def test_a_reply_leads_to_the_whole_thread_of_its_request(local, ana, bo):
    answer = bo.reply("y", ana.ask("bo", "x").id)
    assert [it.body for it in local.team.thread(answer.id)] == ["x", "y"]


def test_waits_give_each_unread_answer_in_the_order_of_answering_and_then_the_last(local, ana, bo, cy):
    request = ana.ask("bo,cy", "x")
    for worker in (cy, bo):
        local.now += 1
        worker.reply("y", request.id)
    assert [ana.wait(request.id, 0).sender for _ in range(3)] == ["cy", "bo", "bo"]


@pytest.mark.parametrize("sender", ["abe", "zed"])
def test_a_filter_on_an_unknown_sender_is_refused(ana, sender):
    with pytest.raises(Refused, match=sender):
        ana.inbox(sender=sender)


def test_the_log_tells_listing_an_inbox_from_reading_it(local, ana, bo):
    bo.tell("ana", "x")
    ana.inbox(), ana.inbox(mark_read=True)
    assert logged(local, "inbox") == ["listed 1", "read 1"]


def test_history_since_a_time_leaves_out_what_was_sent_while_the_clock_was_behind(local, ana):
    for text, seconds in (("first", 0), ("behind", -HOUR), ("last", HOUR)):
        local.now += seconds
        ana.tell("ana", text)
    assert [it.body for it in local.team.messages(since=local.now - 1)] == ["first", "last"]


@pytest.mark.parametrize(("first_is_ahead_by", "pruned"), [(0, 0), (1, 1)])
def test_pruning_stops_at_a_young_message_unless_that_is_dated_in_the_future(local, ana, first_is_ahead_by, pruned):
    read_note(ana, "first")
    local.now -= DAY
    read_note(ana, "seems old"), read_note(ana, "newest")
    local.now += DAY - first_is_ahead_by
    assert prune(local, HOUR).messages == pruned


def test_pruning_reports_messages_as_its_first_half_and_the_log_as_its_second(local, ana, monkeypatch):
    monkeypatch.setattr(limits, "BATCH", 1)
    for _ in range(3):
        read_note(ana, "x")
    while local.team.last_event() < 21:
        ana.auto("on")
    local.now += DAY
    steps = [(1, 0, 0.25), (2, 0, 0.5), (2, 10, 0.75), (2, 20, 1), (2, 20, 1)]
    assert list(local.team.prune(local.now)) == steps


def test_pruning_that_is_broken_off_has_deleted_the_files_of_what_it_pruned(local, ana):
    note = read_note(ana, "x", attach=[__file__])
    read_note(ana, "newest")
    local.now += DAY
    assert next(local.team.prune(local.now, really=True)).messages == 1
    assert not os.path.exists(note.attachments[0].path)


def test_twenty_breaches_of_one_rule_are_reported_at_most(local, ana, tmp_path):
    (tmp_path / "plan").touch()
    for _ in range(2):
        for file in ana.tell("ana", "x", attach=["plan"] * 11).attachments:
            os.unlink(file.path)
    assert [it.rule for it in local.team.breaches()] == ["missing_file"] * 20
