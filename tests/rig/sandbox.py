"""The tests' sandbox refuses to start a harness, a link or a broker for a test that is not marked `network`."""

import shutil
import sys
from pathlib import Path

import pytest

from demo.sandbox import Sandbox

HARNESSES = ("pi", "claude", "codex", "opencode", "gemini")
# These use the network, or need privilege.
NETWORK_PROGRAMS = (*HARNESSES, "chromium", "nats-server", "serf", "setpriv", "unshare")
POWERLESS = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]  # root too must then heed a file's mode
NETWORK_COMMANDS = ("net start", "broker", "--invite")
# macOS has none of these.
LINUX_PROGRAMS = ("strace", "setsid", "timeout", "flock")
LINUX_PATHS = ("/dev/full", "/proc/")
# These run a harness if they find one.
HARNESS_COMMANDS = ("doctor", "run", "up", "work")
# It leaves out the folders in which harnesses are installed, both the project's and the user's.
PLAIN_PATH = f"{Path(sys.executable).parent}:/usr/bin:/bin:/usr/sbin:/sbin"


class CheckedSandbox(Sandbox):
    network_allowed = True  # `rig.isolation` sets this before each test
    linux_allowed = True  # and this

    def __init__(self):
        super().__init__()
        if not self.network_allowed:
            self.env["PATH"] = PLAIN_PATH

    def spawn(self, argv, *, env=None, **options):
        words = [str(word) for word in argv]
        path = (self.env | (env or {}))["PATH"]
        if not self.network_allowed and needs_network(words, path):
            require_mark(f"run {words}")
        if not self.linux_allowed and needs_linux(words):
            pytest.fail(f"Only a test that is marked `linux` or `network` may run {words}, which macOS cannot.")
        if "/" not in words[0] and not shutil.which(words[0], path=path):
            pytest.fail(f"{words[0]} is not installed. Use scripts/test, which installs it.")
        return super().spawn(argv, env=env, **options)


def require_mark(action):
    """Fail the running test if it is not marked `network`."""
    if not CheckedSandbox.network_allowed:
        pytest.fail(f"Only a test that is marked `network` may {action}. See tests/rig/isolation.py.")


def needs_linux(words):
    return Path(words[0]).name in LINUX_PROGRAMS or any(path in word for path in LINUX_PATHS for word in words)


def needs_network(words, path):
    """Whether a command line is known to need the namespace, or privilege. It does not look inside shell scripts."""
    program = Path(words[0]).name
    if program != "team":
        return program in NETWORK_PROGRAMS
    line = f" {' '.join(words)} "

    def has(*commands):
        return any(f" {command} " in line for command in commands)

    if has("help", "--help"):
        return False
    if has(*HARNESS_COMMANDS):
        return any(shutil.which(name, path=path) for name in HARNESSES)
    return has(*NETWORK_COMMANDS)
