"""Who may read what, and who may overrule whom."""

import pytest

from guard.rows import agent, member, message, offer
from teammates.guard import permissions
from teammates.guard.permissions import Actor
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import KINDS
from teammates.protocol.rows import Claim
from teammates.protocol.states import OPEN, PROPOSED

ANA, BO = Actor(member("ana")), Actor(member("bo"))
PERSON, THROUGH_BO = Actor(member("user", human=True)), Actor(agent("bo"), by_human=True)


def verdict(check, *values):
    try:
        return check(*values)
    except Refused as refusal:
        return f"{refusal.code}: {refusal.message}"


def test_a_member_reads_what_it_sent_and_decisions_but_no_other_mail_of_others():
    cases = [(ANA, message()), (BO, message("decision")), (BO, message())]
    assert [permissions.may_read(who.member, it, None, False) for who, it in cases] == [True, True, False]


def test_a_recipient_reads_only_what_was_let_through():
    closed = {it for it in (*OPEN, "done") if not permissions.may_read(BO.member, message(), offer(it), False)}
    assert closed - set(PROPOSED) == {"held", "braked", "after", "pool", "subpool", "away", "posted", "done"}
    assert permissions.may_read(BO.member, message(), offer("done", seen_at=0), False)


def test_a_model_does_not_read_what_is_for_its_human():
    assert not permissions.may_read(BO.member, message(), offer("card", seen_at=1), for_its_human=True)


@pytest.mark.parametrize(
    ("sender", "by_human", "may"),
    [
        (ANA, False, True),
        (ANA, True, False),
        (Actor(member("cy")), True, True),
        (BO, False, False),
        (PERSON, True, True),
        (THROUGH_BO, False, True),
    ],
)
def test_an_answer_is_passed_on_only_by_a_party_or_a_person(sender, by_human, may):
    assert permissions.may_pass_on(sender, message(by_human=by_human), message("answer", "cy")) is may


NO_ANSWER = "not_a_request: m is not a request sent from here, so no answer to it will come."


@pytest.mark.parametrize(
    ("actor", "request_", "expected"),
    [
        (ANA, message(), None),
        (ANA, message("clarify", origin="b"), None),
        (PERSON, message(), None),
        (ANA, message("note"), NO_ANSWER),
        (PERSON, message(origin="b"), NO_ANSWER),
        (BO, message(), "not_yours: Only ana, who sent m, or the human may wait for it."),
    ],
)
def test_only_the_asker_or_a_person_waits_for_a_request(actor, request_, expected):
    assert verdict(permissions.check_may_wait, actor, request_) == expected


@pytest.mark.parametrize("verb", ["cancel", "supersede", "retry"])
def test_only_the_sender_or_a_person_overrules_a_message(verb):
    found = [verdict(permissions.check_may_overrule, it, message(), None, verb) for it in (ANA, PERSON, THROUGH_BO, BO)]
    assert found == [None, None, None, f"not_yours: Only ana, who sent m, or the human may {verb} it."]


@pytest.mark.parametrize(
    ("kind", "author", "verb", "may"),
    [
        ("task", member("ana"), "cancel", True),
        ("task", member("ana"), "retry", False),
        ("note", member("ana"), "cancel", False),
        ("task", member("ana", machine="b"), "cancel", False),
        ("task", None, "cancel", False),
    ],
)
def test_another_machines_request_is_called_off_here_only_if_its_asker_has_moved_here(kind, author, verb, may):
    refusal = f"not_yours: m was sent from another machine. Only there can anyone {verb} it."
    found = verdict(permissions.check_may_overrule, PERSON, message(kind, origin="b"), author, verb)
    assert found == (None if may else refusal)


def test_how_a_request_ended_cannot_be_withdrawn():
    def kept(**fields):
        return {kind for kind in KINDS if verdict(permissions.check_may_withdraw, message(kind, **fields))}

    closing = {"answer", "approve", "changes", "reject", "fail"}
    assert kept(re="r") == kept(author="guard") == closing
    assert kept(author="guard", re="r") == {*closing, "notice"}
    assert verdict(permissions.check_may_withdraw, message("answer", re="r")) == (
        "bad_cancel: m tells how r ended, and cannot be taken back. "
        "To correct it, send a note: with priority urgent, it wakes its reader."
    )


def test_a_model_may_not_allow_held_mail():
    refusal = "not_yours: Only a human may allow held mail: with /team allow, or in their own shell."
    found = [verdict(permissions.check_may_allow, it) for it in (BO, PERSON, THROUGH_BO, Actor(agent()))]
    assert found == [None, None, None, refusal]


def test_a_running_agents_mail_is_marked_as_read_only_from_its_seat():
    refusal = "not_yours: The agent bo is running, and only it can mark its mail as read."
    cases = [(BO, False), (Actor(agent()), True), (Actor(agent()), False), (THROUGH_BO, True)]
    assert [verdict(permissions.check_may_mark_read, *it) for it in cases] == [None, None, refusal, None]


def test_a_claim_is_released_by_its_holder_or_a_person():
    found = [permissions.may_release(it, Claim(holder="ana")) for it in (ANA, PERSON, THROUGH_BO, BO)]
    assert found == [True, True, True, False]
