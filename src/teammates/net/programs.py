"""This module finds the two outside programs that the modes run, `serf` and `nats-server`."""

import os
import shutil

from teammates.net.problem import Problem


def find_program(name: str, variable: str) -> str:
    wanted = os.environ.get(variable) or name
    found = shutil.which(wanted, path=os.environ.get("PATH", os.defpath) + ":/usr/sbin")  # Debian's place for servers.
    if not found:
        raise missing(name, variable, f"{wanted} is not installed")
    return os.path.abspath(found)


def missing(name: str, variable: str, cause: str) -> Problem:
    cure = f"install it with `sudo apt install {name}` or `brew install {name}`, or set {variable} to its path"
    return Problem("missing_program", f"{cause}; {cure}")
