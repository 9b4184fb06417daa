"""The streams between machines: their order, their tags, and the records that cannot be applied."""

from pathlib import Path

import pytest

from core.local import HOUR, MINUTE, LocalTeam, logged, synced, unread, woken_with
from teammates.engine.machines import streams
from teammates.engine.mail import inbound
from teammates.engine.queries import stuck_mail
from teammates.engine.queries.stuck_mail import StuckMail
from teammates.guard import alarms
from teammates.protocol.messages import Attachment
from teammates.protocol.names import FAULT_THREAD
from teammates.protocol.records import CallOff, Ended, Mail, Progress, Target
from teammates.protocol.team_records import Shared

ID = "1" * 16


@pytest.fixture
def poison(monkeypatch):
    """Mail with this body fails after it has been applied."""

    def on_mail(tx, machine, mail, real=inbound.on_mail):
        real(tx, machine, mail)
        if mail.message.body == "poison":
            raise RuntimeError("out of order")

    monkeypatch.setattr(inbound, "on_mail", on_mail)


def batch_of(wire, ana, *bodies):
    for body in bodies:
        ana.tell("bo", body)
    with synced(wire.a) as tx:
        return streams.outgoing(tx, "b", 0, 0, 1 << 20)


def test_records_are_applied_once_in_order_and_never_across_a_gap(wire, ana, bo):
    one, two, three = batch_of(wire, ana, "1", "2", "3")
    for records, last in (([two], one[0] - 1), ([one, three], one[0]), ([one, two, two, three], three[0])):
        with synced(wire.b) as tx:
            assert streams.receive(tx, "a", 0, records) == last
    assert unread(bo) == ["1", "2", "3"]


def test_records_of_a_machine_that_is_not_known_are_ignored(wire, ana, bo):
    records = batch_of(wire, ana, "x")
    with wire.b.team.engine as tx:
        assert streams.receive(tx, "z", 0, records) == 0
    assert unread(bo) == []


def test_an_acknowledgement_drops_the_records_up_to_it(wire, ana, bo):
    one, two, three = batch_of(wire, ana, "1", "2", "3")
    with wire.a.team.engine as tx:
        assert streams.outgoing(tx, "b", 0, one[0], 1) == [two]
        assert not streams.acked(tx, "b", 0, three[0] + 1, three[2])
        assert streams.acked(tx, "b", 0, two[0], two[2])
        assert streams.outgoing(tx, "b", 0, 0, 1 << 20) == [three]
        assert ("b", 0, three[0], two[0]) in [
            (it.machine, it.stream_kind, it.written, it.acked) for it in streams.streams(tx)
        ]


def test_a_batch_has_at_most_512_records(wire):
    with wire.a.team.engine as tx:
        for _ in range(513):
            tx.post("b", Shared("ana", "x"))
    assert len(wire.waiting("a", "b")) == 512


def test_a_store_that_was_put_back_is_told_by_its_tags_though_the_counts_match(wire, ana, bo):
    backup = wire.back_up("a")
    (sent,) = batch_of(wire, ana, "before")
    wire.flush()
    wire.a.close()
    wire.machines["a"] = LocalTeam(backup)
    same_number, following = batch_of(wire, wire.a.member("ana"), "after", "and more")
    with wire.a.team.engine as tx:
        assert (same_number[0], streams.acked(tx, "b", 0, sent[0], sent[2])) == (sent[0], False)
    with wire.b.team.engine as tx:
        assert streams.receive(tx, "a", 0, [same_number, following]) == sent[0]
    assert (unread(bo), len(wire.waiting("a", "b"))) == (["before"], 2)


@pytest.mark.parametrize("attach", [[], ["file"]], ids=["at once", "parked"])
def test_a_record_that_raises_stops_only_itself_and_reaches_the_human_and_its_sender(wire, ana, bo, poison, attach):
    Path("file").write_text("x")
    ana.tell("bo", "before")
    request = ana.ask("bo", "poison", attach=attach)
    ana.tell("bo", "after")
    wire.flush()
    assert (unread(bo), logged(wire.b, "dropped")) == (["before", "after"], ["a record from a: out of order"])
    assert woken_with(ana) == [f"The question {request.id} from ana to bo ended as dead: out of order."]
    assert unread(wire.b.human()) == ["A record was passed over, from a: out of order. `team doctor` checks the store."]


def test_the_doctor_reports_a_record_that_was_passed_over_until_the_human_has_read_of_it(wire, ana, bo, poison):
    for _ in range(7):
        ana.tell("bo", "poison")
    wire.flush()
    text = "a timer or a record from another machine failed, and was passed over"
    fix = f"read about it: {{team}} inbox --thread {FAULT_THREAD} --mark-read"
    assert wire.b.team.engine.read(stuck_mail.find) == [StuckMail(text, fix, True)]
    assert (len(wire.b.human().inbox(thread=FAULT_THREAD, mark_read=True)), len(logged(wire.b, "dropped"))) == (5, 7)
    assert wire.b.team.engine.read(stuck_mail.find) == []


@pytest.mark.parametrize("data", [b"", b'[0,["Unknown",[]]]', b'[0,["Mail",[1]]]'])
def test_a_record_that_cannot_be_read_is_passed_over(wire, ana, bo, data):
    one, two = batch_of(wire, ana, "1", "2")
    with wire.b.team.engine as tx:
        assert streams.receive(tx, "a", 0, [(*one[:3], data), two]) == two[0]
    assert (unread(bo), len(logged(wire.b, "dropped"))) == (["2"], 1)


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"author": "bo"}, "'bo' is not a name that its machine has held"),
        ({"author": "guard"}, "'guard' is not a name that its machine has held"),
        ({"attachments": (Attachment("../x", "", 1),)}, "an attachment's name is not a plain file name"),
    ],
)
def test_mail_that_its_machine_cannot_have_accepted_is_sent_back_as_failed(wire, ana, bo, changes, why):
    wire.part("b")
    wire.post("a", "b", Mail(ana.tell("ana", "x")._replace(id=ID, receipts={}, **changes), (Target("bo", 2, 3),)))
    wire.carry("a", "b")
    assert (unread(bo), logged(wire.b, "dropped")) == ([], [f"a record from a: {why}"])
    assert ("Progress", [ID, "bo", 2, "failed", None, 3, why, False, 0]) in wire.waiting("b", "a")


@pytest.mark.parametrize("first_from", ["b", "c"])
def test_mail_with_the_id_of_another_message_is_passed_over(wire, ana, bo, first_from):
    first = wire.machines[first_from].member("cy").tell("bo", "first")
    wire.flush()
    wire.post("a", "b", Mail(ana.tell("ana", "x")._replace(id=first.id, receipts={}), (Target("bo", 2),)))
    assert logged(wire.b, "dropped") == [f"a record from a: the id {first.id} belongs to another message"]
    assert unread(bo) == ["first"]


def test_a_third_machine_has_no_say_in_a_request(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush()
    about = (request.id, "bo", 1)
    for target in "ab":
        failed = Progress(*about, "failed", None, 1, "no")
        wire.post("c", target, failed, Ended(*about, "failed", "no", None), CallOff(request.id, "canceled", "no"))
    assert (wire.a.state(request), wire.b.state(request)) == ("queued", "queued")
    assert logged(wire.a, "dropped") == logged(wire.b, "dropped") == []


def test_shared_text_counts_only_from_its_members_machine(wire, ana, bo):
    for source in "ac":
        wire.post(source, "b", Shared("ana", f"from {source}"), Shared("nobody", "x"))
    assert (logged(wire.b, "shared"), logged(wire.b, "dropped")) == (["from a"], [])


def test_every_time_in_a_record_is_moved_to_the_receivers_clock(wire, bo):
    wire.b.now += HOUR
    then, cy = wire.b.now, wire.a.member("cy")
    request = cy.ask("bo", "x", deadline=100)
    cy.claim("/src/**")
    wire.later(7)
    got, profile = bo.show(request.id), wire.b.team.profile("cy")
    assert (got.created_at, got.deadline_at, profile.status_at, profile.last_seen) == (then, then + 100, then, then)
    assert [it[-1] for it in wire.b.team.claims()] == [then]


def test_a_message_keeps_its_senders_number_on_every_machine(wire, ana, bo):
    wire.a.member("cy"), ana.tell("cy", "first", thread="plan")
    second = ana.tell("bo", "second", thread="plan")
    wire.flush()
    assert bo.show(second.id).seq == second.seq == 2


def test_a_timer_that_fails_on_the_workers_machine_ends_the_request_for_its_asker(wire, ana, bo, monkeypatch):
    request = ana.ask("bo", "x")
    wire.flush()
    bo.recv(0), wire.flush()
    monkeypatch.setattr(alarms, "alarm", None)
    wire.b.now += 20 * MINUTE
    wire.b.team.roster(), wire.flush()
    assert woken_with(ana) == [f"The question {request.id} from ana to bo ended as dead: its timer failed."]
    assert wire.a.state(request) == "dead"
