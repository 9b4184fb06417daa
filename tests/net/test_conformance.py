"""What every mode guarantees while its machines stay up. Each test has members of its own on three shared machines."""

import contextlib
import itertools
import json
import os
import time

import msgspec
import pytest

from demo.sandbox import until
from demo.script import WAIT_SECONDS as SOON
from net.probe import Probe
from rig.machines import Cluster, free_port
from teammates import Refused
from teammates.api.agent import Agent
from teammates.net.envelopes import Envelope, Piece
from teammates.net.settings import MODES, configure
from teammates.protocol.errors import Evicted
from teammates.protocol.messages import Attachment, Message, new_id
from teammates.protocol.records import Chunk, Mail, Target
from teammates.protocol.team_records import Presence

NUMBERS = itertools.count()


@pytest.fixture(scope="module", params=MODES)
def shared(request):
    with Cluster(request.param) as cluster:
        cluster.machines = cluster.add(3)
        yield cluster


@pytest.fixture
def trio(shared):
    """ana, bo and cy, one to a machine; bo and cy have a label in common."""
    number = next(NUMBERS)
    members = [
        machine.member(f"{name}{number}", about=f"I am {name}", labels=[f"web{number}"] * (name != "ana"))
        for machine, name in zip(shared.machines, ("ana", "bo", "cy"), strict=True)
    ]
    for machine, member in zip(shared.machines, members, strict=True):
        machine.knows(*(member.name for member in members))
        member.group, member.machine = f"@web{number}", machine
    yield members
    for member in members:
        with contextlib.suppress(Refused):
            member.leave()
        member.close()
    until(lambda: not any(member.name in machine.roster() for machine in shared.machines for member in members))


def reaches(sender, message, recipient, state):
    def receipts():
        return sender.show(message.id).receipts

    return until(lambda: (it := receipts().get(recipient.name)) and it.state == state and it, receipts)


def seat(member, **options):
    agent = Agent(member.name, member.team, str(member.machine.root))
    nothing = dict.fromkeys(("session", "about", "labels", "when_busy"))
    agent.take_seat("pi", **{"wakes": True, "takeover": False, "numbered": False} | nothing | options)
    return agent


def test_a_request_is_answered_and_each_receipt_is_true(trio):
    ana, bo, _ = trio
    first, second = ana.ask(bo.name, "first"), ana.ask(bo.name, "second")
    assert first.receipts[bo.name].state == "sent"
    assert reaches(ana, second, bo, "queued").position == 2
    assert bo.recv(SOON).message.id == first.id
    reaches(ana, first, bo, "seen")
    question = bo.reply("which?", first.id, "clarify")
    ana.reply("that one", ana.wait(first.id, SOON).id)
    assert bo.wait(question.id, SOON).body == "that one"
    answer = bo.reply("done", first.id)
    assert ana.wait(first.id, SOON).id == answer.id
    reaches(bo, answer, ana, "seen")
    assert ana.show(first.id).receipts[bo.name].state == "answered"
    assert ana.show(second.id).receipts[bo.name].state == "queued"


def test_a_message_arrives_exactly_as_it_was_sent(trio):
    ana, bo, cy = trio
    body = "\x00\x1b[2J `$(x)` \"'\\ 日本語 🎉\r\n" + "\x01" * 1_048_000
    root = ana.ask(bo.name, "root")
    bo.recv(SOON)
    sent = bo.ask(cy.name, body, "review", subject="s", priority="high", thread="t", deadline="1h")
    got = cy.recv(SOON).message
    local = dict.fromkeys(("root", "created_at", "deadline_at", "receipts"))
    assert got.to_json() | local == sent.to_json() | local
    assert (got.parent, got.hops) == (root.id, 1)
    assert got.deadline_at - got.created_at == pytest.approx(3600, abs=1)


def test_mail_arrives_once_and_in_order_and_only_where_it_is_addressed(trio):
    ana, bo, cy = trio
    sent = [ana.tell(bo.name, f"note {number // 2}", id=f"key{number // 2}") for number in range(400)]
    reaches(ana, sent[-1], bo, "queued")
    assert [it.body for it in bo.inbox()] == [f"note {number}" for number in range(200)]
    assert not [it for it in cy.team.history(None) if it.sender == ana.name]


def test_groups_leave_out_the_sender_and_give_each_member_one_copy(trio):
    ana, bo, cy = trio
    ana.tell("*", "to all")
    ana.tell(f"{bo.name},{bo.name.upper()},{ana.group}", "named twice")
    last = bo.tell(ana.group, "to my own label")
    assert list(last.receipts) == [cy.name]
    until(lambda: len(cy.inbox()) == 3 and len(bo.inbox()) == 2)
    assert [it.body for it in bo.inbox()] == ["to all", "named twice"]
    assert ana.inbox() == []


@pytest.mark.parametrize("to", ["nobody", "@nothing"])
def test_an_unknown_recipient_refuses_the_whole_send(trio, to):
    ana, bo, _ = trio
    with pytest.raises(Refused):
        ana.tell(f"{bo.name},{to}", "lost?")
    reaches(ana, ana.tell(bo.name, "after"), bo, "queued")
    assert [it.body for it in bo.inbox()] == ["after"]


def test_the_roster_follows_labels_status_and_leaving(trio):
    ana, bo, cy = trio
    assert ana.team.profile(bo.name).about == "I am bo"
    assert len({ana.team.profile(it.name).machine for it in trio}) == 3
    bo.label(["db"])
    bo.recv(0)
    until(lambda: (it := cy.team.profile(bo.name)).status == "idle" and "db" in it.labels)
    request = ana.ask(bo.name, "still there?")
    bo.recv(SOON)
    until(lambda: cy.team.profile(bo.name).status == "working")
    bo.leave()
    assert "left" in ana.wait(request.id, SOON).body
    until(lambda: bo.name not in cy.machine.roster())


def test_status_shows_each_other_machine(shared):
    def status():
        return shared.machines[1].team("net", "status")

    found = until(lambda: (it := status()) and not any(each["backlog"] for each in it["machines"]) and it, status)
    others = [it for it in found["machines"] if it["reachable"]]
    assert (found["mode"], len(others)) == (shared.mode, 2)
    assert all(it["round_trip_ms"] > 0 and it["id"] != found["machine"] for it in others)
    assert shared.machines[1].team("status")["network"].startswith(f"{shared.mode}, connected to 2")


def test_files_arrive_whole_and_do_not_hold_up_a_cancel(trio, tmp_path):
    ana, bo, _ = trio
    contents = {"big file.bin": os.urandom(24 << 20), "empty": b"", "é.txt": b"text"}
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    request = ana.ask(bo.name, "start")
    bo.recv(SOON)
    before = bo.team.last_event()
    files = ana.tell(bo.name, "files", attach=[tmp_path / name for name in contents])
    ana.cancel(request.id)
    reaches(ana, files, bo, "queued")
    order = [(it.event, it.id) for it in bo.team.events(before)]
    assert order.index(("canceled", request.id)) < order.index(("queued", files.id))
    for attachment in bo.show(files.id).attachments:
        assert attachment.path.startswith(bo.team.root)
        with open(attachment.path, "rb") as file:
            assert file.read() == contents.pop(attachment.name)
    assert not contents


def test_a_takeover_moves_the_name_and_its_open_mail(trio):
    ana, bo, cy = trio
    request = ana.ask(bo.name, "for whoever is bo")
    bo.recv(SOON)
    heir = cy.machine.member(bo.name, join=False)
    heir.machine = cy.machine
    with pytest.raises(Refused, match="is a member on"):
        heir.join()
    until(lambda: cy.machine.roster()[bo.name] == "working")
    with pytest.raises(Refused):
        seat(heir)  # as with TEAM_NO_TAKEOVER
    heir.join(takeover=True)
    assert heir.recv(SOON).message.id == request.id
    with pytest.raises(Evicted):
        while bo.recv(SOON):
            pass
    heir.reply("from the new machine")
    assert ana.wait(request.id, SOON).body == "from the new machine"
    heir.leave()


def test_shared_text_reaches_others_and_watching_tells_nobody(trio):
    ana, bo, _ = trio

    def said():
        return [it.detail for it in ana.team.events() if it.event == "shared" and it.member == bo.name]

    with seat(bo) as agent:
        before = bo.team.last_event()
        assert ana.watch(add=bo.name) == [bo.name]
        agent.run_ended(text="kept to itself")
        agent.share(True)
        agent.run_ended(text="shared")
        assert until(said) == ["shared"]
        assert not [it for it in bo.team.events(before) if it.member == ana.name]


def test_queues_dependencies_claims_decisions_and_pause_span_machines(trio, tmp_path):
    ana, bo, cy = trio
    cy.recv(0)
    first = ana.ask(ana.group, "whoever is free", "task", any=True)
    second = ana.ask(bo.name, "then this", "task", after=[first.id])
    assert cy.recv(SOON).message.id == first.id
    cy.claim(f"{tmp_path}/src/**")
    until(bo.team.claims)
    with pytest.raises(Refused, match=cy.name):
        bo.claim(f"{tmp_path}/src/a.py")
    cy.reply("the result")
    delivery = bo.recv(SOON)
    assert (delivery.message.id, "the result" in delivery.text) == (second.id, True)
    until(lambda: not bo.team.claims())

    decision = ana.tell(bo.name, "use tabs", "decision")
    until(lambda: decision.id in [it.id for it in cy.team.decisions()])
    ana.team.pause()
    until(cy.team.is_paused)
    ana.team.pause(False)
    until(lambda: not (bo.team.is_paused() or cy.team.is_paused()))


def test_hostile_packets_and_records_are_dropped_and_logged_and_the_link_lives_on(shared, trio, tmp_path):
    ana, bo, _ = trio
    machine, link = ana.machine, ana.machine.link()
    target, before = machine.team("net", "status")["machine"], ana.team.last_event()
    settings = configure(None, "", {"invite": shared.invite, "listen": f"127.0.0.1:{free_port()}"})

    def mail(author, body, *attachments):
        id, now = new_id(time.time()), time.time()
        message = Message(id, author, (ana.name,), "note", body, "thread", now, author, attachments=attachments)
        return Mail(message, (Target(ana.name),))

    def packet(data):
        return probe.sealer.seal(target, Envelope(store, 1, None, (0, 0), 0, Piece(0, 1, 0, len(data), data)))

    with contextlib.closing(Probe(tmp_path / "probe", settings)) as probe:
        store = probe.meet(target).store
        records = [
            Presence("eve", "eve", 0, "", "", False, False, False, None, None, True, "idle", None, False, 0, 0),
            mail(bo.name, "in another's name"),
            mail("eve", "a path for a name", Attachment("../../../escaped", "", 0)),
            Chunk(new_id(0), 0, "../../../../escaped", 0, "eHg="),
            mail("eve", "x" * 100, Attachment("huge", "", 1 << 30)),
            mail("eve", "honest"),
        ]
        texts = [b"not json", *(json.dumps([time.time(), [type(it).__name__, it]]).encode() for it in records)]
        honest = packet(msgspec.msgpack.encode([(number, 0, 0, text) for number, text in enumerate(texts, 1)]))
        for each in (os.urandom(300), honest[:-1], b"TEAM\x63" + honest[5:], packet(b"\xc1"), honest, honest):
            probe.send(target, each)
        until(lambda: any(envelope.cursors[0] == len(texts) for envelope in probe.envelopes), machine.log)
        probe.send(target, bytes(900_000))
        if shared.mode == "broker":
            until(lambda: "900000 bytes" in machine.log(), machine.log)
        else:
            until(lambda: "too big" in machine.log(), machine.log)

    assert [it.body for it in ana.inbox()] == ["honest"]
    assert sum(it.event == "dropped" for it in ana.team.events(before)) == 5
    assert all(cause in machine.log() for cause in ("not a packet", "forged", "version 99", "malformed"))
    assert not list(machine.root.rglob("escaped"))
    assert ana.team.profile("eve").status == "unreachable"  # It never echoed a stamp, whatever it replayed.
    reaches(bo, bo.tell(ana.name, "still there?"), ana, "queued")
    assert machine.link() == link
