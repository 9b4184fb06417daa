"""What the link leaves at a broker, and how it rides out a cluster's loss of a node."""

import asyncio
import contextlib
import os
from types import SimpleNamespace

import nats

from demo.sandbox import until
from demo.script import WAIT_SECONDS as SOON
from rig.machines import Cluster, Machine, free_port
from rig.released import upgrade
from teammates import Member
from teammates.net.envelopes import Credential, Echo, Envelope
from teammates.net.exchange import Exchange

MIB = 1 << 20


def streams_at(url):
    """The server's streams, by the last word of their names; none while it cannot say."""

    async def ask():
        async with await nats.connect(url, allow_reconnect=False, max_reconnect_attempts=1) as client:
            jetstream = client.jetstream(timeout=2)
            names = [it.config.name for it in await jetstream.streams_info()]
            return {name.rpartition("_")[2]: await jetstream.stream_info(name) for name in names}

    with contextlib.suppress(OSError, nats.errors.Error):
        return asyncio.run(ask())
    return {}


def serve(sandbox, name, *arguments):
    port = free_port()
    argv = ["nats-server", "-js", "-sd", name, "-n", name, "-a", "127.0.0.1", "-p", port, "-l", f"{name}.log"]
    server = sandbox.spawn([*argv, *arguments])
    server.url, server.log = f"nats://127.0.0.1:{port}", sandbox.root / f"{name}.log"
    until(lambda: server.log.exists() and "Server is ready" in server.log.read_text())
    return server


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
        away.team("net", "start")
        assert "from another sender" in bo.recv(SOON, notes=True).text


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


def test_mail_outlasts_the_node_of_a_cluster_on_which_the_release_made_the_streams(sandbox, released):
    routes = [f"nats://127.0.0.1:{free_port()}" for _ in range(3)]
    nodes = {
        f"n{at}": serve(sandbox, f"n{at}", "--cluster_name", "c", "--cluster", route, "--routes", ",".join(routes))
        for at, route in enumerate(routes)
    }
    urls = ",".join(it.url for it in nodes.values())

    def replicated():
        found = streams_at(nodes["n0"].url)
        copies = [it.current for stream in found.values() for it in stream.cluster.replicas or ()]
        return copies == [True] * 4 and found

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
        assert bo.recv(2 * SOON).message.id == request.id
        bo.reply("still here")
        assert ana.wait(request.id, 2 * SOON).body == "still here"
        until(lambda: not here.problems(), here.problems)
