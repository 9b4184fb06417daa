"""The rules across machines, on two real stores joined by hand."""

from pathlib import Path

import pytest

from core.local import HOUR, LocalTeam, Wire, deliver, ids
from teammates import Refused


@pytest.fixture
def far(tmp_path, local):
    far = LocalTeam(tmp_path / "far", local.now + HOUR)
    yield far
    far.close()


@pytest.fixture
def wire(local, far):
    return Wire(local, far)


def test_receipts_cross_and_clocks_an_hour_apart_change_nothing(local, far, wire, ana):
    bo = far.agent("bo")
    wire.flush()
    question = ana.ask("bo", "x", deadline="10m")
    assert local.state(question) == "sent"
    wire.flush()
    assert local.team.show(question.id).receipts["bo"][:2] == ("queued", 1)
    assert "due_in=10m]" in deliver(bo)[0].text
    wire.flush()
    assert (local.state(question), local.status("bo")) == ("seen", "working")
    bo.reply("y")
    wire.flush()
    assert ana.wait(question.id, 0).body == "y"


def test_the_first_ending_that_the_asker_commits_wins(local, far, wire, ana):
    bo = far.member("bo")
    wire.flush()
    question = ana.ask("bo", "x")
    wire.flush()
    ana.cancel(question.id)
    answer = bo.reply("crossed")
    wire.flush()
    assert local.state(question) == far.state(question) == "canceled"
    assert local.team.show(answer.id).late and far.team.show(answer.id).late


def test_a_file_keeps_its_senders_mail_in_order_but_holds_up_no_cancel(local, far, wire, ana, tmp_path):
    bo = far.agent("bo")
    wire.flush()
    active = ana.ask("bo", "x", "task")
    wire.flush()
    deliver(bo)
    (tmp_path / "big").write_bytes(data := bytes(range(256)) * 4000)
    first, second = ana.tell("bo", "1", "decision", attach=[tmp_path / "big"]), ana.tell("bo", "2", "decision")
    ana.cancel(active.id)
    wire.flush(stream_kinds=[0])
    assert bo.take_mail(injects_while_running=True).stop and local.state(first) == local.state(second) == "sent"
    bo.run_ended()
    wire.flush()
    assert ids(deliveries := deliver(bo))[1:] == [first.id, second.id]
    assert Path(deliveries[1].message.attachments[0].path).read_bytes() == data


def test_mail_follows_a_name_and_the_outcome_stays_with_the_machine_that_accepted_it(local, far, wire, ana):
    old = local.agent("bo")
    to_bo, from_bo = ana.ask("bo", "x"), old.ask("ana", "y")
    wire.flush()
    with pytest.raises(Refused, match="member on a"):
        far.member("bo")
    new = far.agent("bo", takeover=True)
    wire.flush()
    with pytest.raises(Refused, match="taken over"):
        old.take_mail(injects_while_running=True)
    answer = ana.reply("z", from_bo.id)
    wire.flush()
    assert set(ids(deliver(new))) == {to_bo.id, answer.id} and local.state(from_bo) == "answered"


@pytest.mark.parametrize("bo_starts_far", [False, True])
def test_an_update_to_a_queued_request_follows_the_name_with_it(local, far, wire, ana, bo_starts_far):
    old, new = (far, local) if bo_starts_far else (local, far)
    old.member("bo")
    wire.flush()
    task = ana.ask("bo", "x", "task")
    update = ana.reply("and this", task.id, "update")
    wire.flush()
    bo = new.agent("bo", takeover=True)
    wire.flush()
    assert ids(deliver(bo)) == [task.id, update.id]


def test_a_busy_workers_refusal_follows_its_asker(local, far, wire, ana):
    bo = far.agent("bo", when_busy="reject")
    wire.flush()
    _, refused = ana.ask("bo", "1", "task"), ana.ask("bo", "2", "task")
    wire.flush()
    moved = far.agent("ana", takeover=True)
    wire.flush()
    assert [(it.message.kind, it.message.re) for it in deliver(moved)] == [("reject", refused.id)] and len(
        deliver(bo)
    ) == 1


def test_two_people_with_one_login_keep_their_own_mail(local, far, ana):
    here, there = local.human(), far.human()
    mine = ana.tell("human", "for my own human")
    Wire(local, far)
    assert {it.name for it in local.team.roster()} == {it.name for it in far.team.roster()} == {"ana", "user", "user-2"}
    assert ([it.id for it in here.inbox()], there.inbox()) == ([mine.id], [])
