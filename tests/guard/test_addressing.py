"""Whom an address means."""

import pytest

from guard.rows import member
from teammates.guard import addressing
from teammates.protocol.errors import Refused


def words(error):
    return error.code, error.message, error.choices, error.argument


@pytest.mark.parametrize(
    ("mine", "theirs", "is_peer"),
    [
        ({}, {}, True),
        ({}, {"guest": True}, False),
        ({"added": "bo"}, {"guest": True}, True),
        ({"everyone_is_peer": False}, {}, False),
        ({"everyone_is_peer": False}, {"human": True}, True),
        ({"everyone_is_peer": False, "human": True}, {"guest": True}, True),
        ({"removed": "bo"}, {"human": True}, False),
    ],
)
def test_who_is_a_peer(mine, theirs, is_peer):
    assert addressing.is_peer(member("ana", **mine), member("bo", **theirs)) is is_peer


@pytest.mark.parametrize(
    ("labels", "hint", "choices"), [("", "", []), ("web,Db", " Labels in use: @db, @web.", ["@db", "@web"])]
)
def test_an_empty_group_names_the_labels_in_use(labels, hint, choices):
    me = member("ana", labels="qa")
    with pytest.raises(Refused) as caught:
        addressing.group("@qa", me, [me, member(labels=labels)])
    assert words(caught.value) == ("empty_group", f"Nobody else is in @qa, so nothing was sent.{hint}", choices, "to")


@pytest.mark.parametrize(("peers", "problem"), [([], "no peers yet"), (["bo", "cy"], "2 peers (bo, cy)")])
def test_a_message_to_nobody_needs_one_peer_or_a_primary(peers, problem):
    with pytest.raises(Refused) as caught:
        addressing.implied(member("ana"), [member(it) for it in peers])
    assert words(caught.value) == ("ambiguous_recipient", f"Say who this is for: you have {problem}.", peers, "to")


def test_an_unknown_name_brings_the_nearest_first():
    text = "There is no 'Testr' in this team. Did you mean tester? Members: tester, ana."
    assert words(addressing.unknown("Testr", [member("ana"), member("tester")])) == (
        "unknown_name",
        text,
        ["tester", "ana"],
        "to",
    )
    assert (
        addressing.unknown("x" * 101, []).message
        == f"There is no '{'x' * 100}' in this team. Nobody has joined it yet."
    )
    assert len(addressing.unknown("x", [member(f"m{it}") for it in range(51)]).choices) == 50


def test_a_name_belongs_to_the_highest_epoch_and_then_machine():
    assert [addressing.outranks(*it, 1, "b") for it in ((2, "a"), (1, "c"), (1, "b"), (0, "c"))] == [
        True,
        True,
        False,
        False,
    ]
