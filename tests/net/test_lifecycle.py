"""What every mode guarantees as machines join, stop, crash and change their settings."""

import re
import socket

import pytest

from demo.sandbox import alive, until
from demo.script import WAIT_SECONDS as SOON
from rig.machines import Cluster, free_port
from teammates.net.settings import NetworkSettings, new_token, read_invite, write_invite


def pair(cluster):
    here, there = cluster.add(2)
    ana, bo = here.member("ana"), there.member("bo")
    here.knows("bo")
    there.knows("ana")
    return here, there, ana, bo


def bodies(member, count):
    return until(lambda: len(found := [it.body for it in member.inbox()]) >= count and found, member.inbox)


def test_joining_is_two_commands_and_the_roster_is_there_at_once(cluster):
    (here,) = cluster.add(1)
    here.team("join", "--as", "ana")
    assert here.team("net", "status")["state"] == "waiting for someone to connect"
    assert "give work to every agent" in here.run(["team", "invite"]).stdout
    there = cluster.machine()
    joined = there.team("join", "--invite", "-", "--as", "bo", input=cluster.invite + "\n", env={"TEAM_CHANNEL": ""})
    assert joined["team"] == "forex"
    sent = there.team("ask", "ana", "hello?", "--as", "bo")
    assert here.team("recv", "--as", "ana", "--timeout", SOON)["message"]["id"] == sent["id"]
    saved = there.net / "settings.json"
    assert (saved.stat().st_mode & 0o777, "bo" in saved.read_text().split('"')) == (0o600, False)
    token = read_invite(cluster.invite)["token"]
    for words in (["net", "status"], ["status"], ["events"]):
        assert token not in there.run(["team", *words]).stdout + there.log()


def test_the_variables_join_as_an_invite_does(cluster):
    (here,) = cluster.add(1)
    here.member("ana")
    env = {f"TEAM_{option.upper()}": text for option, text in read_invite(cluster.invite).items()}
    there = cluster.machine()
    agents = [there.spawn(["team", "join", "--as", name], env=env) for name in ("bo", "cy")]
    assert [agent.wait(SOON) for agent in agents] == [0, 0]
    here.knows("bo", "cy")
    assert len(here.team("net", "status")["machines"]) == 1


def test_mail_waits_for_a_machine_that_is_away(cluster):
    here, there, ana, bo = pair(cluster)
    assert there.team("net", "stop")["state"] == "off"
    assert there.link() is None
    until(lambda: here.roster()["bo"] == "unreachable")
    request = ana.ask("bo", "when you are back")
    bo.tell("ana", "written offline")
    assert ana.show(request.id).receipts["bo"].state == "sent"
    assert here.team("net", "status")["machines"][0]["backlog"] >= 1
    there.team("net", "start")
    assert bo.recv(SOON).message.id == request.id
    assert bodies(ana, 1) == ["written offline"]


def test_a_waiting_member_restarts_a_killed_link_and_nothing_is_lost(cluster):
    here, there, ana, _ = pair(cluster)
    waiting = there.spawn(["team", "recv", "--as", "bo", "--timeout", SOON])
    until(lambda: here.roster()["bo"] == "idle")
    sidecars = there.link().children(recursive=True)
    assert bool(sidecars) == (cluster.mode == "swim")
    there.kill_link()
    request = ana.ask("bo", "are you back?")
    assert waiting.wait(SOON) == 0
    until(lambda: ana.show(request.id).receipts["bo"].state == "seen")
    assert not any(map(alive, sidecars))


def test_rotating_shuts_a_machine_out_and_the_rest_keep_their_mail(cluster):
    here, there, ana, bo = pair(cluster)
    (out,) = cluster.add(1)
    cy = out.member("cy")
    here.knows("cy")
    old_token = read_invite(cluster.invite)["token"]
    invite = here.team("net", "rotate")["invite"]
    if cluster.broker:
        cluster.kill_broker()
        cluster.start_broker()
    ana.tell("bo", "kept")
    bo.tell("ana", "kept too")
    request = ana.ask("cy", "never to arrive")
    cy.tell("ana", "from outside")
    there.team("join", "--invite", invite)
    assert (bodies(bo, 1), bodies(ana, 1)) == (["kept"], ["kept too"])
    until(lambda: "wrong token" in out.team("net", "status")["state"])
    fix = until(lambda: [it.fix for it in out.findings() if "wrong token" in it.text], out.findings)[0]
    assert ("join --invite" in fix, "net start" in fix) == (True, False)
    assert "ignored" in str(here.team("join", env={"TEAM_TOKEN": old_token})["remarks"])
    assert (cy.inbox(), bodies(ana, 1)) == ([], ["kept too"])
    here.team("net", "remove", ana.team.profile("cy").machine)
    assert "was removed" in ana.wait(request.id, SOON).body


def test_each_fault_of_joining_is_named_and_changes_nothing(cluster):
    cluster.add(1)
    there, options = cluster.machine(), read_invite(cluster.invite)
    nowhere = f"127.0.0.1:{free_port()}"

    def fault(*words, status, **changes):
        given = options | changes
        settings = NetworkSettings(given["team"], given["token"], given["mode"], given.get("url", ""))
        invite = write_invite(settings, [given.get("seeds", "")])
        error = there.team("join", "--as", "bo", "--invite", invite, *words, status=status)["error"]
        assert (there.link(), there.roster(), (there.net / "settings.json").exists()) == (None, {}, False)
        return error["message"]

    assert "wrong token" in fault(token=new_token(), status=3)
    assert f"{nowhere} is unreachable" in fault(seeds=nowhere, url=f"tls://{nowhere}", status=1)
    assert "cut short" in there.team("join", "--invite", cluster.invite[:-9], status=2)["error"]["message"]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        if cluster.mode == "broker":
            assert "in use" in there.team("broker", "--listen", address, status=1)["error"]["message"]
        else:
            assert "in use" in fault("--listen", address, status=1)

    newer = there.folder("newer")  # Python runs this module at its start, in the link too.
    (newer / "sitecustomize.py").write_text("import teammates.net.envelopes as envelopes; envelopes.VERSION += 1")
    words = [f"--{option}={text}" for option, text in options.items() if option != "team"]
    assert there.team("join", *words, env={"PYTHONPATH": str(newer)}, status=3)["error"]["code"] == "other_version"


@pytest.mark.long
def test_a_change_of_mode_keeps_the_token_the_addresses_and_queued_mail():
    with Cluster("mesh") as cluster:
        here, there, ana, bo = pair(cluster)
        missing = here.team("mode", "swim", env={"TEAM_SERF": "/nowhere"}, status=1)["error"]["message"]
        assert "apt install serf" in missing
        assert here.team("net", "status")["mode"] == "mesh"
        assert here.team("mode", "swim")["mode"] == "swim"
        ana.tell("bo", "across swim")
        there.team("mode", "swim")
        assert bodies(bo, 1) == ["across swim"]

        elsewhere, address = cluster.machine(), f"127.0.0.1:{free_port()}"
        url = here.team("broker", "--listen", address, "--export", elsewhere.root / "nats")["url"]
        elsewhere.spawn(["nats-server", "-c", "nats.conf", "-l", "log"], cwd=elsewhere.root / "nats")
        until(lambda: here.run(["team", "mode", "broker", "--url", url]).returncode == 0)
        ana.tell("bo", "across the broker")
        there.team("mode", "broker", "--url", url)
        assert bodies(bo, 2) == ["across swim", "across the broker"]


@pytest.mark.long
def test_a_broker_delivers_between_machines_that_are_never_up_together(tmp_path):
    with Cluster("broker") as cluster:
        here, there, ana, bo = pair(cluster)
        there.team("net", "stop")
        (tmp_path / "file").write_bytes(bytes(20 << 20))
        request = ana.ask("bo", "x" * 1_000_000, attach=[tmp_path / "file"])
        here.team("net", "stop")
        cluster.kill_broker()
        cluster.start_broker()
        there.team("net", "start")
        assert bo.recv(SOON).message.attachments[0].size == 20 << 20
        bo.reply("while you were out")
        there.team("net", "stop")
        here.team("net", "start")
        assert ana.wait(request.id, SOON).body == "while you were out"


def test_a_machine_that_starts_anew_gets_new_streams():
    with Cluster("mesh") as cluster:
        here, there, ana, _ = pair(cluster)
        request = ana.ask("bo", "for the old team")
        assert there.team("join", "--new", status=3)["error"]["code"] == "team_live"
        there.team("net", "stop")
        there.team("join", "--new", "--invite", cluster.invite, "--as", "bo")
        assert "started a new team" in ana.wait(request.id, SOON).body
        here.knows("bo")
        ana.tell("bo", "for the new")
        assert bodies(there.member("bo"), 1) == ["for the new"]


def test_the_link_starts_a_killed_sidecar_again():
    with Cluster("swim") as cluster:
        here, _, ana, bo = pair(cluster)
        link = here.link()
        (serf,) = link.children()
        serf.kill()
        until(lambda: link.children() not in ([], [serf]))
        ana.tell("bo", "after serf")
        assert (bodies(bo, 1), here.link()) == (["after serf"], link)


def test_the_link_ends_when_its_team_is_deleted():
    with Cluster("swim") as cluster:
        (here,) = cluster.add(1)
        processes = [here.link(), *here.link().children(recursive=True)]
        here.run(["rm", "-r", here.team_home])
        until(lambda: not any(map(alive, processes)))


@pytest.mark.parametrize("words", [["invite"], ["net", "rotate"], ["mode", "swim"]])
def test_nothing_listens_until_the_user_asks(sandbox, words):
    sandbox.team("join", "--as", "ana")
    assert sandbox.team(*words, status=3)["error"]["code"] == "network_off"
    assert sandbox.team("net", "status")["state"] == "off"
    assert not (sandbox.team_home / "default/net").exists()


def test_a_link_syncs_what_it_receives_before_it_acknowledges():
    with Cluster("mesh") as cluster:
        _, there, ana, _ = pair(cluster)
        trace = there.root / "trace"
        calls = "trace=pwrite64,fdatasync,write,sendto,sendmsg"
        strace = there.spawn(["strace", "-y", "-s", "4096", "-e", calls, "-o", trace, "-p", there.link().pid])
        until(lambda: there.team("net", "status") and trace.exists() and trace.stat().st_size)
        sent = ana.tell("bo", "a-body-to-look-for")
        until(lambda: ana.show(sent.id).receipts["bo"].state == "queued")
        strace.terminate()
        strace.wait()
        lines = trace.read_text().splitlines()
        written = next(at for at, line in enumerate(lines) if "-wal>" in line and "a-body-to-look-for" in line)
        after = [line for line in lines[written:] if re.match(r"fdatasync\(\d+<.*-wal>|\w+\(\d+<socket", line)]
        assert after[0].startswith("fdatasync")
        assert any("socket" in line for line in after)
