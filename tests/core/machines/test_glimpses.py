"""What members are doing: who is shown it, here and on other machines, and what that costs."""

import pytest

from core.histories.inside import is_rung
from core.local import crash, deliver, unread
from core.machines.by_hand import hear, presence, written
from core.probes import effects
from teammates.protocol.team_records import Presence


@pytest.fixture
def bo(wire, ana):
    """An agent on the second machine, at work on a task of ana's."""
    bo = wire.b.agent("bo")
    wire.flush()
    ana.ask("bo", "Build it.", "task")
    wire.flush()
    deliver(bo)
    wire.flush()
    return bo


def glimpses(wire):
    """As the first machine has it, and as bo's own does."""
    wire.flush()
    profiles = [local.team.profile("bo") for local in (wire.a, wire.b)]
    return [(profile.doing, profile.last_words) for profile in profiles]


def test_a_change_is_one_record_and_wakes_only_those_who_draw_it(wire, bo):
    bells = [local.open().listen(glimpses=wanted) for local in (wire.a, wire.b) for wanted in (True, False)]
    ana = wire.a.agent("ana")
    wire.flush()
    ana.riders(new_run=True)
    for bell in bells:
        bell.drain()
    with effects(wire.b) as there, bo.team.transaction():
        bo.doing("bash: pytest -q")
        bo.said("I will test it.")
    assert (there.log, there.rung, there.synced) == ([], set(), False)
    assert [name for name, _ in wire.waiting("b", "a")] == ["Presence"]
    with effects(wire.a) as here:
        assert glimpses(wire) == [("bash: pytest -q", "I will test it.")] * 2
    assert (here.log, here.rung) == ([], set())
    assert [is_rung(bell) for bell in bells] == [True, False, True, False]
    assert ana.riders(new_run=True) == ([], "")


@pytest.mark.parametrize("end", [lambda bo: bo.run_ended(), lambda bo: bo.run_failed("500"), crash])
def test_the_call_ends_with_the_run_and_the_words_stay(wire, bo, end):
    bo.doing("bash: pytest -q")
    bo.said("I will test it.")
    bo.blocked("waiting for its human")  # so that the status need not change
    wire.flush()
    end(bo)
    wire.b.team.roster()
    assert glimpses(wire) == [(None, "I will test it.")] * 2


def test_nothing_is_said_to_be_under_way_on_a_machine_out_of_reach_and_it_catches_up(wire, bo):
    bo.doing("bash: make")
    wire.flush()
    wire.part("b")
    bo.doing("bash: make test")
    assert (wire.a.team.profile("bo").doing, wire.waiting("b", "a")) == (None, [])
    wire.join("a", "b")
    assert glimpses(wire) == [("bash: make test", None)] * 2


def test_what_is_private_stays_on_its_machine(wire, bo):
    bo.doing("bash: make")
    bo.doing("read: diary.txt", is_private=True)
    bo.said("Your diary says so.", is_private=True)
    bo.blocked("waiting for its human", "bash: rm diary.txt", is_private=True)
    assert "diary" not in str(written(wire, "b", "a", Presence))
    assert glimpses(wire) == [(None, None), ("read: diary.txt", "Your diary says so.")]
    bo.share(True)
    wire.part("b")
    wire.join("a", "b")
    assert glimpses(wire)[0] == (None, None)
    assert wire.a.team.profile("bo").why == "waiting for its human"
    assert wire.b.team.profile("bo").why == "waiting for its human: bash: rm diary.txt"
    bo.said("Now all may read.", is_private=True)
    assert glimpses(wire)[0] == (None, "Now all may read.")


def test_people_are_told_what_it_asks_for_and_its_asker_only_that_it_is_blocked(wire, ana, bo):
    bo.blocked("waiting for its human", "bash: rm -r build")
    wire.flush()
    assert wire.a.team.profile("bo").why == "waiting for its human: bash: rm -r build"
    assert unread(wire.b.human()) == ['bo is blocked: "waiting for its human".\nIt asks for: "bash: rm -r build".']
    wire.later(121)
    [warning] = unread(ana)
    assert warning.startswith('bo is blocked ("waiting for its human"),')
    crash(bo)
    wire.b.agent("bo").run_aborted()
    assert wire.b.team.profile("bo").why == "stopped by its human, until they type again"


def test_an_overlong_glimpse_from_another_machine_is_passed_over(wire):
    hear(wire.a, "b", presence("cy", last_words="x" * 201), presence("di", last_words="x" * 200))
    assert [member.name for member in wire.a.team.roster() if not member.human] == ["di"]
