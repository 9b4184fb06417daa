"""What a machine does for another that is lost, comes back or is removed, and what it leaves undone."""

import pytest

from core.local import DAY, HOUR, MINUTE, deliver, unread, woken_with
from core.machines.by_hand import hear
from teammates.engine.machines import reaching, streams
from teammates.protocol.records import Mail, Target


def receipts(local, message):
    return {name: (it.state, it.reason) for name, it in local.team.show(message.id).receipts.items()}


# Losing a machine, and finding it again


def test_the_next_timer_is_two_minutes_off_as_soon_as_a_workers_machine_is_lost(wire, ana, bo):
    ana.ask("bo", "x"), wire.flush(), wire.later(HOUR)
    with wire.a.team.engine as tx:
        reaching.set_reachable(tx, "b", False)
        assert wire.a.team.until_due() == 2 * MINUTE


@pytest.mark.parametrize(("back", "still_away"), [("b", "cy"), ("c", "bo")])
def test_a_machine_that_returns_takes_back_only_the_warning_about_its_own_member(wire, ana, bo, back, still_away):
    wire.c.member("cy"), wire.flush()
    ana.ask("bo", "x"), ana.ask("cy", "x"), wire.flush()
    wire.part("a"), wire.later(2 * MINUTE)
    wire.join("a", back)
    assert [body.partition(",")[0] for body in unread(ana)] == [f"{still_away} cannot be reached"]


def test_mail_waits_for_fifteen_seconds_from_the_moment_that_a_link_starts(wire, ana):
    bo = wire.b.agent("bo")
    wire.flush(), ana.ask("bo", "x"), wire.flush()
    with bo.team.engine as tx:
        streams.register_link(tx, "b", "1-none")
        assert deliver(bo) == []
    wire.b.now += 14
    assert deliver(bo) == []
    wire.b.now += 1
    assert len(deliver(bo)) == 1


def test_a_machine_is_unreachable_once_the_link_has_been_silent_for_over_ten_seconds(wire, ana, bo):
    with wire.a.team.engine as tx:
        streams.switch(tx, True)
    wire.a.now += 10
    assert wire.a.status("bo") != "unreachable"
    wire.a.now += 1
    assert wire.a.status("bo") == "unreachable"


# Removing it


def test_a_request_that_fails_with_its_workers_machine_has_had_one_attempt(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush(), wire.remove("b", "a")
    receipt = ana.show(request.id).receipts["bo"]
    assert (receipt.state, receipt.attempt) == ("failed", 1)


@pytest.mark.parametrize(("done", "busy"), [("bo", "cy"), ("cy", "bo")])
def test_adopting_a_request_keeps_the_receipt_of_a_worker_that_had_answered(wire, ana, done, busy):
    workers = {name: wire.b.member(name) for name in (done, busy)}
    wire.flush()
    request = ana.ask("bo,cy", "x")
    wire.flush(), workers[done].reply("y", request.id), wire.flush()
    wire.part("a"), wire.move("ana"), wire.remove("a", "b")
    assert receipts(wire.b, request) == {done: ("answered", None), busy: ("queued", None)}


def test_a_moved_asker_hears_only_of_the_time_out_whose_reason_outlasts_a_removal(wire, ana, bo):
    request = ana.ask("bo", "x", deadline=100)
    wire.flush(), wire.part("a")
    moved = wire.move("ana")
    assert (unread(moved), moved.show(request.id).body) == ([], "x")
    wire.later(100)
    assert woken_with(moved) == [f"The question {request.id} from ana to bo ended as timed_out: its deadline passed."]
    wire.remove("a", "b"), wire.flush()
    assert (receipts(wire.b, request), woken_with(moved)) == ({"bo": ("timed_out", "its deadline passed")}, [])


@pytest.mark.parametrize("absence", [0, 2 * DAY])
def test_an_ending_is_told_to_its_asker_in_its_new_place_however_late_it_moves(wire, ana, bo, absence):
    request = ana.ask("bo", "x")
    wire.flush(), wire.part("a"), bo.resolve(request.id, "cannot"), wire.later(absence)
    moved = wire.move("ana")
    assert woken_with(moved) == [f'The question {request.id} from ana to bo ended as resolved: bo said "cannot".']


def test_an_asker_whose_move_is_heard_of_only_after_a_removal_is_told_that_its_request_was_canceled(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush(), wire.part("b")
    moved = wire.move("ana")
    wire.remove("a", "b", "c"), wire.join("b", "c")
    told = f"The question {request.id} from ana to bo ended as canceled: the machine a was removed."
    assert woken_with(moved) == [told]


# Passing on unread mail


@pytest.mark.parametrize("reaches_the_asker", [False, True])
def test_a_moved_asker_gets_an_answer_once_although_its_workers_machine_is_lost(wire, ana, bo, reaches_the_asker):
    request = ana.ask("bo", "x")
    wire.flush()
    moved = wire.move("ana")
    if not reaches_the_asker:
        wire.part("b", "c")
    bo.reply("y", request.id), wire.flush()
    wire.part("b"), wire.flush(), wire.later(DAY)
    assert unread(moved) == ["y" if reaches_the_asker else "Before you moved, this answer came from bo:\n\ny"]


@pytest.mark.parametrize("reaches_the_asker", [False, True])
def test_an_answer_that_was_sent_again_after_its_asker_comes_once_although_only_the_old_machine_is_heard(
    wire, ana, bo, reaches_the_asker
):
    request = ana.ask("bo", "x")
    wire.flush(), wire.part("a"), bo.reply("y", request.id)
    moved = wire.c.member("ana", join=False)
    moved.join(takeover=True), wire.carry("c", "b")
    if not reaches_the_asker:
        wire.part("b", "c")
    wire.join("a", "b"), wire.join("a", "c"), wire.flush(), wire.later(DAY), wire.later(DAY)
    assert unread(moved) == ["y" if reaches_the_asker else "Before you moved, this answer came from bo:\n\ny"]


@pytest.mark.parametrize("has_read", [False, True])
def test_an_answer_that_was_quoted_comes_once_although_its_machine_returns(wire, ana, bo, has_read):
    wire.c.member("cy"), wire.flush()
    request = ana.ask("bo,cy", "x")
    wire.flush(), bo.reply("y", request.id), wire.flush(), wire.part("b")
    moved = wire.move("ana")
    told = woken_with(moved) if has_read else []
    wire.join("a", "b", "c")
    assert told + woken_with(moved) == ["Before you moved, this answer came from bo:\n\ny" if has_read else "y"]
    moved.cancel(request.id), wire.flush()  # One answer and its quotation are not the endings of two workers.
    assert (wire.a.state(request, "bo"), wire.a.state(request, "cy")) == ("answered", "canceled")


def test_an_answer_that_was_quoted_comes_once_to_a_machine_that_never_had_its_request(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush(), bo.reply("y", request.id), wire.flush(), wire.part("b")
    moved = wire.move("ana")
    assert len(woken_with(moved)) == 1
    wire.join("a", "b", "c")
    assert woken_with(moved) == []


@pytest.mark.parametrize("order", ["reply move", "move reply"])
@pytest.mark.parametrize(("first", "second"), ["ca", "cd", "ba", "bd"])
def test_an_answer_that_was_read_is_not_quoted_after_a_second_move(wire, ana, bo, order, first, second):
    wire.join("a", "b", "c", wire.add())
    request = ana.ask("bo", "x")
    wire.flush()
    for step in order.split():
        if step == "move":
            moved = wire.move("ana", first)
        else:
            bo.reply("y", request.id), wire.flush()
    assert woken_with(moved) == ["y"]
    moved.close(), wire.flush()
    again = wire.move("ana", second)
    wire.part("b"), wire.later(DAY)
    assert unread(again) == []


def test_an_unread_answer_is_quoted_to_an_asker_who_has_moved_back_when_its_machine_is_lost(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush(), bo.reply("y", request.id), wire.flush(), wire.part("b", "c"), wire.move("ana")
    back = wire.a.member("ana", join=False)
    back.join(takeover=True), wire.part("b")
    assert len(woken_with(back)) == 1
    wire.join("a", "b", "c"), wire.later(DAY)
    assert unread(back) == []


@pytest.mark.parametrize(("first", "second"), ["ba", "bc", "ca"])
def test_an_unread_answer_is_quoted_after_a_second_move_that_its_machine_never_hears_of(wire, ana, bo, first, second):
    request = ana.ask("bo", "x")
    wire.flush(), wire.move("ana", first), wire.part("b", "c"), bo.reply("y", request.id), wire.flush()
    wire.part("b")
    again = wire.move("ana", second)
    wire.remove("b", "a", "c"), wire.flush(), wire.later(DAY)
    assert unread(again) == ["Before you moved, this answer came from bo:\n\ny"]


def test_an_answer_that_was_quoted_still_brings_its_file(wire, ana, bo, tmp_path):
    (tmp_path / "file").write_text("z")
    request = ana.ask("bo", "x")
    wire.flush(), bo.reply("y", request.id, attach=[tmp_path / "file"]), wire.flush(), wire.part("b")
    moved = wire.move("ana")
    assert len(woken_with(moved)) == 1
    wire.join("a", "b", "c")
    assert [file.missing for file in moved.recv(0).message.attachments] == [None]


@pytest.mark.parametrize("has_read", [False, True])
def test_a_note_that_was_quoted_comes_once_although_its_machine_returns(wire, ana, bo, has_read):
    bo.tell("ana", "x"), wire.flush(), wire.part("b")
    moved = wire.move("ana")
    told = [moved.recv(0, notes=True).message.body] if has_read else []
    wire.join("a", "b", "c")
    assert told + unread(moved) == ["Before you moved, this note came from bo:\n\nx" if has_read else "x"]


@pytest.mark.parametrize("absence", [0, 2 * DAY])
@pytest.mark.parametrize("moves", ["a", "d", "dc", "ad"])
@pytest.mark.parametrize("kind", ["note", "answer"])
def test_what_was_quoted_comes_once_although_its_reader_moves_on(wire, ana, bo, kind, moves, absence):
    wire.join("a", "b", "c", wire.add())
    request = ana.ask("bo", "x")
    wire.flush()
    bo.tell("ana", "y") if kind == "note" else bo.reply("y", request.id)
    wire.flush(), wire.part("b")
    reader = wire.move("ana")
    assert reader.recv(0, notes=True).message.body == f"Before you moved, this {kind} came from bo:\n\ny"
    reader.close(), wire.flush(), wire.later(absence)
    for machine in moves:
        reader = wire.move("ana", machine)
    wire.join(*"abcd"), wire.later(MINUTE)
    assert [body for body in unread(reader) if body.endswith("y")] == []


@pytest.mark.parametrize("last", "bd")
def test_an_ending_that_the_workers_machine_told_comes_once_although_the_asker_moves_on(wire, ana, bo, last):
    wire.join("a", "b", "c", wire.add())
    request = ana.ask("bo", "x")
    wire.flush(), wire.part("a")
    reader = wire.move("ana")
    bo.resolve(request.id, "no"), wire.flush()
    assert len(woken_with(reader)) == 1
    reader.close(), wire.flush()
    reader = wire.move("ana", last)
    wire.join(*"abcd"), wire.later(MINUTE)
    assert unread(reader) == []


def test_what_was_read_after_a_move_away_and_back_does_not_come_again(wire, ana, bo):
    wire.part("b"), wire.move("ana")
    back = wire.move("ana", "a")
    note = bo.tell("ana", "x")
    wire.carry("b", "a"), wire.later(MINUTE)
    assert back.recv(0, notes=True).message.id == note.id
    wire.join("a", "b", "c")
    assert (unread(back), wire.b.state(note, "ana")) == ([], "seen")


def test_mail_that_arrives_after_its_reader_has_moved_is_not_queued_at_the_old_machine(wire, ana, bo):
    note = bo.tell("ana", "x")
    wire.c.member("ana", join=False).join(takeover=True)
    wire.carry("c", "a"), wire.carry("b", "a")
    assert wire.a.team.show(note.id).receipts == {}


def test_a_note_that_has_followed_its_reader_is_not_quoted_too(wire, ana, bo):
    bo.tell("ana", "x"), wire.flush(), wire.part("a")
    moved = wire.move("ana")
    wire.join("a", "c")
    assert unread(moved) == ["x"]


def test_the_first_200_000_characters_of_a_note_are_passed_on_when_its_machine_is_lost(wire, ana, bo):
    bo.tell("ana", "x" * 200_001), wire.flush(), wire.part("b", "c")
    moved = wire.move("ana")
    assert unread(moved) == []
    wire.part("b"), wire.flush()
    assert [(body.rstrip("x"), body.count("x")) for body in unread(moved)] == [
        ("Before you moved, this note came from bo:\n\n", 200_000)
    ]


def test_neither_a_decision_nor_an_update_is_passed_on(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush()
    bo.tell("ana", "MySQL", "decision"), bo.send("ana", "nearly", "update", re=request.id)
    wire.flush(), wire.part("b")
    assert unread(wire.move("ana")) == []


def test_a_note_that_was_refused_is_not_passed_on_to_the_next_holder_of_the_name(wire, ana, bo):
    bo.tell("ana", "x"), ana.leave()
    wire.carry("b", "a")
    wire.part("b")
    heir = wire.move("ana")
    wire.later(DAY)
    assert unread(heir) == []


@pytest.mark.parametrize("reader", ["al", "zed"])
def test_an_answer_is_passed_on_to_nobody_but_its_asker(wire, ana, bo, reader):
    member = wire.a.member(reader)
    request = ana.ask("bo", "x")
    wire.flush()
    answer = bo.reply("y", request.id)
    wire.part("b")
    hear(wire.a, "b", Mail(answer._replace(receipts={}), (Target(reader),)))
    assert (unread(member), unread(wire.move(reader))) == (["y"], [])


def test_a_quotation_has_the_subject(wire, ana, bo):
    bo.tell("ana", "x", subject="y"), wire.flush(), wire.part("b")
    assert unread(wire.move("ana")) == ['Before you moved, this note came from bo, with the subject "y":\n\nx']


@pytest.mark.parametrize("new", [[], ["y"]])
def test_a_note_that_is_called_off_takes_its_quotation_with_it(wire, ana, bo, new):
    note = bo.tell("ana", "x")
    wire.flush(), wire.part("b")
    moved = wire.move("ana")
    bo.tell("ana", "y", supersedes=note.id) if new else bo.cancel(note.id)
    wire.join("a", "b", "c")
    assert unread(moved) == new


@pytest.mark.parametrize(("moves", "is_removed"), [("d", False), ("d", True), ("dc", False)])
@pytest.mark.parametrize("kind", ["note", "answer"])
def test_an_unread_quotation_follows_its_reader_once_although_the_machine_that_made_it_is_lost(
    wire, ana, bo, kind, moves, is_removed
):
    wire.join("a", "b", "c", wire.add())
    request = ana.ask("bo", "x")
    wire.flush()
    bo.tell("ana", "y") if kind == "note" else bo.reply("y", request.id)
    wire.flush(), wire.part("b"), wire.move("ana"), wire.part("a")
    if is_removed:
        wire.remove("a", *"bcd")
    for machine in moves:
        reader = wire.move("ana", machine)
    assert reader.recv(0, notes=True).message.body == f"Before you moved, this {kind} came from bo:\n\ny"
    wire.join(*("bcd" if is_removed else "abcd")), wire.later(MINUTE)
    assert [body for body in unread(reader) if body.endswith("y")] == []


def test_prune_keeps_unread_mail_that_may_yet_have_to_be_quoted(wire, ana, bo):
    bo.tell("ana", "x"), wire.flush(), wire.part("b", "c")
    moved = wire.move("ana")
    prune(wire, wire.a), wire.part("b"), wire.flush()
    assert unread(moved) == ["Before you moved, this note came from bo:\n\nx"]


def test_prune_keeps_an_ending_that_its_asker_has_not_been_told(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush(), wire.part("a"), bo.resolve(request.id, "no"), wire.later(2 * DAY), prune(wire, wire.b)
    assert len(woken_with(wire.move("ana"))) == 1


def prune(wire, local):
    local.member("al").tell("al", "the newest message stays"), wire.later(HOUR)
    list(local.team.prune(local.now, really=True))
