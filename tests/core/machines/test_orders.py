"""Orders from the owner's machine: each is carried out once, at once or never, and only on a machine of theirs."""

import pytest

from core.local import HOUR, costs_and_caps, logged
from core.machines.by_hand import hear, own, written
from teammates import Refused
from teammates.engine.machines import ordering
from teammates.engine.members.budgets import NewCaps
from teammates.net import orders, owner
from teammates.protocol.orders import Order, OrderStep

FIVE_MORE = NewCaps(5, None, True)


@pytest.fixture(autouse=True)
def owned(wire, bo):
    own(wire, "b", by="a")


def give(local, action="cap", name="bo"):
    with local.team.engine as tx:
        return ordering.give(tx, name, action, FIVE_MORE)


def step(local, id):
    return local.team.engine.read(ordering.find, id).step


def test_a_cap_that_is_set_there_is_shown_here_and_does_not_follow_the_name(wire):
    wire.b.team.budget(member="bo", cost=5, tokens=900)
    wire.flush()
    shown = wire.a.team.budget()["members"]["bo"]
    assert (shown["cap"], shown["token_cap"]) == (5, 900)
    wire.b.team.budget(member="bo", cost=-1)
    wire.flush()
    assert wire.a.team.budget()["members"]["bo"]["cap"] is None
    wire.a.agent("bo", takeover=True)
    assert wire.a.team.budget()["members"] == {}


def test_a_cap_is_set_once_however_often_its_records_come(wire):
    id = give(wire.a)
    wire.flush()
    hear(wire.b, "a", Order(id, "bo", "cap", *FIVE_MORE), OrderStep(id, "go"))
    result = wire.a.team.engine.read(ordering.find, id)
    assert (result.step, result.cost, costs_and_caps(wire.b)) == ("done", 5, {"bo": (0, 5)})


@pytest.mark.parametrize("is_link", [False, True])
def test_only_the_link_starts_a_process_for_an_order(wire, monkeypatch, is_link):
    started = []
    monkeypatch.setattr("teammates.system.processes.detach", lambda command, *_, **__: started.append(command[-1]))
    if is_link:
        wire.b.set_engines(obeys_orders=True)
    id = give(wire.a, "restart")
    wire.flush()
    assert started == ([id] if is_link else [])


def test_only_one_process_begins_an_order_and_its_result_comes_back(wire):
    id = give(wire.a, "restart")
    assert orders.begin(wire.b.team, id) is None
    wire.flush()
    assert [orders.begin(it.team, id) for it in (wire.a, wire.b, wire.b)] == [None, ("restart", "bo"), None]
    orders.finish(wire.b.team, id, "failed", "x" * 10_000)
    wire.flush()
    assert (step(wire.a, id), logged(wire.a, "dropped")) == ("failed", [])


@pytest.mark.parametrize("carried", range(4))
@pytest.mark.parametrize("seconds", [HOUR, -HOUR])
def test_an_order_that_is_held_up_at_any_step_is_not_carried_out(wire, carried, seconds):
    id = give(wire.a, "down")
    for source, target in ["ab", "ba", "ab"][:carried]:
        wire.carry(source, target)
    wire.pick_up("a")  # and it lies at a broker, so that its age does not show
    for local in wire.machines.values():
        local.now += seconds
    wire.drop_off()
    wire.flush()
    assert orders.begin(wire.b.team, id) is None


def test_an_order_that_was_withdrawn_is_not_carried_out(wire):
    id = give(wire.a)
    with wire.a.team.engine as tx:
        assert ordering.withdraw(tx, id)
    wire.flush()
    assert costs_and_caps(wire.b) == {}


def test_no_order_leaves_for_a_machine_that_is_away_or_is_not_ours(wire):
    for local, name in ((wire.c, "bo"), (wire.b, "ana")):
        with pytest.raises(Refused, match="--mine"):
            give(local, name=name)
    wire.part("b")
    with pytest.raises(Refused, match="b cannot be reached"):
        give(wire.a)
    assert written(wire, "a", "b", Order) == []


def test_the_members_machine_refuses_all_but_its_owner(wire):
    id = "1" * 16
    hear(wire.b, "c", Order(id, "bo", "cap", 1), OrderStep(id, "go"))
    assert [it.step for it in written(wire, "b", "c", OrderStep)] == ["refused"]
    id = give(wire.a)
    wire.carry("a", "b")
    hear(wire.b, "c", OrderStep(id, "go"))
    hear(wire.a, "c", OrderStep(id, "done"))
    owner.take_back(wire.b.team)
    wire.flush()
    assert (step(wire.a, id), costs_and_caps(wire.b)) == ("refused", {})


def test_an_order_for_a_member_that_has_just_left_is_refused(wire, bo):
    with wire.a.team.engine as tx:
        id = ordering.give(tx, "bo", "cap", NewCaps(-1, -1, False))
    wire.carry("a", "b")
    bo.leave()
    wire.flush()
    assert step(wire.a, id) == "refused"


@pytest.mark.parametrize(
    "record",
    [
        Order("../x", "bo", "down"),
        Order("1" * 16, "b" * 1000, "down"),
        Order("1" * 16, "bo", "rm -r"),
        Order("1" * 16, "bo", "cap", 1e300),
        OrderStep("1" * 16, "done", "x" * 5000),
        OrderStep("1" * 16, "done", "", -1),
    ],
)
def test_a_record_out_of_bounds_is_dropped(wire, record):
    hear(wire.b, "a", record)
    assert (len(logged(wire.b, "dropped")), logged(wire.b, "order")) == (1, [])
