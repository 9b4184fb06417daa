"""Names, folders, peers and budgets of the members of one machine."""

import pytest

from core.local import costs_and_caps, deliver, unread
from core.probes import effects, refused
from teammates import Member, Refused, Team
from teammates.protocol import limits


def test_one_who_joins_by_sending_is_a_full_member_in_its_folder(local, ana, tmp_path):
    local.member("bo", join=False).tell("ana", "x")
    profile = local.team.profile("bo")
    assert (profile.guest, profile.folder) == (False, str(tmp_path))


def test_a_guest_gets_no_folder_by_sending(local, ana):
    guest = local.member("gus", join=False)
    guest.join(guest=True)
    guest.tell("ana", "x")
    profile = local.team.profile("gus")
    assert (profile.folder, profile.why) == (None, None)


def test_a_persona_keeps_its_plain_name_only_in_its_own_folder(local):
    local.agent("bo", folder="/m")
    assert [local.team.name_for("bo", folder) for folder in ("/a", "/m", "/z")] == ["bo-2", "bo", "bo-2"]


@pytest.mark.parametrize(
    ("logname", "user", "name"),
    [
        ("j.o_e-1", "pat", "jo_e-1"),
        ("", "pat", "pat"),
        ("Guard", "", "user"),
        ("human", "", "user"),
        ("..", "", "user"),
    ],
)
def test_a_person_is_named_after_their_login_as_far_as_it_can_be_a_name(local, monkeypatch, logname, user, name):
    monkeypatch.setenv("LOGNAME", logname)
    monkeypatch.setenv("USER", user)
    assert local.human().name == name


def test_a_person_is_numbered_up_to_the_last_place_on_the_team(local, monkeypatch):
    monkeypatch.setattr(limits, "MEMBERS", 2)
    local.member("user"), local.member("user-2")
    with refused(local, "limit", "A team may have 2 members. Make room with `team remove NAME`."):
        local.human()
    local.team.remove("user-2")
    assert local.human().name == "user-2"


def test_a_person_who_has_left_joins_again_on_being_named(local):
    local.human().leave()
    assert not local.team.profile("human").gone


@pytest.mark.parametrize("name", ["human", "user"])
def test_an_agent_cannot_have_a_persons_name(local, name):
    local.human()
    with refused(local, "name_taken", f"{name} is a person's name. An agent needs one of its own."):
        local.agent(name)


@pytest.mark.parametrize("holder", ["test", "a script"])
def test_a_taken_seat_is_refused_with_what_holds_it(local, holder):
    local.agent("bo") if holder == "test" else local.member("bo").recv(0)
    with pytest.raises(Refused, match=rf"is being received by process \d+ \({holder}\)\. Use another name\."):
        local.member("bo").recv(0)


def test_all_requests_to_one_who_leaves_fail_at_once_however_many(local, ana, bo, monkeypatch):
    monkeypatch.setattr(limits, "BATCH", 1)
    requests = [ana.ask("bo", "x") for _ in range(3)]
    bo.leave()
    assert [local.state(request) for request in requests] == ["failed"] * 3


def test_one_who_leaves_is_sent_no_notice_of_its_canceled_requests(local, ana, bo):
    request = ana.ask("bo", "x")
    ana.leave()
    (notice,) = local.team.thread(request.id)[1:]
    assert (local.state(request), notice.receipts) == ("canceled", {})


def test_the_humans_notice_of_a_failing_model_goes_when_its_member_leaves(local):
    human, bo = local.human(), local.agent("bo")
    bo.run_failed("down", failure="outage")
    assert len(unread(human)) == 1
    bo.leave()
    assert unread(human) == []


@pytest.mark.parametrize("labels", [[], ["ux"], None], ids=["drops the label", "swaps it", "leaves"])
def test_work_for_anyone_is_rejected_when_the_last_who_has_not_rejected_it_goes(local, ana, labels):
    bo, cy = local.agent("bo", labels=["qa"]), local.member("cy", labels=["qa"])
    request = ana.ask("@qa", "x", any=True)
    deliver(bo), bo.reply("not I", kind="reject")
    assert local.state(request) == "queued"
    cy.leave() if labels is None else cy.join(labels=labels)
    assert local.state(request) == "rejected"


def test_a_team_that_does_not_exist_has_no_labels_and_takes_none(tmp_path):
    with Team("none", tmp_path / "home") as team:
        human = Member("human", team, join=False)
        assert human.label() == []
        with pytest.raises(Refused):
            human.label(add=["qa"])


def test_adding_a_peer_lets_only_its_own_mail_through(local, ana, bo, cy):
    dee = local.member("dee")
    dee.remove_peer()
    notes = [sender.tell("dee", "x") for sender in (ana, bo, cy)]
    dee.add_peer("bo")
    assert [local.state(note) for note in notes] == ["held", "queued", "held"]


def test_adding_an_unknown_peer_reserves_no_name(local, ana):
    with pytest.raises(Refused):
        ana.add_peer("bo")
    assert [it.name for it in local.team.roster()] == ["ana"]


def test_a_summary_names_the_primary_peer_among_several_and_counts_no_mail(ana, bo, cy):
    ana.add_peer("cy", primary=True)
    summary = ana.status()
    assert (summary.peers, summary.primary, summary.held, summary.unread) == (["cy", "bo"], "cy", 0, 0)


def test_a_note_to_the_implied_peer_rides_with_the_next_step_as_if_named(local, ana):
    bo = local.agent("bo")
    note = ana.tell(None, "x")
    assert bo.riders(new_run=False)[0] == [note.id]


def test_a_member_with_no_amount_gets_no_cap(local, ana):
    with effects(local) as seen:
        local.team.budget(wakes=3, member="ana")
    assert (local.team.budget()["wakes"], costs_and_caps(local), seen.rung) == (3, {}, set())


def test_usage_with_no_cost_costs_nothing(local):
    bo = local.agent("bo")
    bo.usage(10, 2.0), bo.usage(10, None)
    assert costs_and_caps(local) == {"bo": (2.0, None)}
