"""Attachments and results on their way to another machine, and those that cannot arrive."""

import errno
import os
from pathlib import Path

import pytest

from core.local import DAY, Wire, logged, unread, woken_with
from teammates.engine.machines import streams, transfers
from teammates.protocol.limits import BODY_BYTES, CHUNK_BYTES, SPARE_BYTES
from teammates.protocol.records import Chunk
from teammates.store import files

DATA = bytes(range(251)) * 1100  # three chunks
CHANGED = "the sender's copy of it was changed or deleted"
NO_ROOM = "there was no room for it on the recipient's disk"


@pytest.fixture
def wire(tmp_path):
    with Wire.of(tmp_path, 2) as wire:
        yield wire


@pytest.fixture
def ana(wire, tmp_path):
    (tmp_path / "plan").write_bytes(DATA)
    return wire.a.member("ana")


def kept(local):
    """The files in a store, by name."""
    return {it.name: it.read_bytes() for it in Path(local.team.root, "files").rglob("*") if it.is_file()}


def rewrite(message, data):
    path = Path(message.attachments[0].path)
    path.unlink(missing_ok=True)
    if data is not None:
        path.write_bytes(data)


def test_files_of_any_size_arrive_whole_and_read_only(wire, ana, bo, tmp_path):
    contents = {"empty": b"", "exact": DATA[:CHUNK_BYTES], "over": DATA[: CHUNK_BYTES + 1]}
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    note = ana.tell("bo", "x", attach=list(contents))
    assert [fields[1:4] for _, fields in wire.waiting("a", "b", 1)] == [
        [0, "empty", 0],
        [1, "exact", 0],
        [2, "over", 0],
        [2, "over", CHUNK_BYTES],
    ]
    wire.flush(stream_kinds=[0])
    for _ in range(4):
        assert unread(bo) == []
        wire.carry("a", "b", 1, most_bytes=1)
    assert (kept(wire.b), unread(bo)) == (contents, ["x"])
    assert [(os.stat(it.path).st_mode & 0o777, it.missing) for it in bo.show(note.id).attachments] == [
        (0o400, None)
    ] * 3


def test_a_file_may_come_before_its_message(wire, ana, bo):
    ana.tell("bo", "x", attach=["plan"])
    wire.flush(stream_kinds=[1])
    wire.flush(stream_kinds=[0])
    assert (kept(wire.b), unread(bo)) == ({"plan": DATA}, ["x"])


def test_a_file_holds_up_no_other_senders_mail(wire, ana, bo):
    ana.tell("bo", "first", attach=["plan"])
    ana.tell("bo", "second")
    wire.a.member("cy").tell("bo", "other")
    wire.flush(stream_kinds=[0])
    assert unread(bo) == ["other"]
    wire.flush()
    assert unread(bo) == ["other", "first", "second"]


@pytest.mark.parametrize("data", [DATA[:-1], DATA + b"!", DATA[::-1], None], ids=["short", "long", "other", "gone"])
def test_a_request_whose_file_was_changed_is_a_dead_letter_that_retry_revives(wire, ana, bo, data):
    request = ana.ask("bo", "x", attach=["plan"])
    ana.tell("bo", "later")
    rewrite(request, data)
    wire.flush()
    why = f'The question {request.id} from ana to bo ended as dead: its file "plan" did not arrive: {CHANGED}.'
    assert (woken_with(ana), unread(bo), os.listdir(f"{wire.b.team.root}/files")) == ([why], ["later"], [])
    assert unread(wire.a.human()) == [f"For ana: {why} `team retry {request.id}` revives it."]
    rewrite(request, DATA)
    ana.retry(request.id)
    wire.flush()
    assert (bo.recv(0).message.id, kept(wire.b)) == (request.id, {"plan": DATA})


@pytest.mark.parametrize("short_by", [0, 1])
def test_a_file_must_leave_room_for_mail(wire, ana, bo, monkeypatch, short_by):
    def free_bytes(root):
        return len(DATA) + SPARE_BYTES - short_by - len(kept(wire.b).get("plan", b""))

    note = ana.tell("bo", "x", attach=["plan"])
    ana.tell("bo", "later")
    with monkeypatch.context() as patch:
        patch.setattr(files, "free_bytes", free_bytes)
        wire.flush()
    dead = f'The note {note.id} is a dead letter: its file "plan" did not arrive: {NO_ROOM}.'
    assert (unread(wire.a.human()), unread(bo)) == (([dead], ["later"]) if short_by else ([], ["x", "later"]))
    assert [it.id for it in ana.retry()] == [note.id] * short_by
    wire.flush()
    assert (kept(wire.b), wire.a.state(note)) == ({"plan": DATA}, "queued")


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO])
def test_a_write_that_fails_midway_leaves_no_part_of_any_file(wire, ana, bo, monkeypatch, number):
    def write(root, id, place, name, start, data, real=files.write):
        if (place, start) == (0, CHUNK_BYTES):
            raise OSError(number, "out of order")
        return real(root, id, place, name, start, data)

    note = ana.tell("bo", "x", attach=["plan", "plan"])
    monkeypatch.setattr(files, "write", write)
    wire.flush(stream_kinds=[1])
    assert kept(wire.b) == {}
    wire.flush()
    why = "the recipient's machine could not write it: out of order" if number == errno.EIO else NO_ROOM
    receipt = ana.show(note.id).receipts["bo"]
    assert (receipt.state, receipt.reason) == ("dead", f'its file "plan" did not arrive: {why}')


@pytest.mark.parametrize("kind", ["answer", "reject", "fail", "decision"])
def test_a_closing_reply_or_a_decision_arrives_with_its_file_marked_missing(wire, ana, bo, kind, tmp_path):
    (tmp_path / "other").write_text("whole")
    request = bo.ask("ana", "x")
    wire.flush()
    sent = ana.send("bo", "y", kind, re=None if kind == "decision" else request.id, attach=["plan", "other"])
    rewrite(sent, DATA[:-1])
    wire.flush()
    rewrite(sent, DATA)
    got = bo.recv(0).message
    assert (got.id, [it.missing for it in got.attachments]) == (sent.id, [CHANGED, None])
    assert kept(wire.b) == {"other": b"whole"}


@pytest.mark.parametrize("to", ["bo", "bo,cy"])
def test_the_file_of_a_canceled_request_is_not_sent(wire, ana, bo, to):
    wire.a.member("cy")
    request = ana.ask(to, "x", attach=["plan"])
    wire.carry("a", "b", 1, most_bytes=1)
    ana.cancel(request.id)
    assert [fields[3:5] for _, fields in wire.waiting("a", "b", 1)] == [[-1, ""]] * 2
    wire.flush()
    assert (kept(wire.b), unread(bo), unread(ana), wire.a.state(request, "bo")) == ({}, [], [], "canceled")
    assert logged(wire.b, "dropped") == []


def test_the_file_of_a_replaced_decision_is_still_sent(wire, ana, bo):
    old = ana.tell("bo", "x", "decision", attach=["plan"])
    ana.tell("bo", "y", "decision", supersedes=old.id)
    wire.flush()
    assert kept(wire.b) == {"plan": DATA}


def test_a_newcomer_gets_the_files_of_the_decisions(wire, ana, bo):
    ana.tell("bo", "x", "decision", attach=["plan"])
    wire.join("a", wire.add())
    assert kept(wire.c) == {"plan": DATA}


def test_removing_a_machine_clears_away_what_it_had_half_sent(wire, ana, bo):
    ana.tell("bo", "x", attach=["plan"])
    wire.flush(stream_kinds=[0])
    wire.carry("a", "b", 1, most_bytes=1)
    assert kept(wire.b) == {"plan": DATA[:CHUNK_BYTES]}
    wire.remove("a", "b")
    assert (kept(wire.b), unread(bo)) == ({}, [])


def test_a_chunk_never_changes_a_file_that_has_arrived_or_that_another_machine_is_sending(wire, ana, bo):
    wire.join("b", wire.add())
    note = ana.tell("bo", "x", attach=["plan"])
    stray = Chunk(note.id, 0, "plan", 0, "AAAA", 3)
    wire.flush(stream_kinds=[1])
    with wire.b.team.engine as tx:
        transfers.take(tx, "c", stray)
    wire.flush()
    with wire.b.team.engine as tx:
        transfers.take(tx, "a", stray)
        transfers.discard(tx, note.id)
    assert (kept(wire.b), unread(bo)) == ({"plan": DATA}, ["x"])


def test_a_chunk_whose_name_is_a_path_is_passed_over(wire):
    wire.post("a", "b", Chunk("1" * 16, 0, "../x", 0))
    assert logged(wire.b, "dropped") == ["a record from a: an attachment's name is not a plain file name"]


def test_a_batch_of_chunks_is_measured_as_it_travels(wire, ana, bo):
    ana.tell("bo", "x", attach=["plan"])
    two = 2 * (CHUNK_BYTES * 4 // 3)
    with wire.a.team.engine as tx:
        assert [len(streams.outgoing(tx, "b", 1, 0, most)) for most in (0, two - 1, two)] == [1, 1, 2]


def test_a_result_is_stored_once_on_each_machine_and_survives_a_prune_on_its_way(wire, ana, bo):
    cy, body = wire.a.member("cy"), "r" * 100_000
    wire.part("b")
    first = ana.ask("cy", "x")
    parts = [ana.ask("bo", "y", after=[first.id]) for _ in range(3)]
    cy.reply(body, first.id)
    ana.cancel(parts[0].id)
    ana.inbox(mark_read=True)
    wire.a.now += 1
    list(wire.a.team.prune(wire.a.now + DAY, really=True))
    with wire.a.team.engine as tx:
        assert tx.db.run_text("SELECT sum(length(record)) < 5000 FROM outbox") == [(1,)]
        assert sum(body.encode() in it[3] for it in streams.outgoing(tx, "b", 0, 0, 2 * BODY_BYTES)) == 1
    wire.join("a", "b")
    assert [[it[:3] for it in bo.show(part.id).results] for part in parts] == [[(first.id, "cy", body)]] * 3
    for local in wire.machines.values():
        assert local.team.engine.read(lambda tx: tx.db.run_text("SELECT count(*) FROM result")) == [(1,)]


def test_a_file_whose_message_has_gone_leaves_with_nothing_to_write(wire, ana, bo):
    with wire.a.team.engine as tx:
        chunk = transfers.filled(tx, "b", Chunk("0" * 16, 0, "plan", 0, size=4))
    with wire.b.team.engine as tx:
        transfers.take(tx, "a", chunk)
    assert kept(wire.b) == {}


def test_a_file_that_found_no_room_is_taken_when_it_begins_again(wire, ana, bo, monkeypatch):
    note = ana.tell("bo", "x", attach=["plan"])
    with monkeypatch.context() as full:
        full.setattr(files, "free_bytes", lambda root: 0)
        wire.flush(stream_kinds=[1])
    for start in range(0, len(DATA), CHUNK_BYTES):
        with wire.a.team.engine as here, wire.b.team.engine as there:
            transfers.take(there, "a", transfers.filled(here, "b", Chunk(note.id, 0, "plan", start, size=len(DATA))))
    wire.flush()
    assert kept(wire.b) == {"plan": DATA}


@pytest.mark.parametrize("original", ["is gone", "goes on"])
def test_a_file_arrives_whole_when_a_copy_of_its_senders_machine_sends_it_too(wire, ana, bo, original):
    ana.tell("bo", "x", attach=["plan"])
    backup = wire.back_up("a")
    wire.carry("a", "b", 1, most_bytes=1)
    wire.part("a")
    wire.start_copy(backup, "a")
    wire.join("b", "c", stream_kinds=[0])
    wire.carry("c", "b", 1, most_bytes=1)
    if original == "goes on":
        wire.part("c")
        wire.join("a", "b")
    wire.flush()
    assert (kept(wire.b), unread(bo)) == ({"plan": DATA}, ["x"])
