"""A folder that was restored or cloned goes on as a new machine. `a` is the original, and `c` its copy."""

import pytest

from core.local import DAY, Wire, deliver, ids, logged, synced, unread, woken_with
from teammates.engine.machines import copies, streams
from teammates.engine.mail import outbound
from teammates.protocol.records import Target


@pytest.fixture
def wire(tmp_path):
    with Wire.of(tmp_path, 2) as wire:
        yield wire


def restore(wire, backup, family="a"):
    """The original is gone. Returns its asker, in the copy."""
    wire.part("a")
    copy = wire.start_copy(backup, family)
    wire.join("b", "c")
    return copy.member("ana")


def clone(wire, backup):
    copy = wire.start_copy(backup, "a")
    wire.join(*"abc")
    return copy


def homes(local):
    return {it.name: "here" if it.local else it.machine for it in local.team.roster()}


def test_a_link_that_starts_again_as_the_same_machine_sends_nothing_again(wire, ana, bo):
    ana.ask("bo", "x")
    wire.flush()
    wire.attach(wire.a, id="a")
    assert wire.waiting("a", "b") == []


def test_becoming_a_new_machine_is_logged_and_on_the_disk(wire):
    with synced(wire.a) as tx:
        streams.register_link(tx, "z", "1-none", "a")
    assert logged(wire.a, "machine")[-1] == "this folder is a copy, and goes on as a new machine"


@pytest.mark.parametrize("family", ["a", ""], ids=["with its key", "without"])
def test_a_restored_machine_keeps_its_history_and_names_and_mail_flows_both_ways(wire, ana, bo, family):
    ana.tell("bo", "before the backup")
    wire.flush()
    bo.inbox(mark_read=True)
    wire.flush()
    backup = wire.back_up("a")
    ana.tell("bo", "after it")
    wire.flush()
    ana = restore(wire, backup, family)
    ana.tell("bo", "restored")
    bo.tell("ana", "welcome")
    wire.flush()
    assert (homes(wire.b), homes(wire.c)) == ({"ana": "c", "bo": "here"}, {"ana": "here", "bo": "b"})
    assert [it.body for it in wire.c.team.history()] == ["before the backup", "restored", "welcome"]
    assert (unread(bo), unread(ana)) == (["after it", "restored"], ["welcome"])


def test_a_restored_machine_takes_back_a_name_that_had_moved_about_or_left_since(wire, ana, bo):
    wire.a.member("cy")
    backup = wire.back_up("a")
    for local in (wire.b, wire.a):
        wire.flush()
        local.member("ana", join=False).join(takeover=True)
    wire.a.member("cy").leave()
    wire.flush()
    restore(wire, backup)
    assert homes(wire.b) == {"ana": "c", "bo": "here", "cy": "c"}


def test_a_restored_machine_leaves_a_name_to_the_machine_that_took_it_since(wire, ana, bo):
    backup = wire.back_up("a")
    wire.b.member("ana", join=False).join(takeover=True)
    wire.part("a")
    wire.start_copy(backup, "a")
    wire.join("b", "c")
    assert (homes(wire.b)["ana"], homes(wire.c)["ana"]) == ("here", "b")


def test_a_restored_machine_keeps_its_person(wire, ana, bo):
    wire.a.human()
    wire.flush()
    backup = wire.back_up("a")
    bo.tell("user", "for the person")
    wire.flush()
    restore(wire, backup)
    assert (homes(wire.b)["user"], unread(wire.c.human())) == ("c", ["for the person"])


def test_a_clone_takes_no_name_and_has_a_person_of_its_own(wire, ana, bo):
    wire.a.human()
    wire.flush()
    copy = clone(wire, wire.back_up("a"))
    copy.human()
    bo.tell("ana,user", "x")
    wire.flush()
    assert homes(wire.b) == {"ana": "a", "bo": "here", "user": "a", "user-2": "c"}
    assert homes(copy) == {"ana": "a", "bo": "b", "user": "a", "user-2": "here"}
    assert (unread(ana), unread(wire.a.human()), unread(copy.human())) == (["x"], ["x"], [])


def test_a_copy_that_came_before_its_original_was_missed_takes_its_names_then(wire, ana, bo):
    backup = wire.back_up("a")
    wire.start_copy(backup, "a")
    wire.join("b", "c")
    assert homes(wire.b)["ana"] == "a"
    wire.part("a", "b")
    wire.flush()
    assert homes(wire.b)["ana"] == "c"


def test_a_copy_takes_no_name_of_an_absent_machine_that_is_not_its_original(wire, ana, bo):
    backup = wire.back_up("a")
    wire.join("a", "b", wire.add())
    wire.c.member("ana", join=False).join(takeover=True)
    wire.flush()
    wire.part("c")
    wire.part("a")
    wire.start_copy(backup, "a")
    wire.join("b", "d")
    assert homes(wire.b)["ana"] == "c"


@pytest.mark.parametrize("had_arrived", [False, True])
def test_open_mail_is_sent_again_in_order_and_never_doubles(wire, ana, bo, had_arrived):
    cy = wire.b.member("cy")
    wire.flush()
    sent = [ana.tell("bo", "1"), ana.ask("bo,cy", "2"), ana.tell("bo", "3")]
    backup = wire.back_up("a")
    if had_arrived:
        wire.flush()
    ana = restore(wire, backup)
    assert (unread(bo), unread(cy)) == (["1", "2", "3"], ["2"])
    assert [wire.c.state(it, "bo") for it in sent] == ["queued"] * 3
    bo.reply("y", sent[1].id)
    cy.resolve(sent[1].id, "cannot")
    wire.flush()
    assert [wire.c.state(sent[1], name) for name in ("bo", "cy")] == ["answered", "resolved"]
    assert len(woken_with(ana)) == 2


@pytest.mark.parametrize("was_read", [False, True])
def test_an_answer_given_since_the_backup_reaches_the_restored_asker(wire, ana, bo, was_read):
    request = ana.ask("bo", "x")
    wire.flush()
    backup = wire.back_up("a")
    bo.reply("y", request.id)
    wire.flush()
    if was_read:
        woken_with(ana)
        wire.flush()
    ana = restore(wire, backup)
    assert (wire.c.state(request), woken_with(ana), unread(bo)) == ("answered", ["y"], [])


def test_a_request_that_was_canceled_since_the_backup_does_not_run_again(wire, ana, bo):
    request = ana.ask("bo", "x")
    backup = wire.back_up("a")
    ana.cancel(request.id)
    wire.flush()
    restore(wire, backup)
    assert (wire.c.state(request), unread(bo)) == ("canceled", [])


def test_a_cancel_that_had_not_left_at_the_backup_is_sent_by_the_copy(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush()
    ana.cancel(request.id)
    restore(wire, wire.back_up("a"))
    assert (wire.b.state(request), unread(bo)) == ("canceled", [])


def test_a_restored_worker_gets_what_is_still_open_and_not_what_it_had_answered(wire, ana, bo):
    done, still_open = bo.ask("ana", "1"), bo.ask("ana", "2")
    wire.flush()
    backup = wire.back_up("a")
    ana.reply("y", done.id)
    since = bo.ask("ana", "3")
    wire.flush()
    ana = restore(wire, backup)
    assert [it.id for it in ana.pending()] == [still_open.id, since.id]


def test_a_copy_has_its_claims_under_new_ids_and_learns_the_others_anew(wire, ana, bo):
    ana.claim("/ana/**")
    bo.claim("/old/**")
    wire.flush()
    backup = wire.back_up("a")
    bo.release()
    bo.claim("/new/**")
    wire.flush()
    restore(wire, backup)
    wire.remove("a", "b")
    assert [sorted(it.glob for it in local.team.claims()) for local in (wire.b, wire.c)] == [["/ana/**", "/new/**"]] * 2


def test_the_copy_decides_how_a_request_ends_once_its_original_is_removed(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush()
    ana = restore(wire, wire.back_up("a"))
    wire.remove("a", "b")
    assert (wire.b.state(request), wire.b.team.show(request.id).origin) == ("queued", "c")
    ana.cancel(request.id)
    wire.flush()
    assert (wire.b.state(request), unread(bo)) == ("canceled", [])


def test_a_copy_whose_original_was_removed_first_hears_that_its_request_has_ended(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush()
    backup = wire.back_up("a")
    wire.remove("a", "b")
    restore(wire, backup)
    assert (wire.c.state(request), unread(bo), homes(wire.b)["ana"]) == ("canceled", [], "c")


def test_a_request_that_a_clone_sends_too_runs_once_and_ends_on_both(wire, ana, bo):
    request = ana.ask("bo", "x")
    copy = clone(wire, wire.back_up("a"))
    assert unread(bo) == ["x"]
    bo.reply("y", request.id)
    wire.flush()
    assert (woken_with(ana), wire.a.state(request), copy.state(request)) == (["y"], "answered", "answered")


def test_a_cancel_on_the_original_ends_the_request_in_its_clone(wire, ana, bo):
    request = ana.ask("bo", "x")
    copy = clone(wire, wire.back_up("a"))
    ana.cancel(request.id)
    wire.flush()
    assert (copy.state(request), unread(ana), unread(bo)) == ("canceled", [], [])


@pytest.mark.parametrize("home", "ac")
def test_mail_within_the_original_reaches_its_recipient_once_whichever_copy_has_it(wire, ana, home):
    wire.a.member("cy")
    request = ana.ask("cy", "x")
    clone(wire, wire.back_up("a"))
    cy = wire.machines[home].agent("cy", takeover=True)
    wire.flush()
    assert ids(deliver(cy)) == [request.id]
    cy.reply("y")
    wire.flush()
    assert (deliver(cy), woken_with(ana), wire.machines[home].state(request)) == ([], ["y"], "answered")


def test_a_name_that_was_only_reserved_stays_free_to_take_in_a_copy(wire, ana, bo):
    ana.attach("cy")
    restore(wire, wire.back_up("a"), family="")
    wire.b.member("cy")
    wire.flush()
    assert homes(wire.c)["cy"] == "b"


def test_a_request_that_a_copy_has_timed_out_and_retried_runs_once(wire, ana, bo):
    request = ana.ask("bo", "x")
    backup = wire.back_up("a")
    wire.flush()
    wire.part("a")
    copy = wire.start_copy(backup, "a")
    copy.now += DAY
    assert copy.state(request) == "timed_out"
    copy.member("ana").retry(request.id)
    wire.join("b", "c")
    assert unread(bo) == ["x"]
    bo.reply("y", request.id)
    wire.flush()
    assert copy.state(request) == "answered"


def test_a_request_that_a_clone_offers_under_another_number_runs_once(wire, ana, bo):
    request = ana.ask("bo", "x")
    copy = clone(wire, wire.back_up("a"))
    with copy.team.engine as tx:
        outbound.post(tx, "b", tx.message(request.id), (Target("bo", 2),))
    wire.carry("c", "b")
    why = "its recipient has it from another copy of the same machine"
    assert wire.waiting("b", "c") == [("Progress", [request.id, "bo", 2, "superseded", None, 1, why, True, 0])]
    assert [it.id for it in bo.pending()] == [request.id]


def test_an_answer_to_a_clones_offer_is_late_where_the_request_has_been_answered(wire, ana):
    cy = wire.a.member("cy")
    request = ana.ask("cy", "x")
    backup = wire.back_up("a")
    cy.reply("first", request.id)
    wire.flush()
    wire.start_copy(backup, "a")
    wire.join("b", "c")
    moved = wire.b.agent("cy", takeover=True)
    wire.flush()
    assert ids(deliver(moved)) == [request.id]
    moved.reply("second", request.id)
    wire.flush()
    answers = [(it.body, it.late) for it in wire.a.team.thread(request.id) if it.kind == "answer"]
    assert answers == [("first", False), ("second", True)]


def test_a_copy_that_has_lost_its_key_outranks_its_original(wire, ana, bo):
    with wire.a.team.engine as tx:
        before = tx.member("ana").epoch
        copies.start_over(tx, knows_original=False)
        assert tx.member("ana").epoch == before + 1


@pytest.mark.parametrize("then", ["stays away", "is removed", "returns"])
def test_a_copy_keeps_its_unread_mail_from_a_machine_that_is_away(wire, ana, bo, then):
    request = ana.ask("bo", "x")
    wire.flush()
    bo.reply("y", id=request.id), bo.tell("ana", "mind this", priority="urgent"), wire.flush()
    home = wire.back_up("a")
    wire.part("a")
    copy = wire.start_copy(home, "a")
    wire.remove("b", "c") if then == "is removed" else wire.later(15)
    ana = copy.member("ana")
    assert woken_with(ana) == ["y", "mind this"]
    if then == "returns":
        wire.join("b", "c")
    wire.later(2 * DAY)
    assert woken_with(ana) == []


def test_the_time_that_a_backup_has_lain_still_does_not_count_against_an_absent_worker(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush()
    with wire.a.team.engine as tx:
        streams.tick(tx)
    wire.part("a")
    backup = wire.back_up("a")
    wire.a.now += DAY - 60
    copy = wire.start_copy(backup, "a")
    wire.later(120)
    assert copy.state(request) == "queued"
    wire.later(DAY)
    assert copy.state(request) == "timed_out"
