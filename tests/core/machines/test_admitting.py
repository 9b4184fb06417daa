"""Which records a machine lets in, when, and how they are measured and filled as they leave."""

from pathlib import Path

import pytest

from core.local import HOUR, Wire, logged, synced, unread
from core.machines.by_hand import hear, take_over, written
from teammates.engine.machines import admitting, meeting, streams
from teammates.protocol.limits import BODY_BYTES
from teammates.protocol.records import Asked, Chunk, Mail, Progress, Target

ID = "1" * 16


@pytest.fixture(autouse=True)
def plan(clean_environment):
    Path("plan").write_text("the plan")


def mail(ana, offer=1, **changes):
    """Mail for bo, made from a note of ana's."""
    message = ana.tell("ana", "x")._replace(id=ID, task=ID, receipts={})
    return Mail(message._replace(**changes), (Target("bo", offer),))


def chunks(wire, target):
    return [(it.start, it.data) for it in written(wire, "a", target, Chunk, stream_kind=1)]


# Whose mail it may be


@pytest.mark.parametrize(("author", "kind"), [("al", "notice"), ("zed", "notice"), ("guard", "note")])
def test_a_machine_speaks_in_no_name_but_its_members_and_for_the_guard_only_in_notices(wire, ana, bo, author, kind):
    hear(wire.b, "a", mail(ana, author=author, kind=kind))
    why = f"a record from a: '{author}' is not a name that its machine has held"
    assert (unread(bo), logged(wire.b, "dropped")) == ([], [why])


@pytest.mark.parametrize(
    ("kind", "offer", "is_away", "expected"),
    [("question", 2, True, ["x"]), ("question", 1, True, []), ("note", 2, True, []), ("question", 2, False, [])],
)
def test_a_third_machine_may_only_offer_again_a_request_of_an_absent_one(wire, ana, bo, kind, offer, is_away, expected):
    if is_away:
        wire.part("a", "b")
    hear(wire.b, "c", mail(ana, offer, kind=kind))
    assert (unread(bo), len(logged(wire.b, "dropped"))) == (expected, 1 - len(expected))


@pytest.mark.parametrize("author", ["al", "zed"])
def test_mail_cannot_take_the_id_of_a_message_of_this_machine(wire, ana, bo, author):
    own = wire.b.member(author).tell("bo", "x")
    hear(wire.b, "a", mail(ana, 2, id=own.id))
    assert logged(wire.b, "dropped") == [f"a record from a: the id {own.id} belongs to another message"]


def test_a_copy_of_a_request_is_kept_only_where_its_asker_is(wire, ana):
    wire.flush()
    copy = Asked(mail(ana, kind="question").message)
    hear(wire.c, "b", copy)
    assert (wire.c.team.history(), logged(wire.c, "dropped")) == ([], [])


def test_a_record_that_is_passed_over_is_logged_with_its_machines_name_and_200_characters_of_the_fault(wire):
    store = wire.a.team.engine.read(streams.settings).store
    with wire.b.team.engine as tx:
        meeting.meet(tx, "a", store, "laptop")
        admitting.admit(tx, "a", [b'[0,["%s",[]]]' % (b"X" * 300)])
    assert logged(wire.b, "dropped") == [f"a record from laptop: '{'X' * 199}"]


def test_a_members_times_are_moved_to_the_receivers_clock(wire):
    wire.b.now += HOUR
    wire.a.member("cy").close()
    wire.flush()
    profile = wire.b.team.profile("cy")
    assert (profile.status_at, profile.last_seen) == (wire.b.now, wire.b.now)


# Order


def test_a_repeat_and_a_record_after_a_gap_are_ignored_and_the_rest_is_synced(wire, ana, bo):
    for body in "1234":
        ana.tell("bo", body)
    with wire.a.team.engine as tx:
        one, two, _, four = streams.outgoing(tx, "b", 0, 0, 1 << 20)
    for records in ([one, two], [one], [four]):
        with synced(wire.b) as tx:
            assert streams.receive(tx, "a", 0, records) == two[0]
    assert unread(bo) == ["1", "2"]


def test_a_parked_cancel_never_overtakes_the_offer_that_it_is_for(wire, ana, bo):
    wire.c.member("cy"), wire.flush()
    request = ana.ask("bo,cy", "x", attach=["plan"])
    cy = take_over(wire.b, "cy")
    wire.flush(stream_kinds=[0])
    files = len(wire.in_flight)
    wire.pick_up("a", 1)
    ana.cancel(request.id)
    wire.flush(stream_kinds=[0])
    wire.drop_off(files)
    assert (unread(bo), unread(cy), wire.b.state(request, "cy")) == ([], [], "canceled")


def test_mail_that_was_parked_in_format_1_waits_for_word_that_all_older_files_have_gone_out(wire, ana, bo):
    ana.tell("bo", "x", attach=["plan"])
    wire.flush(stream_kinds=[0])
    with wire.b.team.engine as tx:
        tx.db.run_text("UPDATE parked SET last_chunk = NULL")  # as the migration leaves it
    wire.flush()
    hear(wire.b, "a", Chunk(ID, 0, "-", -1), Chunk(ID, 0, "-", 0), Chunk("0" * 16, 0, "-", 0))
    assert unread(bo) == []
    hear(wire.b, "a", Chunk("0" * 16, 0, "-", -1))
    assert unread(bo) == ["x"]


# Files and results


def test_a_machines_first_file_leaves_its_claims_standing(wire, ana, bo):
    ana.claim("/src/**")
    wire.flush()
    ana.tell("bo", "x", attach=["plan"])
    wire.flush()
    assert [it.glob for it in wire.b.team.claims()] == ["/src/**"]


@pytest.mark.parametrize(("ended", "name", "other"), [("b", "bo", "c"), ("c", "cy", "b")])
def test_a_file_goes_only_to_the_machines_that_still_want_it(wire, ana, bo, ended, name, other):
    wire.c.member("cy"), wire.flush()
    request = ana.ask("bo,cy", "x", attach=["plan"])
    hear(wire.a, ended, Progress(request.id, name, 1, "failed", None, 1, "no"))
    assert (chunks(wire, ended), chunks(wire, other)) == ([(-1, "")], [(0, "dGhlIHBsYW4=")])


def test_the_file_of_an_answer_that_nobody_can_read_is_not_sent(wire, ana, bo):
    request = bo.ask("ana", "x")
    wire.flush()
    answer = ana.send("bo", "y", "answer", re=request.id, attach=["plan"])
    hear(wire.a, "b", Progress(answer.id, "bo", 1, "failed", None, 1, "bo has left the team"))
    assert chunks(wire, "b") == [(-1, "")]


def test_the_chunk_of_a_deleted_file_says_that_it_is_empty(wire, ana, bo):
    file = Path(ana.tell("bo", "x", attach=["plan"]).attachments[0].path)
    file.rename("aside")
    assert chunks(wire, "b") == [(-1, "")]
    Path("aside").rename(file)  # The store must be sound at the end.


@pytest.mark.parametrize("stranger", ["0", "z"])
def test_only_the_machine_that_began_a_file_may_write_to_it(wire, ana, bo, stranger):
    note = ana.tell("bo", "x", attach=["plan"])
    wire.flush(stream_kinds=[1])
    hear(wire.b, stranger, Chunk(note.id, 0, "plan", 0, "AAAA", 3))
    wire.flush()
    assert Path(bo.show(note.id).attachments[0].path).read_text() == "the plan"


def test_short_mail_shares_a_batch_and_a_request_with_results_counts_as_a_whole_body(tmp_path):
    with Wire.of(tmp_path, 2) as wire:
        ana, cy = wire.a.member("ana"), wire.a.member("cy")
        wire.b.member("bo"), wire.flush()
        first = ana.ask("cy", "x")
        ana.tell("bo", "1"), ana.tell("bo", "2"), ana.ask("bo", "3", after=[first.id])
        cy.reply("größer", first.id)
        with wire.a.team.engine as tx:
            short, most, whole = (streams.outgoing(tx, "b", 0, 0, it) for it in (5000, BODY_BYTES, 2 * BODY_BYTES))
        assert (len(short), len(most), len(whole)) == (2, 2, 3)
        assert "größer".encode() in whole[2][3]  # Escapes would make it longer than it was counted.
