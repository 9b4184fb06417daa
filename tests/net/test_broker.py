"""What the link leaves at a broker, and how it rides out a cluster's loss of a node."""

import contextlib
import os
from types import SimpleNamespace

import psutil
import pytest
from nats.js.errors import APIError

from demo.sandbox import until
from demo.script import WAIT_SECONDS as SOON
from net.servers import ask, serve, serve_account, serve_cluster, serve_hosted, streams_at
from rig.machines import Cluster, Machine
from rig.released import upgrade
from teammates import Member
from teammates.net.envelopes import Credential, Echo, Envelope
from teammates.net.exchange import Exchange
from teammates.net.settings import NetworkSettings, new_token, read_invite, write_invite

MIB = 1 << 20


@pytest.mark.long
def test_a_backlog_is_kept_once_and_goes_with_its_machine(sandbox, tmp_path):
    url = serve(sandbox, "nats").url

    def kept():
        return streams_at(url)["MAIL"].state.bytes // MIB

    with Cluster("broker") as cluster:
        here = cluster.machine()
        cluster.invite = here.team("net", "start", "--url", url)["invite"]
        away, other = cluster.add(2)
        ana, bo, cy = here.member("ana"), away.member("bo"), other.member("cy")
        here.knows("bo")
        other.knows("bo")
        streams_at_first = streams_at(url)
        gone = away.team("net", "status")["machine"]
        away.team("net", "stop")
        (tmp_path / "file").write_bytes(os.urandom(2 * MIB))  # Under 3 as it travels.
        ana.tell("bo", "a file", attach=[tmp_path / "file"])
        cy.tell("bo", "from another sender")
        other.team("net", "stop")
        for _ in range(2):
            until(lambda: kept() >= 2)
            here.team("net", "stop")
            assert kept() == 2
            here.team("net", "start")
        here.team("net", "remove", gone)
        until(lambda: kept() == 0, kept)
        until(lambda: streams_at(url)["CARDS"].state.messages == 2)
        assert gone not in str(ask(url, lambda it: it.consumers_info(streams_at_first["MAIL"].config.name)))
        away.team("net", "start")
        assert "from another sender" in bo.recv(SOON, notes=True).text


@pytest.mark.linux
@pytest.mark.parametrize("is_killed", [False, True])
def test_mail_that_its_recipient_cannot_store_comes_later_although_its_sender_has_gone(sandbox, is_killed):
    url = serve(sandbox, "nats", config={"max_payload": 8192}).url  # The first body takes about 75 packets.

    def unsent():
        name = streams_at(url)["MAIL"].config.name
        return sum(consumer.num_pending for consumer in ask(url, lambda it: it.consumers_info(name)))

    with Cluster("broker") as cluster:
        here = cluster.machine()
        cluster.invite = here.team("net", "start", "--url", url)["invite"]
        (there,) = cluster.add(1)
        ana, bo = here.member("ana"), there.member("bo")
        here.knows("bo")
        ana.tell("bo", "nothing else is on its way")
        assert bo.recv(SOON, notes=True)
        until(lambda: [it["backlog"] for it in there.team("net", "status")["machines"]] == [0], there.log)
        link = there.link()
        _, most = link.rlimit(psutil.RLIMIT_FSIZE)
        link.rlimit(psutil.RLIMIT_FSIZE, (0, most))
        bodies = ["in several packets" * 30_000, "next", "last"]
        for body in bodies:
            ana.tell("bo", body)
        here.team("net", "stop")
        until(lambda: unsent() == 0, unsent)
        assert bo.recv(0, notes=True) is None
        if is_killed:
            there.kill_link()
            there.team("net", "start")
        else:
            link.rlimit(psutil.RLIMIT_FSIZE, (most, most))
        assert [bo.recv(SOON, notes=True).message.body for _ in bodies] == bodies


def test_a_machine_that_leaves_while_its_backlog_is_repeated_has_it_replaced(tmp_path):
    wire = SimpleNamespace(stores=True, ready=lambda machine: True, send=lambda *_: None)
    credential = Credential("b" * 32, "there", "theirs", 1)
    with Member("ana", "forex", home=tmp_path) as ana:
        with ana.team.engine as tx:
            store = tx.settings.store
        exchange = Exchange(Credential("a" * 32, "here", store, 1), ana.team.engine, wire)
        exchange.received(credential, None, 0)
        exchange.step(0)
        assert exchange.left_with_repeats(60) == []
        exchange.received(credential, Envelope(store, 1, Echo(1, 60, 0), (0, 0), 0), 60)
        exchange.step(60)
        assert (exchange.left_with_repeats(61), exchange.left_with_repeats(80)) == ([], [credential.machine])
        exchange.connected(credential.machine)
        assert exchange.left_with_repeats(80) == []


@pytest.mark.timeout(300)
def test_mail_outlasts_the_node_of_a_cluster_on_which_the_release_made_the_streams(sandbox, released):
    nodes = serve_cluster(sandbox)
    urls = ",".join(it.url for it in nodes.values())

    def replicated():
        found = streams_at(nodes["n0"].url)
        copies = [it.current for stream in found.values() for it in stream.cluster.replicas or ()]
        return copies == [True] * 4 and found

    def elections():
        lines = [f"{name}: {line}" for name, node in nodes.items() for line in node.log.read_text().splitlines()]
        return [line for line in lines if "leader" in line or "RAFT" in line or "[WRN]" in line]

    with contextlib.closing(Machine()) as here, contextlib.closing(Machine()) as there:
        here.env |= released
        until(lambda: here.run(["team", "net", "start", "--url", urls]).returncode == 0, "the cluster")
        assert until(lambda: streams_at(nodes["n0"].url))["MAIL"].config.num_replicas == 1
        here.team("net", "stop")
        upgrade(here)
        invite = here.team("net", "start")["invite"]
        leader = until(replicated, here.log)["MAIL"].cluster.leader
        until(lambda: there.run(["team", "join", "--invite", invite]).returncode == 0, there.log)
        ana, bo = here.member("ana"), there.member("bo")
        here.knows("bo")

        nodes[leader].kill()
        request = ana.ask("bo", "with two nodes")
        delivery = bo.recv(5 * SOON)  # Each election, and each try at a consumer, may take 12 s.
        assert delivery and delivery.message.id == request.id, "\n".join([here.log(), there.log(), *elections()])
        bo.reply("still here")
        assert ana.wait(request.id, 5 * SOON).body == "still here"
        until(lambda: not here.problems(), here.problems)


@pytest.fixture
def machines():
    with Cluster("broker") as cluster:
        yield cluster.machine


def faults(machine):
    return [it.text for it in machine.findings() if it.level == "fault"]


def random_file(folder, size):
    path = folder / f"{size}.bin"
    path.write_bytes(os.urandom(size))
    return path


def test_a_hosted_account_serves_within_its_limits_and_its_creds_stay_in_their_file(sandbox, machines, tmp_path):
    tier = {"disk_storage": 64 * MIB, "disk_max_stream_bytes": 8 * MIB, "max_bytes_required": True}
    tier |= {"streams": 2, "consumer": 10, "max_ack_pending": 8}
    server = serve_hosted(sandbox, payload=16 * 1024, tiered_limits={"R1": tier})
    here, there = machines(), machines()
    started = here.team("net", "start", "--url", server.url, "--creds", server.creds)
    assert "--creds" in there.team("join", "--invite", started["invite"], status=3)["error"]["message"]
    there.team("join", "--invite", started["invite"], env={"TEAM_CREDS": str(server.creds)})
    ana, bo = here.member("ana"), there.member("bo")
    here.knows("bo")
    ana.tell("bo", "far over the limit", attach=[random_file(tmp_path, 300_000)])
    assert bo.recv(SOON, notes=True).message.attachments[0].size == 300_000
    assert here.findings() == []

    link = here.link()
    seen = [started, read_invite(started["invite"]), link.cmdline(), link.environ()]
    seen += [path.read_bytes() for path in here.team_home.rglob("*") if path.is_file()]
    assert not any(secret in str(seen) for secret in (server.seed, server.jwt))
    assert str(server.creds) not in str(read_invite(started["invite"]))
    assert here.team("net", "rotate")["state"] == "waiting for someone to connect"  # There is room for two streams.


@pytest.mark.long
def test_a_full_broker_is_a_fault_and_holds_up_no_machine_that_is_there(sandbox, machines, tmp_path):
    url = serve_account(sandbox, {"max_file": 2 * MIB}).url
    here, there, away = machines(), machines(), machines()
    invite = here.team("net", "start", "--url", url)["invite"]
    there.team("join", "--invite", invite)
    away.team("join", "--invite", invite)
    ana, bo, cy = here.member("ana"), there.member("bo"), away.member("cy")
    here.knows("bo", "cy")
    away.team("net", "stop")
    ana.tell("cy", "too much", attach=[random_file(tmp_path, 3 * MIB)])
    until(lambda: "does not keep mail" in str(faults(here)), here.findings)
    ana.tell("bo", "past it", attach=[random_file(tmp_path, 300_000)])
    assert bo.recv(SOON, notes=True).message.attachments[0].size == 300_000
    away.team("net", "start")
    assert cy.recv(2 * SOON, notes=True).message.attachments[0].size == 3 * MIB
    until(lambda: here.findings() == [], here.findings)
    assert "secret" not in here.log() + (here.net / "status.json").read_text()


@pytest.mark.long
def test_removing_a_machine_takes_nothing_from_those_that_still_write_to_it(sandbox, machines):
    url = serve(sandbox, "nats").url
    here, other, away = machines(), machines(), machines()
    invite = here.team("net", "start", "--url", url)["invite"]
    other.team("join", "--invite", invite)
    away.team("join", "--invite", invite)
    bo, cy = other.member("bo"), away.member("cy")
    other.knows("cy")
    here.knows("cy")
    gone = away.team("net", "status")["machine"]
    away.team("net", "stop")
    notes = [bo.tell("cy", "before the removal").id]
    other.team("net", "stop")
    here.team("net", "remove", gone)
    until(lambda: streams_at(url)["CARDS"].state.messages == 2)

    notes.append(bo.tell("cy", "after it").id)
    other.team("net", "start")
    other.team("net", "stop")
    away.team("net", "start")
    until(lambda: [it.id for it in cy.inbox()] == notes, cy.inbox, 30)


@pytest.mark.long
def test_rotating_loses_no_mail_and_leaves_none_for_a_machine_that_has_the_old_token(sandbox, machines, tmp_path):
    url = serve(sandbox, "nats").url
    here, other, away = machines(), machines(), machines()
    invite = here.team("net", "start", "--url", url)["invite"]
    other.team("join", "--invite", invite)
    away.team("join", "--invite", invite, "--mine")
    ana, bo, cy = here.member("ana"), other.member("bo"), away.member("cy")
    here.knows("cy")
    other.knows("cy")
    away.team("net", "stop")
    notes = {ana.tell("cy", "a file", attach=[random_file(tmp_path, 2 * MIB)]).id, bo.tell("cy", "a note").id}
    ana.team.pause()
    other.team("net", "stop")
    invite = here.team("net", "rotate")["invite"]
    here.team("net", "stop")
    assert streams_at(url)["MAIL"].state.messages == 0

    for machine in (here, other, away):
        machine.team("join", "--invite", invite)
    until(lambda: {it.id for it in cy.inbox()} == notes and cy.team.is_paused(), away.log)
    assert away.team("net", "status")["owner"]
    until(lambda: here.findings() == other.findings() == away.findings() == [], here.findings)


@pytest.mark.long
def test_a_machine_joins_at_a_broker_that_something_else_has_filled(sandbox, machines):
    url = serve_account(sandbox, {"max_file": MIB}).url
    here, there = machines(), machines()
    invite = here.team("net", "start", "--url", url)["invite"]

    async def fill(jetstream):
        await jetstream.add_stream(name="OTHER", subjects=["other"])
        for size in (100_000, 1000, 1):
            with contextlib.suppress(APIError):
                while True:
                    await jetstream.publish("other", bytes(size))
        return True

    assert ask(url, fill)
    there.team("join", "--invite", invite)
    ana, bo = here.member("ana"), there.member("bo")
    here.knows("bo")
    ana.tell("bo", "all the same")
    assert bo.recv(SOON, notes=True)
    assert ask(url, lambda jetstream: jetstream.delete_stream("OTHER"))
    until(lambda: here.findings() == there.findings() == [], there.findings)


@pytest.mark.long
def test_a_wrong_token_is_named_on_a_server_of_ones_own_and_rotating_deletes_the_old_streams(sandbox, machines):
    url = serve(sandbox, "nats").url
    here, there = machines(), machines()

    def names():
        return {it.config.name for it in ask(url, lambda jetstream: jetstream.streams_info())}

    invite = here.team("net", "start", "--url", url)["invite"]
    first = names()
    forged = write_invite(NetworkSettings("forex", new_token(), "broker", url), [])
    assert there.team("join", "--invite", forged, status=3)["error"]["code"] == "wrong_token"
    assert names() == first
    there.team("join", "--invite", invite)
    here.team("net", "rotate")
    invite = here.team("net", "rotate")["invite"]
    until(lambda: "has replaced it" in str(faults(there)), there.findings)
    second = names()
    assert (len(second), second & first) == (2, set())
    there.team("join", "--invite", invite)
    until(lambda: there.findings() == [], there.findings)

    # A token in a variable may be that of a new team, and takes nothing from the team that it leaves.
    assert "wrong token or name" in str(there.team("net", "start", env={"TEAM_TOKEN": new_token()})["problems"])
    assert second < names()


@pytest.mark.long
def test_a_new_team_on_a_cluster_outlasts_one_node_and_names_the_loss_of_two(sandbox, machines):
    nodes = serve_cluster(sandbox)
    urls = ",".join(it.url for it in nodes.values())
    here, there = machines(), machines()
    until(lambda: here.run(["team", "net", "start", "--url", urls]).returncode == 0, "the cluster")
    there.team("join", "--invite", here.team("invite")["invite"])
    ana, bo = here.member("ana"), there.member("bo")
    here.knows("bo")
    assert [it.config.num_replicas for it in streams_at(nodes["n0"].url).values()] == [3, 3]

    there.team("net", "stop")
    ana.tell("bo", "kept by two nodes")
    here.team("net", "stop")
    nodes.pop(streams_at(nodes["n0"].url)["MAIL"].cluster.leader).kill()
    there.team("net", "start")
    assert bo.recv(3 * SOON, notes=True).message.body == "kept by two nodes"
    here.team("net", "start")
    until(lambda: here.findings() == there.findings() == [], here.findings, 3 * SOON)

    nodes.popitem()[1].kill()
    ana.tell("bo", "with one node")
    until(lambda: "streams there do not answer" in str(faults(here)), here.findings, 2 * SOON)
