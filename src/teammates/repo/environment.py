"""The check and the setup get a plain environment: no key or token, and nothing that leads into the user's checkout."""

import glob
import os
from binascii import crc32
from collections.abc import Mapping
from contextlib import suppress

from teammates.git.command import Git
from teammates.protocol.repository import Repo

# Who the user is, and where their tools and caches are.
_PLAIN = (
    *("HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"),
    *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
    *("JAVA_HOME", "ANDROID_HOME", "DOTNET_ROOT", "GOPATH", "GOROOT", "CARGO_HOME", "RUSTUP_HOME", "GEM_HOME"),
    *("PYENV_ROOT", "NVM_DIR", "VOLTA_HOME", "PNPM_HOME", "ASDF_DATA_DIR", "SDKROOT", "DEVELOPER_DIR"),
)
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
_EVERYDAY_SETTINGS = ("branch.", "submodule.", "lfs.", "maintenance.", "gui.")  # git itself writes these


def plain(env: Mapping[str, str], checkout: str) -> tuple[dict[str, str], list[str]]:
    """The environment, and the folders that were left out of its `PATH`."""
    kept = {name: env[name] for name in _PLAIN if name in env and not leads_into(env[name], checkout)}
    kept |= {name: env[name] for name in _PROXIES if name in env and "@" not in env[name]}  # with no password
    folders = [folder for folder in env.get("PATH", os.defpath).split(os.pathsep) if os.path.isabs(folder)]
    left_out = [folder for folder in folders if leads_into(folder, checkout) or _imports_from(folder, checkout)]
    kept["PATH"] = os.pathsep.join(folder for folder in folders if folder not in left_out)
    if _imports_from(f"{env.get('HOME')}/.local/bin", checkout):  # every Python of the user's looks there
        kept["PYTHONNOUSERSITE"] = "1"
    return kept, left_out


def leads_into(path: str, checkout: str) -> bool:
    return os.path.isabs(path) and f"{os.path.realpath(path)}/".startswith(f"{checkout}/")


def _imports_from(programs: str, checkout: str) -> bool:
    """Whether this folder's Python has the checkout as an editable install, and so would always test that."""
    packages = f"{glob.escape(os.path.dirname(programs.rstrip('/')))}/lib/python3*/site-packages"
    for path in (*glob.glob(f"{packages}/*.pth"), *glob.glob(f"{packages}/__editable__*.py")):
        with suppress(OSError), open(path, "rb") as file:
            text = os.fsdecode(file.read()) + "\n"
            if any(checkout + end in text for end in "/\n'\""):
                return True
    return False


def config_of(repo: Repo) -> dict[str, int]:
    """A checksum of each of the repository's own git settings, which all its worktrees share."""
    found: dict[str, int] = {}
    for entry in Git(repo.git, "/").fields("config", "--local", "--list", "-z"):
        key, _, value = entry.partition("\n")
        if not key.startswith(_EVERYDAY_SETTINGS):
            found[key] = crc32(os.fsencode(value), found.get(key, 0))
    return found
