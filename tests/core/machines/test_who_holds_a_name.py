"""What machines tell each other of their members, and which of them then holds a name."""

import pytest

from core.local import logged, unread
from core.machines.by_hand import hear, home, presence, take_over, written
from teammates.engine.machines import meeting, streams
from teammates.protocol.records import Mail
from teammates.protocol.rows import FREE_NAME, OUTRANKS_NONE
from teammates.protocol.states import MOVED
from teammates.protocol.team_records import Absent, Claimed, Inherited, Presence


def meet(local, id, family="", store="store"):
    with local.team.engine as tx:
        meeting.meet(tx, id, store, id, family)


def names(local):
    return sorted(it.name for it in local.team.roster())


def epochs(local):
    return local.team.engine.read(lambda tx: {it.name: it.epoch for it in tx.roster()})


# Presence


def test_a_change_of_status_is_written_only_for_the_machines_in_reach(wire):
    bo = wire.b.agent("bo")
    wire.flush()
    wire.part("c")
    bo.run_started(by_human=True)
    assert [[it.status for it in written(wire, "b", id, Presence)] for id in "ac"] == [["working"], []]


def test_the_last_word_of_a_member_that_has_moved_away_is_that_it_is_not_available(wire):
    wire.b.agent("bo", labels=["qa"])
    cy = wire.c.member("cy")
    wire.flush()
    cy.ask("bo", "x")  # This changes bo's status in the very batch that takes its name.
    take_over(wire.c, "bo")
    wire.carry("c", "b")
    assert [(it.status, it.why, it.available) for it in written(wire, "b", "a", Presence)] == [
        ("offline", MOVED, False)
    ]
    assert wire.b.team.profile("bo").why is None


def test_a_name_that_comes_back_is_not_told_to_stop(wire):
    wire.b.agent("bo"), wire.flush()
    take_over(wire.c, "bo"), wire.flush()
    assert not wire.b.agent("bo", takeover=True).take_mail(injects_while_running=True).stop


@pytest.mark.parametrize(("holder", "rival", "expected"), [("b", "a", "here"), ("b", "c", "c"), ("c", "bb", "c")])
def test_of_two_machines_at_one_epoch_the_higher_holds_the_name(wire, holder, rival, expected):
    wire.machines[holder].member("di"), wire.flush()
    meet(wire.b, "bb")
    hear(wire.b, rival, presence("di"))
    assert home(wire.b, "di") == expected


@pytest.mark.parametrize(
    ("before", "after", "offers"),
    [
        (("b", 3), ("b", 3), 1),
        (("b", FREE_NAME), ("b", 0), 1),
        (("b", 3), ("b", 4), 2),
        (("b", 3), ("b", 2), 2),
        (("b", 3), ("c", 3), 2),
        (("c", FREE_NAME), ("b", 0), 2),
    ],
)
def test_mail_is_offered_again_if_its_reader_has_another_machine_or_has_been_away(wire, ana, before, after, offers):
    hear(wire.a, before[0], presence("di", before[1]))
    ana.tell("di", "x")
    hear(wire.a, after[0], presence("di", after[1]))
    assert sum(len(written(wire, "a", id, Mail)) for id in "bc") == offers


@pytest.mark.parametrize(("epoch", "gone", "is_given"), [(0, False, True), (FREE_NAME, False, False), (0, True, False)])
def test_an_abandoned_name_is_given_back_only_to_a_machine_that_really_uses_it(wire, epoch, gone, is_given):
    hear(wire.a, "c", presence("di", 3, gone=True))
    hear(wire.a, "b", presence("di", epoch, gone=gone))
    assert written(wire, "a", "b", Inherited) == [([["di", 3]], None)] * is_given


# People


@pytest.mark.parametrize("name", ["al", "zed"])
def test_the_person_keeps_their_name_and_mail_when_another_member_moves_away(wire, name):
    wire.a.human()
    wire.a.member(name).tell("user", "x"), wire.flush()
    take_over(wire.b, name), wire.flush()
    assert (unread(wire.a.human()), names(wire.a)) == (["x"], sorted([name, "user"]))


@pytest.mark.parametrize(("name", "gone"), [("al", False), ("zed", False), ("user", True)])
def test_the_person_gives_way_neither_to_another_name_nor_to_a_member_that_has_left(wire, name, gone):
    wire.a.human()
    hear(wire.a, "b", presence(name, gone=gone))
    assert wire.a.human().name == "user"


def test_the_person_of_a_removed_machine_may_turn_up_on_any_other(wire):
    card = presence("pat", key="human/1", human=True)
    hear(wire.b, "a", card)
    wire.remove("a", "b")
    hear(wire.b, "c", card)
    assert home(wire.b, "pat") == "c"


# Newcomers


@pytest.mark.parametrize("store", ["0", "z"])
def test_a_machine_with_any_other_store_has_started_a_new_team(wire, store):
    meet(wire.a, "b", store=store)
    assert logged(wire.a, "machine")[-2:] == ["the machine b started a new team", "met b"]


def test_a_newcomer_is_told_that_a_member_who_has_moved_away_is_gone_from_here(wire, ana):
    wire.flush()
    take_over(wire.b, "ana"), wire.flush()
    meet(wire.a, "z")
    assert [(it.name, it.epoch, it.gone, it.available) for it in written(wire, "a", "z", Presence)] == [
        ("ana", OUTRANKS_NONE, True, False)
    ]


@pytest.mark.parametrize(("away", "name"), [("b", "bo"), ("c", "cy")])
def test_a_newcomer_hears_of_an_absent_machines_own_members_and_claims_unless_it_is_its_copy(wire, away, name):
    for id, each in zip("abc", ("ana", "bo", "cy"), strict=True):
        wire.machines[id].member(each).claim(f"/{each}/**")
    wire.flush()
    wire.part(away)
    meet(wire.a, "y", family=away), meet(wire.a, "z")
    (told,) = written(wire, "a", "z", Absent)
    assert (told.machine, written(wire, "a", "y", Absent)) == (away, [])
    assert [Presence(*it).name for it in told.presences] == [Claimed(*it).holder for it in told.claims] == [name]


@pytest.mark.parametrize(
    ("machine", "store", "is_believed"),
    [
        ("0", "m", True),
        ("z", "m", True),
        ("k", "m", True),
        ("k", "l", False),
        ("k", "n", False),
        ("b", "m", False),
        ("t", "m", False),
    ],
)
def test_hearsay_counts_unless_it_is_of_us_of_another_store_or_of_one_that_has_spoken(
    wire, machine, store, is_believed
):
    meet(wire.b, "k", store="m"), meet(wire.b, "t", store="m")
    hear(wire.b, "t", presence("cy"))
    hear(wire.b, "a", Absent(machine, store, machine, machine, (presence("di"),), ()))
    assert (names(wire.b), logged(wire.b, "dropped")) == (["cy", "di"] if is_believed else ["cy"], [])


# Copies


@pytest.mark.parametrize(("family", "epoch"), [("0", 1), ("a", FREE_NAME), ("z", 1)])
def test_a_copy_gives_up_its_own_names_only_if_it_knows_its_original(wire, ana, bo, family, epoch):
    with wire.a.team.engine as tx:
        streams.register_link(tx, "z", "1-none", family)
    assert epochs(wire.a) == {"ana": epoch, "bo": 0}


@pytest.mark.parametrize(("taken", "unlisted"), [(None, FREE_NAME), (("di",), 0)])
def test_a_copy_takes_those_of_its_own_names_that_it_is_told_are_free(wire, ana, bo, taken, unlisted):
    wire.a.member("cy"), wire.a.member("di")
    with wire.a.team.engine as tx:
        streams.register_link(tx, "z", "1-none", "a")
    hear(wire.a, "c", Inherited((("ana", 4), ("bo", 4)), taken))
    assert epochs(wire.a) == {"ana": 5, "bo": 0, "cy": unlisted, "di": FREE_NAME}


@pytest.mark.parametrize("copy", ["0", "z"])
def test_a_copy_is_told_of_every_name_but_its_own_when_its_original_is_lost(wire, copy):
    meet(wire.a, copy, family="b")
    hear(wire.a, copy, presence("al"))
    hear(wire.a, "b", presence("bo", 2))
    hear(wire.a, "c", presence("cy"))
    wire.part("b")
    assert written(wire, "a", copy, Inherited) == [([], []), ([["bo", 2]], ["cy"])]


@pytest.mark.parametrize(("here", "lost"), ["ac", "ca"])
def test_a_copy_is_told_nothing_when_a_machine_of_another_family_is_lost(wire, here, lost):
    meet(wire.machines[here], "z", family="b")
    before = wire.waiting(here, "z")
    wire.part(lost)
    assert wire.waiting(here, "z") == before
