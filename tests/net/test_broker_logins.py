"""Each way in to a NATS server of the user's own works, and each refusal is named."""

import contextlib
import itertools

import pytest

from demo.sandbox import until
from net.probe import Probe
from net.servers import Nkey, ask, serve, serve_account, streams_at, tls_proxy, write_certificate
from rig.machines import Cluster, Machine, free_port
from teammates.net import broker, publishing
from teammates.net.settings import NetworkSettings, configure, new_token

TOKEN = new_token()


@pytest.fixture
def probe(tmp_path):
    numbers = itertools.count()
    with contextlib.ExitStack() as stack:

        def start(url, **options):
            settings = configure(None, "forex", {"url": url, "token": TOKEN} | options)
            return stack.enter_context(contextlib.closing(Probe(tmp_path / str(next(numbers)), settings)))

        yield start


def gets_in(probe):
    return probe.meet(probe.machine)


@pytest.mark.parametrize("written", ["a/b#c?d@e:é", "a%2Fb%23c%3Fd%40e%3A%C3%A9"])
def test_a_password_may_be_raw_or_encoded(sandbox, probe, written):
    address = serve(sandbox, "nats", "--user", "ana", "--pass", "a/b#c?d@e:é").address
    assert gets_in(probe(f"ana:{written}@{address}"))
    said = str(probe(f"ana:wrong/secret@{address}").problem())
    assert ("refuses the login in the URL" in said, "secret" in said) == (True, False)


def test_a_servers_token_that_is_missing_wrong_or_changed_is_named(sandbox, probe):
    server = serve(sandbox, "nats", "--auth", "first")
    assert "TOKEN@HOST:PORT" in str(probe(server.url).problem())
    said = str(probe(f"mistyped@{server.address}").problem())
    assert ("refuses the token in the URL" in said, "mistyped" in said) == (True, False)
    ana = probe(f"first@{server.address}")
    assert (bool(gets_in(ana)), ana.transport.symptoms()) == (True, [])
    server.kill()
    server.wait()
    serve(sandbox, "again", "--auth", "second", "-p", server.address.rpartition(":")[2])
    until(lambda: "refuses the token in the URL" in str(ana.problem()), ana.problem)


def test_a_token_is_named_at_a_server_that_wants_another_login_or_none(sandbox, probe):
    address = serve(sandbox, "strict", "--user", "ana", "--pass", "secret").address
    assert "USER:PASSWORD@" in str(probe(f"token@{address}").problem())
    ana = probe(f"token@{serve(sandbox, 'open').address}")
    gets_in(ana)
    assert [(it.level, "ignores the token" in it.text) for it in ana.transport.symptoms()] == [("remark", True)]


def test_a_login_is_named_at_the_teams_own_broker(probe):
    with Cluster("broker") as cluster:
        cluster.add(1)
        assert "is `team broker`" in str(probe(cluster.url.replace("//", "//token@")).problem())


def test_a_mistyped_token_is_refused_when_it_is_typed_and_changes_nothing(sandbox):
    server = serve(sandbox, "nats")
    with contextlib.closing(Machine()) as here, contextlib.closing(Machine()) as there:

        def refusal(machine, *words):
            return machine.team(*words, status=3)["error"]["message"]

        assert "ignores the token" in refusal(here, "net", "start", "--url", f"token@{server.address}")
        here.team("net", "start", "--url", server.url, "--token", TOKEN)
        saved = NetworkSettings.load(here.net / "settings.json")
        assert (saved.token, saved.untried) == (TOKEN, ())
        assert "wrong token" in refusal(here, "net", "start", "--token", TOKEN[1:])
        assert NetworkSettings.load(here.net / "settings.json") == saved
        assert "wrong token" in refusal(there, "join", "--url", server.url, "--token", TOKEN[1:])
        assert len(ask(server.url, lambda jetstream: jetstream.streams_info())) == 2
        there.team("join", "--url", server.url, "--token", TOKEN)
        until(lambda: there.team("net", "status")["machines"], there.log)
        there.team("net", "start", "--token", TOKEN[1:], env={"TEAM_TOKEN": TOKEN[1:]})  # As the refusal advises.
        assert "with --token" in str(there.team("net", "start", env={"TEAM_TOKEN": TOKEN})["remarks"])


def test_an_nkey_gets_in_and_a_wrong_file_is_named_but_not_quoted(sandbox, probe, tmp_path):
    key, other, path = Nkey(), Nkey(), tmp_path / "user.nk"
    url = serve(sandbox, "nats", config={"authorization": {"users": [{"nkey": key.public}]}}).url
    assert "--creds" in str(probe(url).problem())
    path.write_text("a secret of another kind")
    ana = probe(url, creds=str(path))
    assert ("neither" in str(ana.problem()), "secret" in str(ana.problem())) == (True, False)
    path.write_text(other.seed)
    until(lambda: f"refuses the login in {path}" in str(ana.problem()), ana.problem)
    path.write_text(key.seed + "\n")
    assert gets_in(ana)


def test_a_private_authority_and_a_client_certificate(sandbox, probe, tmp_path):
    (ours, our_key), (its, its_key) = (write_certificate(tmp_path, name) for name in ("client", "server"))
    address = serve(sandbox, "nats", "--tlsverify", "--tlscert", its, "--tlskey", its_key, "--tlscacert", ours).address
    url = f"tls://{address}"
    assert "--tls-cert" in str(probe(url, tls_ca=its).problem())
    assert "--tls-ca" in str(probe(url, tls_cert=ours, tls_key=our_key).problem())
    assert "cannot be used" in str(probe(url, tls_ca=its, tls_cert=ours).problem())
    assert "client certificate" in str(probe(url, tls_ca=its, tls_cert=its, tls_key=its_key).problem())
    assert gets_in(probe(url, tls_ca=its, tls_cert=ours, tls_key=our_key))


def test_a_server_that_starts_with_tls(sandbox, probe, tmp_path):
    """A proxy stands in for `handshake_first`, which Debian's server is too old to have."""
    certificate, key = write_certificate(tmp_path, "server")
    with tls_proxy(serve(sandbox, "nats").address, certificate, key) as url:
        untrusting, trusting = probe(url), probe(url, tls_ca=certificate)
        assert "--tls-ca" in str(untrusting.problem())
        assert gets_in(trusting)


def test_a_secure_websocket(sandbox, probe, tmp_path):
    certificate, key = write_certificate(tmp_path, "server")
    address = f"127.0.0.1:{free_port()}"
    websocket = {"listen": address, "tls": {"cert_file": certificate, "key_file": key}}
    serve(sandbox, "nats", "--auth", "a/token", config={"websocket": websocket})
    assert "--tls-ca" in str(probe(f"wss://a/token@{address}").problem())
    assert gets_in(probe(f"wss://a/token@{address}", tls_ca=certificate))


def test_an_account_without_jetstream_is_named(sandbox, probe):
    assert "no JetStream for this account" in str(probe(serve_account(sandbox, "disabled").url).problem())


@pytest.mark.parametrize(
    ("permissions", "cause"),
    [
        ({"publish": ["team.>"]}, "may not publish to $js.api.stream.info"),
        ({"subscribe": ["team.>"]}, "may not subscribe to _inbox"),
        ({"subscribe": ["_INBOX.>"]}, "may not subscribe to team."),
    ],
)
def test_a_missing_permission_is_named(sandbox, probe, permissions, cause):
    assert cause in str(probe(serve_account(sandbox, permissions=permissions).url).problem())


def test_the_permissions_in_the_manual_are_enough_even_without_listing_or_clearing(sandbox, probe):
    denied = ["$JS.API.INFO", "$JS.API.STREAM.LIST", "$JS.API.STREAM.PURGE.*"]
    publish = {"allow": ["team.>", "$JS.API.>", "$JS.ACK.>"], "deny": denied}
    url = serve_account(sandbox, permissions={"publish": publish, "subscribe": ["team.>", "_INBOX.>"]}).url
    assert gets_in(probe(url))


def test_a_connection_that_is_made_and_keeps_failing_is_a_fault(sandbox, probe):
    ana = probe(serve_account(sandbox, permissions={"publish": {"deny": ["$JS.ACK.>"]}}).url)
    (symptom,) = until(ana.transport.symptoms, lambda: ana.transport.tries)
    assert (symptom.level, "may not publish to $js.ack" in symptom.text) == ("fault", True)


def test_limits_that_leave_no_way_are_named(sandbox, probe):
    assert "only 3000 bytes" in str(probe(serve(sandbox, "small", config={"max_payload": 3000}).url).problem())
    url = serve_account(sandbox, {"max_consumers": 2}).url
    assert gets_in(probe(url))
    assert "no more consumers" in str(probe(url).problem())


def test_a_consumer_that_is_deleted_is_made_again_and_an_idle_one_goes(sandbox, probe, monkeypatch):
    monkeypatch.setattr(broker, "PING_SECONDS", 0.1)
    monkeypatch.setattr(broker, "IDLE_CONSUMER_SECONDS", 1)
    url = serve(sandbox, "nats").url
    ana = probe(url)
    gets_in(ana)
    mail = streams_at(url)["MAIL"].config.name
    assert ask(url, lambda jetstream: jetstream.delete_consumer(mail, f"{ana.machine}_0"))
    until(lambda: streams_at(url)["MAIL"].state.consumer_count == 2)
    ana.close()
    until(lambda: [it.state.consumer_count for it in streams_at(url).values()] == [0, 0])


def test_a_packet_that_is_never_acknowledged_is_noticed(sandbox, probe, monkeypatch):
    monkeypatch.setattr(broker, "PING_SECONDS", 0.1)
    monkeypatch.setattr(publishing, "ANSWER_SECONDS", 0.2)
    url = serve(sandbox, "nats").url
    ana = probe(url)
    gets_in(ana)
    config = streams_at(url)["MAIL"].config
    assert ask(url, lambda jetstream: jetstream.update_stream(config, no_ack=True))
    ana.send(ana.machine, ana.sealer.hello)
    until(lambda: "streams there do not answer" in str(ana.transport._last_drop), lambda: ana.transport.tries)
