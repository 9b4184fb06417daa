"""This module writes the files with which a stock `nats-server` serves a team. They do not reveal the token."""

import json
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from teammates.net.addresses import Address
from teammates.net.keys import Secrets
from teammates.net.tls import Authority
from teammates.system import disk

SERVER_NAME = "teammates"
ARGUMENTS = ("-c", "nats.conf")  # To be run in the folder of the files, so that they work wherever they are copied.


def write_server_files(folder: Path, secrets: Secrets, listen: Address) -> None:
    config = {
        "server_name": SERVER_NAME,
        "listen": str(listen),
        "jetstream": {"store_dir": "data"},
        "authorization": {"token": secrets.broker_password, "timeout": 10},
        "tls": {"cert_file": "server.pem", "key_file": "server.pem", "timeout": 10},
    }
    disk.write(folder / "server.pem", Authority(secrets.broker_authority).issue(Ed25519PrivateKey.generate()))
    disk.write(folder / "nats.conf", json.dumps(config, indent=2).encode() + b"\n")
