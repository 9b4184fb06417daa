"""What the status and the doctor say of a link, and that they stop saying it."""

import contextlib
import json
import re

import pytest

from demo.sandbox import until
from demo.script import WAIT_SECONDS as SOON
from rig.machines import Cluster, Machine
from rig.sandbox import PLAIN_PATH
from teammates.net import health
from teammates.net.keys import Secrets
from teammates.net.settings import NetworkSettings, new_token, read_invite

DIRECT = ["mesh", "swim"]
LOSES_MAIL = """
import os, teammates.engine.machines.streams as streams
def receive(*arguments, real=streams.receive):
    if os.path.exists(os.environ["HOME"] + "/broken"):
        raise RuntimeError("out of order")
    return real(*arguments)
streams.receive = receive
"""
NEVER_ANSWERS = """
import os
if os.environ.get("DEAF"):
    import teammates.net.control as control, teammates.net.health as health
    control.ask, health.STALLED_SECONDS = lambda *_: None, 0
"""
FAILS_EVERY_STEP = """
import os, teammates.net.exchange as exchange
def step(*arguments, real=exchange.Exchange.step):
    if os.path.exists(os.environ["HOME"] + "/broken"):
        raise RuntimeError("out of order")
    return real(*arguments)
exchange.Exchange.step = step
"""


@pytest.mark.parametrize("mode", DIRECT)
def test_the_link_follows_its_machine_to_another_address(network, mode):
    with Cluster(mode, network) as cluster:
        here, there = cluster.machine(), cluster.machine()
        there.team("join", "--invite", here.team("net", "start", "--mode", mode)["invite"])
        ana, bo = here.member("ana"), there.member("bo")
        here.knows("bo")
        link = here.link()
        here.move_to("10.77.0.99")
        assert read_invite(here.team("invite")["invite"])["seeds"].startswith("10.77.0.99:")
        ana.tell("bo", "from the new address")
        assert bo.recv(SOON, notes=True)
        until(lambda: here.problems() == there.problems() == [], there.problems)
        assert here.link() == link


def test_an_address_that_the_user_chose_and_lost_is_a_fault(network):
    with Cluster("mesh", network) as cluster:
        (here,) = cluster.add(1)
        here.move_to("10.77.0.99")
        assert "no longer this machine's" in here.findings()[0].text
        assert "no longer this machine's" in here.run(["team", "invite"]).stdout
        assert here.team("net", "start", "--listen", ":0")["seed"].startswith("10.77.0.99:")


@pytest.mark.long
@pytest.mark.parametrize("mode", DIRECT)
def test_a_machine_that_only_others_reach_and_none_forwards_to_is_named(network, mode):
    with Cluster(mode, network) as cluster:
        server, first = cluster.add(2)
        name, id = (first.team("net", "status")[field] for field in ("name", "machine"))
        server.team("net", "remove", id)
        until(lambda: "was removed" in str(first.problems()), first.problems)
        second = cluster.machine()
        second.filter(f"ip saddr {first.address} reject")
        first.filter(f"ip saddr {second.address} reject")
        cluster.join(second)
        until(lambda: [it.level for it in second.findings()] == ["fault"], second.findings)
        status = second.run(["team", "net", "status"]).stdout
        assert all(words in status for words in ("1 of 2", f"{name} ({id[:8]})", first.address, "no machine forwards"))
        assert server.problems() == []

        first.team("net", "stop")
        until(lambda: second.findings() == [], second.findings)
        first.team("join", "--new", "--invite", cluster.invite, "--as", "bo")
        second.knows("bo")
        until(lambda: second.findings() == [], second.findings)

        first.team("net", "stop")
        until(lambda: [it.level for it in server.findings()] == ["remark"], server.findings)
        assert " is unreachable" in server.problems()[0]


def test_mail_that_is_not_moving_is_a_fault_on_both_machines(monkeypatch):
    monkeypatch.setattr(health, "STALLED_SECONDS", 2)
    with Cluster("mesh") as cluster:
        (here,), there = cluster.add(1), cluster.machine()
        there.customize(LOSES_MAIL + "import teammates.net.failures as it; it.FAILURES_TO_REPORT = 2")
        cluster.join(there)
        ana, bo = here.member("ana"), there.member("bo")
        here.knows("bo")
        assert here.findings() == []
        (there.home / "broken").touch()
        ana.tell("bo", "stuck")
        until(lambda: "acknowledged nothing" in str(here.findings()), here.findings)
        until(lambda: "out of order" in str(there.problems()), there.problems)
        (there.home / "broken").unlink()
        assert bo.recv(SOON, notes=True)
        until(lambda: here.findings() == [], here.findings)


@pytest.mark.long
def test_a_link_that_keeps_failing_is_a_fault_for_its_senders_also_through_a_forwarder(network):
    with Cluster("mesh", network) as cluster:
        (server,) = cluster.add(1)
        here, there = cluster.machine(), cluster.machine()
        there.customize(FAILS_EVERY_STEP)
        for laptop in (here, there):
            laptop.refuse_callers()
            cluster.join(laptop)
        ana, bo, cy = here.member("ana"), there.member("bo"), server.member("cy")
        here.knows("bo")
        server.knows("bo")
        request = bo.ask("cy", "a question")
        cy.recv(SOON)
        (there.home / "broken").touch()
        ana.tell("bo", "stuck")
        cy.reply("stuck too")
        for sender in (server, here):
            until(lambda sender=sender: [it.level for it in sender.findings()] == ["fault"], sender.findings, 30)
        for sender in (server, here):
            (symptom,) = sender.findings()
            assert ("its link does not answer" in symptom.text, "doctor` on" in symptom.fix) == (True, True)
        (there.home / "broken").unlink()
        assert bo.wait(request.id, SOON).body == "stuck too"
        until(lambda: here.findings() == server.findings() == [], here.findings)

        server.team("net", "remove", there.team("net", "status")["machine"])
        until(lambda: "was removed" in str(there.findings()) and "is unreachable" in str(there.findings()), there.log)
        assert "there is a connection" not in str(there.findings())  # The server no longer forwards for it.


def test_mail_that_waits_while_the_network_is_off_is_a_fault():
    with Cluster("mesh") as cluster:
        here, there = cluster.add(2)
        ana, bo = here.member("ana"), there.member("bo")
        here.knows("bo")
        assert here.team("net", "stop")["problems"] == []
        ana.tell("bo", "while it is off")
        (problem,) = here.problems()
        assert "the network is off; 1 message waits" in problem
        assert problem in str(here.team("doctor", status=1, env={"PATH": PLAIN_PATH}))
        here.team("net", "start")
        assert bo.recv(SOON, notes=True)
        until(lambda: here.findings() == [], here.findings)


@pytest.mark.long
def test_a_removed_machine_is_told_so_when_it_comes_back_and_the_cure_works(cluster):
    here, there = cluster.add(2)
    remover, removed = (machine.team("net", "status")["machine"] for machine in (here, there))
    there.team("net", "stop")
    here.team("net", "remove", removed)
    there.team("net", "start")
    until(lambda: there.team("net", "status")["state"] == "removed from the team", there.problems)
    (symptom,) = there.findings()
    assert (symptom.level, remover[:8] in symptom.text, "join --new" in symptom.fix) == ("fault", True, True)
    for words in (["net", "status"], ["doctor"]):
        assert "join --new" in there.run(["team", *words], env={"PATH": PLAIN_PATH}).stdout
    assert (here.findings(), here.team("net", "status")["machines"]) == ([], [])

    there.team("net", "stop")
    there.team("join", "--new", "--invite", cluster.invite, "--as", "bo")
    here.knows("bo")
    until(lambda: there.findings() == [], there.findings)


def test_the_first_machine_is_told_to_join_again_after_another_rotates_the_token():
    with Cluster("mesh") as cluster:
        first, second = cluster.add(2)
        invite = second.team("net", "rotate")["invite"]
        until(lambda: "wrong token" in str(first.problems()), first.problems)
        (symptom,) = first.findings()
        assert ("join --invite" in symptom.fix, "wait for it" in symptom.fix) == (True, False)
        first.team("join", "--invite", invite)
        until(lambda: first.findings() == second.findings() == [], first.findings)


def test_a_link_answers_on_a_full_disk():
    with Cluster("mesh") as cluster:
        here = cluster.machine()
        script = """
            mkdir -p "$TEAM_HOME"; mount -t tmpfs -o size=4m small "$TEAM_HOME"
            team net start --listen 127.0.0.1:0 >/dev/null
            cat /dev/zero >"$TEAM_HOME/filler" || true
            team net status
            rm "$TEAM_HOME/filler"; team net stop
        """
        done = here.run(["unshare", "-m", "sh", "-ec", script])
        assert (done.returncode, "waiting for someone" in done.stdout) == (0, True), done.stderr


@pytest.mark.parametrize("mode", ["mesh", *(pytest.param(it, marks=pytest.mark.long) for it in ("swim", "broker"))])
def test_an_absent_machine_is_a_fault_once_a_message_waits_for_it_and_so_is_a_frozen_link(mode, monkeypatch):
    with Cluster(mode) as cluster:
        here, there = cluster.add(2)
        ana, _ = here.member("ana"), there.member("bo")
        here.knows("bo")
        there.team("net", "stop")
        until(lambda: [it.level for it in here.findings()] == ["remark"], here.findings)
        ana.tell("bo", "are you there?")
        (symptom,) = here.findings()
        assert (symptom.level, "unreachable" in symptom.text, "1 message waits" in symptom.text) == (
            "fault",
            True,
            True,
        )

        monkeypatch.setattr(health, "STALLED_SECONDS", 0)
        link = here.link()
        link.suspend()
        (symptom,) = here.findings()
        link.resume()
        assert (symptom.level, f"suspended; resume it with `kill -CONT {link.pid}`" in symptom.text) == ("fault", True)


def test_the_status_of_a_link_that_does_not_answer_is_a_problem_and_no_error():
    with contextlib.closing(Machine()) as here:
        here.customize(NEVER_ANSWERS)
        here.team("net", "start", "--listen", "127.0.0.1:0")
        pid = here.link().pid
        (problem,) = here.team("net", "status", env={"DEAF": "1"})["problems"]
        assert problem.startswith(f"the link, process {pid}, does not answer")


def test_the_teams_broker_takes_the_token_of_the_next_command_and_a_wrong_one_has_a_fix():
    with Cluster("broker") as cluster:
        (here,) = cluster.add(1)

        def login(token):
            folder = here.root / "export"
            here.team("broker", "--listen", "127.0.0.1:4222", "--export", folder, env={"TEAM_TOKEN": token})
            return json.loads((folder / "nats.conf").read_text())["authorization"]["token"]

        old = NetworkSettings.load(here.net / "settings.json")
        other = new_token()
        assert login(other) == Secrets(other, old.team).broker_password
        said = here.run(["team", "net", "rotate"]).stdout
        assert re.search(r"^link: wrong token: .* start it again.*\nfix: run `team", said, re.MULTILINE | re.DOTALL)
        assert login(old.token) == login("") != Secrets(old.token, old.team).broker_password
