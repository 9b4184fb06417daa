"""What a bridge asks on behalf of its guests."""

import pytest

from core.local import logged, unread
from teammates.api.guests import Guests
from teammates.protocol.drafts import Draft
from teammates.protocol.messages import new_id


@pytest.fixture
def guests(local):
    guests = Guests(local.team, "amq")
    guests.admit("/mail/gus", local.now)
    return guests


def test_each_mailbox_has_its_own_guest(local, guests):
    names = ["abe", "zed", "gus", "abe"]
    assert [guests.admit(f"/mail/{name}", local.now) for name in names] == names


def test_a_guest_takes_a_name_that_was_only_reserved(local, guests, ana):
    ana.attach("hal")
    assert (guests.admit("/mail/hal", local.now), local.team.profile("hal").guest) == ("hal", True)


def test_a_guests_status_dates_from_when_it_was_last_seen_or_else_from_its_joining(local, guests):
    guests.admit("/mail/hal", local.now - 100), guests.admit("/mail/ida", 0)
    profiles = [local.team.profile(name) for name in ("hal", "ida")]
    assert [(it.status, it.status_at) for it in profiles] == [("unknown", local.now - 100), ("offline", local.now)]


def test_a_guest_that_was_seen_lately_counts_as_online(local, guests, ana):
    assert local.state(ana.ask("gus", "x", if_online=True)) == "queued"


def test_a_guest_owes_only_those_who_have_asked_it(guests, ana, bo, cy):
    bo.ask("gus", "x")
    assert [guests.owes("gus", asker) for asker in ("ana", "bo", "cy")] == [False, True, False]


def test_a_guest_is_shown_the_key_only_of_what_it_sent(local, guests):
    theirs = [local.member(name).tell("gus", "x", id="theirs").id for name in ("ana", "zed")]
    own = Draft(new_id(local.now), "note", "x", to="ana", key="own")
    guests.say("gus", own)
    assert [guests.find_mail("gus", id).key for id in (*theirs, own.id)] == [None, None, "own"]


def test_a_guest_can_neither_take_nor_lose_anothers_mail(local, guests, ana, bo):
    request = ana.ask("bo", "x")
    guests.taken("gus", request.id, proven=True), guests.lost("gus", request.id, "gone")
    assert local.state(request) == "queued"


def test_a_request_that_a_guest_has_read_can_no_longer_be_lost(local, guests, ana):
    request = ana.ask("gus", "x")
    guests.taken("gus", request.id, proven=True), guests.lost("gus", request.id, "gone")
    assert local.state(request) == "seen"


def test_a_guest_is_called_off_once_although_it_was_sent_an_update(local, guests, ana):
    request = ana.ask("gus", "x", "task")
    ana.reply("and this", request.id, "update")
    ana.cancel(request.id)
    guests.call_off("gus", request.id), guests.call_off("gus", request.id)
    stop = f"The task {request.id} ended as canceled: ana canceled it. Stop working on it."
    assert unread(local.member("gus", join=False)) == [stop]


def test_a_bridges_entry_in_the_log_is_cut_at_500_characters(local, guests):
    guests.log("warning", "x" * 600)
    assert logged(local, "warning") == ["x" * 500]
