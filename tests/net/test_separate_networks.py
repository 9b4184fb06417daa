"""Teams whose machines each have a network namespace of their own."""

import os
import time
from pathlib import Path

import pytest

from demo import stories
from demo.pi import PiRpc
from demo.sandbox import until
from demo.script import WAIT_SECONDS as SOON
from rig.machines import Cluster
from rig.pi import AgentTeam
from teammates.net.settings import MODES, read_invite

FAKE_CLOCK = """
import os, time
def fake(real=time.time, path=os.path.dirname(__file__) + "/offset"):
    return real() + int(os.readlink(path))
time.time = fake
"""


def set_clock(machine, hours):
    """Every Python process that the machine starts from now on has its clock this far ahead, until changed."""
    folder = machine.folder("clock")
    (folder / "new").symlink_to(str(hours * 3600))
    (folder / "new").replace(folder / "offset")
    (folder / "sitecustomize.py").write_text(FAKE_CLOCK)
    machine.env["PYTHONPATH"] = str(folder)


def listening(machine):
    with open(f"/proc/{machine.link().pid}/net/tcp") as table:
        return sorted(row.split()[1].partition(":")[0] for row in table if row.split()[3] == "0A")


@pytest.mark.long
def test_three_agents_on_three_hosts_build_the_forex_page(model, network, tmp_path):
    stories.forex(model)
    with Cluster("mesh", network) as cluster, network.capture(tmp_path / "capture"):
        machines = dict(
            zip(stories.CAST["forex"], [*cluster.add(1), cluster.machine(), cluster.machine()], strict=True)
        )
        variables = {f"TEAM_{option.upper()}": text for option, text in read_invite(cluster.invite).items()}
        cast = {}
        for name, machine in machines.items():
            prompt = stories.stage("forex", machine.root)
            machine.serve(model)
            agents = AgentTeam(machine, model, "forex")
            cluster.callback(agents.close)
            agents.team.engine.starts_link = False
            cast[name] = agents.start(PiRpc, name, join=False, env=variables if name == "developer" else {})
        cast["tester"].prompt(f"/team join forex --invite {cluster.invite}")
        for machine in machines.values():
            until(lambda machine=machine: [machine.roster().get(name) for name in cast] == ["idle"] * 3, machine.roster)
        cast["designer"].prompt(prompt)
        cast["designer"].says(stories.LAST_WORDS["forex"])

        history = machines["developer"].team("history")
        assert len(history) == 9
        assert "I ran check.py: 4 of 4 checks pass." in [it["body"] for it in history]
        assert "font-size: 2rem" in (machines["developer"].root / "developer/index.html").read_text()
        most_calls = {"designer": 9, "developer": 11, "tester": 3}
        assert all(len(model.requests(name)) <= most for name, most in most_calls.items())
        assert len(machines["tester"].team("history")) == 2
        assert not any(
            variables["TEAM_TOKEN"] in str(request.body) or cluster.invite in str(request.body) for request in model.log
        )
    captured = (tmp_path / "capture").read_bytes()
    assert len(captured) > 20_000
    assert not any(text.encode() in captured for text in ["designer", *(it["body"][:20] for it in history)])


@pytest.mark.parametrize("mode", MODES)
def test_a_laptop_behind_nat_sleeps_eight_hours_and_loses_nothing(network, mode, tmp_path):
    with Cluster(mode, network) as cluster, network.capture(tmp_path / "capture"):
        (desk,), laptop = cluster.add(1), cluster.machine()
        bo = desk.member("bo")
        laptop.refuse_callers()
        set_clock(laptop, -1)
        laptop.team("join", "--invite", cluster.invite, "--as", "ana")
        request = laptop.team("ask", "bo", "a secret question", "--deadline", "30m", "--as", "ana")
        received = bo.recv(SOON).message
        assert (received.created_at, received.deadline_at) == pytest.approx((time.time(), time.time() + 1800), abs=SOON)

        sleepers = [laptop.link(), *laptop.link().children()]
        laptop.cut_off()
        for process in sleepers:
            process.suspend()
        bo.reply("a secret answer")
        notes = [bo.tell("ana", f"a secret note {number}").id for number in range(50)]
        until(lambda: desk.roster()["ana"] == "unreachable")
        assert desk.team("show", notes[0])["receipts"]["ana"]["state"] == "sent"
        stored = b"".join(path.read_bytes() for path in desk.net.glob("broker/**/*.blk"))

        set_clock(laptop, 7)
        assert laptop.team("show", request["id"])["receipts"]["bo"]["state"] != "timed_out"
        laptop.refuse_callers()
        for process in sleepers:
            process.resume()
        answer = laptop.team("wait", request["id"], "--as", "ana", "--timeout", SOON)
        assert (answer["body"], answer["late"]) == ("a secret answer", False)
        until(lambda: [it["id"] for it in laptop.team("inbox", "--as", "ana")] == notes)
    assert (len(stored) > 2000) == (mode == "broker")
    assert b"secret" not in stored + (tmp_path / "capture").read_bytes()


def seed_of(machine):
    return machine.team("net", "status")["seed"]


def forwarders(machine):
    """For each machine that is reached, the name of the one that forwards to it, or nothing."""
    return sorted(it["via"] or "" for it in machine.team("net", "status")["machines"] if it["reachable"])


def sends_a_file(sender, recipient, path, size):
    path.write_bytes(os.urandom(size))
    sender.tell(recipient.name, "a secret file", attach=[path])
    (attachment,) = recipient.recv(3 * SOON, notes=True).message.attachments
    return Path(attachment.path).read_bytes() == path.read_bytes()


@pytest.mark.parametrize("mode", ["mesh", pytest.param("swim", marks=pytest.mark.long)])
def test_two_laptops_work_together_through_a_server_and_lose_nothing_with_it(network, mode, tmp_path):
    with Cluster(mode, network) as cluster:
        (server,) = cluster.add(1)
        laptop, box = cluster.machine(), cluster.machine()
        laptop.refuse_callers()
        box.refuse_callers()
        cluster.join(laptop)
        box.team("join", "--invite", laptop.team("invite")["invite"], "--mine", "--seeds", seed_of(server))
        ana, bo = laptop.member("ana"), box.member("bo")
        laptop.knows("bo")
        names = {it["id"]: it["name"] for it in laptop.team("net", "status")["machines"]}
        name = names[server.team("net", "status")["machine"]]
        assert f"yours, via {name}, round trip" in laptop.run(["team", "net", "status"]).stdout
        until(lambda: laptop.findings() == box.findings() == server.findings() == [], box.findings)

        request = ana.ask("bo", "a secret question")
        bo.recv(SOON)
        until(lambda: ana.show(request.id).receipts["bo"].state == "seen" and laptop.roster()["bo"] == "working")
        bo.reply("a secret answer")
        assert ana.wait(request.id, SOON).body == "a secret answer"
        assert sends_a_file(ana, bo, tmp_path / "file", 1 << 20)
        assert laptop.team("budget", "--member", "bo", "--cost", "7")["members"]["bo"]["cap"] == 7  # An order.
        assert not any(b"a secret" in it.read_bytes() for it in server.team_home.rglob("*") if it.is_file())

        server.link().suspend()  # So that it dies with these in its hands.
        notes = [ana.tell("bo", f"note {number}").id for number in range(20)]
        ana.team.pause()
        server.kill_link()
        assert ana.show(notes[0]).receipts["bo"].state == "sent"
        server.team("net", "start")
        until(lambda: [it.id for it in bo.inbox()] == notes and bo.team.is_paused(), box.log)

        box.heal()
        until(lambda: forwarders(laptop) == forwarders(box) == ["", ""], laptop.log)
        server.team("net", "stop")
        ana.team.pause(False)
        until(lambda: not bo.team.is_paused())


@pytest.mark.long
@pytest.mark.parametrize("mode", ["mesh", "swim"])
def test_a_server_that_was_stopped_is_a_fault_and_is_found_again_by_laptops_that_it_cannot_dial(network, mode):
    with Cluster(mode, network) as cluster:
        (server,) = cluster.add(1)
        here, there = cluster.machine(), cluster.machine()
        for laptop in (here, there):
            laptop.refuse_callers()
            cluster.join(laptop)
        ana, bo = here.member("ana"), there.member("bo")
        here.knows("bo")
        server.team("net", "stop")
        ana.tell("bo", "while the server is away")
        until(lambda: here.findings() and here.findings()[0].level == "fault", here.findings, 30)
        assert server.address in here.findings()[0].text
        there.kill_link()
        server.team("net", "start")
        there.team("net", "start")
        assert bo.recv(SOON, notes=True)


@pytest.mark.long
def test_a_connection_that_dies_under_a_file_gives_way_to_a_forwarder_and_that_to_another(network, tmp_path):
    with Cluster("mesh", network) as cluster:
        *servers, here, there = cluster.add(4)
        ana, bo = here.member("ana"), there.member("bo")
        here.knows("bo")
        until(lambda: forwarders(here) == ["", "", ""])
        there.filter(f"ip saddr {here.address} drop")
        here.filter(f"ip saddr {there.address} drop")
        assert sends_a_file(ana, bo, tmp_path / "file", 8 << 20)

        first = min(servers, key=lambda server: server.team("net", "status")["machine"])
        first.team("net", "stop")
        largest = "\x01" * 1_048_000  # It takes six times that in a batch.
        ana.tell("bo", largest)
        assert bo.recv(SOON, notes=True).message.body == largest
        assert [bool(name) for name in forwarders(here)] == [False, True]


def test_a_link_listens_on_a_private_address_and_on_a_public_one_only_if_told(network):
    machine = network.machine()
    machine.namespace.sh("ip address add 11.0.0.1/24 dev eth0")
    assert machine.team("net", "start")["seed"].startswith(f"{machine.address}:")
    assert len(listening(machine)) == 1
    machine.team("net", "stop")
    machine.namespace.sh("ip address flush dev eth0; ip address add 11.0.0.1/24 dev eth0")
    assert "on this machine only" in machine.run(["team", "net", "start"]).stdout
    assert listening(machine) == ["0100007F"]
    assert machine.team("net", "start", "--listen", "0.0.0.0:7400")["seed"] == "11.0.0.1:7400"


@pytest.mark.parametrize("mode", MODES)
def test_a_seed_that_never_answers_is_named(network, mode):
    with Cluster(mode, network) as cluster:
        (silent,) = cluster.add(1)
        silent.cut_off()
        error = cluster.machine().team("join", "--invite", cluster.invite, status=1)["error"]
        assert (error["code"], silent.address in error["message"]) == ("unreachable", True)
