"""NATS servers as people set them up, with the keys and certificates that they want."""

import asyncio
import base64
import contextlib
import json
import os
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from ipaddress import ip_address

import nats
import nkeys
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from demo.sandbox import until
from rig.machines import free_port


def serve(sandbox, name, *arguments, config=None):
    """A server with JetStream. `config` is what its file holds."""
    port = free_port()
    argv = ["nats-server", "-js", "-sd", name, "-n", name, "-a", "127.0.0.1", "-p", port, "-l", f"{name}.log"]
    if config:
        (sandbox.root / f"{name}.conf").write_text(json.dumps(config))
        argv += ["-c", f"{name}.conf"]
    server = sandbox.spawn([*argv, *arguments])
    server.address = f"127.0.0.1:{port}"
    server.url, server.log = f"nats://{server.address}", sandbox.root / f"{name}.log"
    until(lambda: server.log.exists() and "Server is ready" in server.log.read_text())
    return server


def serve_account(sandbox, jetstream="enabled", limits=None, **user):
    """A server with one account, whose user's login is in the `url`."""
    account = {"jetstream": jetstream, "users": [{"user": "ana", "password": "secret"} | user], "limits": limits or {}}
    server = serve(sandbox, "nats", config={"accounts": {"A": account}})
    server.url = f"nats://ana:secret@{server.address}"
    return server


def serve_cluster(sandbox):
    """Three nodes, by name."""
    routes = [f"nats://127.0.0.1:{free_port()}" for _ in range(3)]
    return {
        f"n{at}": serve(sandbox, f"n{at}", "--cluster_name", "c", "--cluster", route, "--routes", ",".join(routes))
        for at, route in enumerate(routes)
    }


def ask(url, question):
    """What `question(jetstream)` gives; None while the server cannot say."""

    async def connected():
        async with await nats.connect(url, allow_reconnect=False, max_reconnect_attempts=1) as client:
            return await question(client.jetstream(timeout=2))

    with contextlib.suppress(OSError, nats.errors.Error):
        return asyncio.run(connected())
    return None


def streams_at(url):
    """The server's streams, by the last word of their names; none while it cannot say."""

    async def question(jetstream):
        names = [it.config.name for it in await jetstream.streams_info()]
        return {name.rpartition("_")[2]: await jetstream.stream_info(name) for name in names}

    return ask(url, question) or {}


class Nkey:
    def __init__(self, kind=nkeys.PREFIX_BYTE_USER):
        self.seed = nkeys.encode_seed(os.urandom(32), kind).decode()
        self._pair = nkeys.from_seed(self.seed.encode())
        self.public = self._pair.public_key.decode()

    def vouch_for(self, key, kind, **claims):
        """A JWT, such as `nsc` writes."""
        body = {"iat": int(time.time()), "iss": self.public, "sub": key.public, "name": kind}
        body["nats"] = {"type": kind, "version": 2} | claims
        parts = ({"typ": "JWT", "alg": "ed25519-nkey"}, body)
        signed = b".".join(_encoded(json.dumps(part).encode()) for part in parts)
        return (signed + b"." + _encoded(self._pair.sign(signed))).decode()


def _encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def serve_hosted(sandbox, **limits):
    """A server in operator mode, as hosted ones are. Its `creds` is the file of a user of an account with limits."""
    operator, user = Nkey(nkeys.PREFIX_BYTE_OPERATOR), Nkey()
    system, account = Nkey(nkeys.PREFIX_BYTE_ACCOUNT), Nkey(nkeys.PREFIX_BYTE_ACCOUNT)
    unlimited = {"subs": -1, "data": -1, "payload": -1}
    config = {
        "operator": operator.vouch_for(operator, "operator"),
        "system_account": system.public,
        "resolver": "MEMORY",
        "resolver_preload": {
            system.public: operator.vouch_for(system, "account"),
            account.public: operator.vouch_for(account, "account", limits=unlimited | {"conn": -1} | limits),
        },
    }
    server = serve(sandbox, "nats", config=config)
    server.jwt, server.seed = account.vouch_for(user, "user", **unlimited), user.seed
    server.creds = sandbox.root / "user.creds"
    server.creds.write_text(
        f"-----BEGIN NATS USER JWT-----\n{server.jwt}\n------END NATS USER JWT------\n\n"
        f"-----BEGIN USER NKEY SEED-----\n{server.seed}\n------END USER NKEY SEED------\n",
        newline="\r\n",
    )
    return server


def write_certificate(folder, name):
    """One for 127.0.0.1 that is its own authority. Returns its path and its key's."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(datetime(2000, 1, 1, tzinfo=UTC))
        .not_valid_after(datetime(2100, 1, 1, tzinfo=UTC))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    (folder / f"{name}.pem").write_bytes(certificate.public_bytes(Encoding.PEM))
    (folder / f"{name}.key").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return str(folder / f"{name}.pem"), str(folder / f"{name}.key")


@contextlib.contextmanager
def tls_proxy(address, certificate, key):
    """Gives a URL at which TLS comes first, and which leads to this plain server."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    async def copy(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(1 << 16):
                writer.write(data)

    async def join(reader, writer):
        its_reader, its_writer = await asyncio.open_connection(*address.split(":"))
        await asyncio.gather(copy(reader, its_writer), copy(its_reader, writer))

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner, ThreadPoolExecutor(1) as thread:
        server = runner.run(asyncio.start_server(join, "127.0.0.1", 0, ssl=context))
        done = asyncio.Event()
        thread.submit(runner.run, done.wait())
        try:
            yield f"tls://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        finally:
            runner.get_loop().call_soon_threadsafe(server.close)
            runner.get_loop().call_soon_threadsafe(done.set)
