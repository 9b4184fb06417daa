"""What is particular to each transport, on real sockets and real servers."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess

import psutil
import pytest

from demo.sandbox import alive, until
from net.probe import Probe
from rig.machines import free_port
from teammates.net import server
from teammates.net.addresses import Address
from teammates.net.envelopes import PIECE_BYTES_MAX, Envelope, Piece
from teammates.net.keys import Secrets
from teammates.net.settings import NetworkSettings, new_token

TOKEN = new_token()


@pytest.fixture
def probe(tmp_path):
    numbers = itertools.count()
    with contextlib.ExitStack() as stack:

        def start(mode, *, token=TOKEN, team="forex", identity=None, root=None, **options):
            settings = NetworkSettings(team, token, mode, **{"listen": f"127.0.0.1:{free_port()}"} | options)
            return stack.enter_context(
                contextlib.closing(Probe(root or tmp_path / str(next(numbers)), settings, identity))
            )

        yield start


@pytest.fixture
def nats(sandbox):
    """Starts the team's own broker, or with arguments a stock server. Always on the one port."""
    port = free_port()

    def start(*arguments):
        server.write_server_files(sandbox.root, Secrets(TOKEN, "forex"), Address("127.0.0.1", port))
        argv = ["nats-server", *(["-a", "127.0.0.1", "-p", port, *arguments] if arguments else server.ARGUMENTS)]
        process = sandbox.spawn(argv, stderr=subprocess.PIPE, text=True)
        assert any("Server is ready" in line for line in process.stderr)
        return process

    start.address = f"127.0.0.1:{port}"
    return start


def passes(sender, recipient, data=b"x"):
    envelope = Envelope("store", 0, None, (0, 0), 0, Piece(0, 1, 0, len(data), data))
    sender.meet(recipient.machine)
    sender.send(recipient.machine, sender.sealer.seal(recipient.machine, envelope))
    return until(lambda: envelope in recipient.envelopes, "the envelope")


@pytest.mark.parametrize("mode", ["mesh", "swim"])
def test_one_seed_leads_to_everyone_and_may_then_go(probe, mode):
    seed = probe(mode)
    ana, bo = (probe(mode, seeds=(seed.transport.seed,)) for _ in range(2))
    assert passes(ana, bo, os.urandom(PIECE_BYTES_MAX))
    until(lambda: bo.machine in ana.transport.remembered(), "the address to be saved")
    seed.close()
    ana.close()
    again = probe(
        mode, seeds=(seed.transport.seed,), identity=ana.identity, root=ana.transport.setup.folder.path.parent
    )
    assert passes(again, bo, b"back on another port")


@pytest.mark.parametrize("mode", ["mesh", "swim"])
def test_the_same_token_for_another_team_is_a_wrong_token(probe, mode):
    seed = probe(mode)
    until(lambda: seed.transport.started)
    stranger = probe(mode, team="other", seeds=(seed.transport.seed,))
    assert stranger.problem().code == "wrong_token"
    assert not seed.credentials


@pytest.mark.parametrize(("mode", "other"), [("mesh", "swim"), ("swim", "mesh")])
def test_a_seed_in_the_other_mode_is_named(probe, mode, other):
    seed = probe(other)
    until(lambda: seed.transport.started)
    assert f"not a link in {mode} mode" in str(probe(mode, seeds=(seed.transport.seed,)).problem())


def test_swim_reports_a_machine_whose_sidecar_is_gone(probe):
    ana = probe("swim")
    bo = probe("swim", seeds=(ana.transport.seed,))
    until(lambda: bo.machine in ana.transport.addresses, "the member table")
    sidecars = [child for child in psutil.Process().children() if child.name() == "serf"]
    bo.flush()
    bo.close()
    until(lambda: ana.losses == [bo.machine], "the loss")
    assert sorted(map(alive, sidecars)) == [False, True]


@pytest.mark.parametrize("program", ["/nowhere/serf", shutil.which("true")])
def test_swim_without_serf_is_an_error(probe, monkeypatch, program):
    monkeypatch.setenv("TEAM_SERF", program)
    problem = probe("swim").problem()
    assert problem.code == "missing_program"
    assert "apt install serf" in str(problem)


@pytest.mark.parametrize("login", ["", "ana:secret@"])
def test_a_users_own_nats_server_serves(probe, nats, login):
    nats("-js", "-sd", "data", *(["--user", "ana", "--pass", "secret"] if login else []))
    ana, bo = (probe("broker", url=f"nats://127.0.0.1:1,nats://{login}{nats.address}") for _ in range(2))
    assert passes(ana, bo, os.urandom(PIECE_BYTES_MAX))
    assert "secret" not in ana.transport.seed


def test_a_broker_behind_a_websocket_serves(probe, nats, sandbox):
    port = free_port()
    (sandbox.root / "ws.conf").write_text(f'websocket {{ listen: "127.0.0.1:{port}", no_tls: true }}')
    nats("-js", "-sd", "data", "-c", "ws.conf")
    assert passes(*(probe("broker", url=f"ws://127.0.0.1:{port}") for _ in range(2)))


@pytest.mark.parametrize(
    ("arguments", "scheme", "cause"),
    [
        (["-n", "plain"], "nats", "has no JetStream"),
        (["--auth", "secret"], "nats", "wants a login"),
        (["-js", "-sd", "data"], "tls", "has no TLS"),
    ],
)
def test_a_server_that_will_not_do_is_named(probe, nats, arguments, scheme, cause):
    nats(*arguments)
    assert cause in str(probe("broker", url=f"{scheme}://{nats.address}").problem())


def test_links_carry_on_when_the_broker_comes_back_empty(probe, nats, sandbox):
    broker = nats()
    ana, bo = (probe("broker", url=f"tls://{nats.address}") for _ in range(2))
    assert passes(ana, bo)
    broker.send_signal(signal.SIGKILL)
    until(lambda: not ana.transport.online and not bo.transport.online)
    shutil.rmtree(sandbox.root / "data")
    nats()
    until(lambda: ana.transport.online and bo.transport.online)
    assert passes(ana, bo, b"again")


def test_teams_that_share_a_token_and_a_broker_do_not_meet(probe, nats):
    nats()
    other = probe("broker", team="other", url=f"tls://{nats.address}")
    ana, bo = (probe("broker", url=f"tls://{nats.address}") for _ in range(2))
    assert passes(ana, bo)
    other.meet(other.machine)
    assert list(other.credentials) == [other.machine]


def test_the_brokers_files_do_not_hold_the_token(nats, sandbox):
    nats()
    for name in ("nats.conf", "server.pem"):
        assert TOKEN not in (sandbox.root / name).read_text()
        assert (sandbox.root / name).stat().st_mode & 0o777 == 0o600
