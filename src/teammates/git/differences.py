"""This says what a change consists of, and whether it holds anything that must not land unseen."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from teammates.git.branches import Branches
from teammates.git.folder import Folder
from teammates.protocol import limits
from teammates.protocol.messages import path_as_text

SETTINGS_FILE = "team.yaml"
# Each harness guards only its own from its model. They hold permissions, hooks and plugins, for every later worker.
_HARNESS_FOLDERS = (
    "claude|codex|gemini|opencode|pi|agents|qwen|kimi|kimi-code|vibe|codebuddy"
    "|copilot|github/(agents|copilot|extensions|hooks)"
)
_HARNESS_SETTINGS = rf"(^|/)(\.({_HARNESS_FOLDERS})(/|$)|\.(github/)?(mcp|lsp)\.json$|opencode\.jsonc?$)"
_TEST = r"(^|/)(tests?|specs?|__tests__)/|(^|/)(test_[^/]*|conftest\.py|[^/]*[._](test|spec)\.\w+|[^/]*Tests?\.\w+)$"
_KEY_FILE = r"(^|/)id_(rsa|dsa|ecdsa|ed25519)$|\.(p12|pfx|jks|keystore|ppk)$"
_KEY_TEXT = "-----BEGIN [A-Z0-9 ]*PRIVATE KEY"
_MARKER = rb"(?m)^\+(<{7}|>{7}|\|{7})( |\r?$)"
_OUR_MARKER = r"^(<{7}|>{7}) [0-9a-f]{16}\^\{/"  # as `merging` labels them
_MIDDLE_MARKER = rb"(?m)^\+={7}\r?$"
_UNDERLINED = (".md", ".rst", ".txt", ".adoc")  # in these, a row of equals signs may be a heading's
_NAMED = 5


class Difference(NamedTuple):
    """How one file differs."""

    path: str
    status: str  # A for added, D for deleted, and M or T for changed
    old_blob: str
    new_blob: str
    added: int  # lines
    removed: int

    @property
    def is_existing_test(self) -> bool:
        return self.status != "A" and bool(re.search(_TEST, self.path))


def between(branches: Branches, base: str, commit: str) -> list[Difference]:
    """Git first lists the blobs of each file with its path, and then the counts of lines, in the same order."""
    fields = branches.git.fields("diff-tree", "-r", "-z", "--no-renames", "--raw", "--numstat", base, commit)
    count = len(fields) // 3
    found = []
    for blobs, path, lines in zip(
        fields[0 : 2 * count : 2], fields[1 : 2 * count : 2], fields[2 * count :], strict=True
    ):
        _, _, old_blob, new_blob, status = blobs.split()
        added, removed = (int(number) if number.isdigit() else 0 for number in lines.split("\t")[:2])
        found.append(Difference(path, status, old_blob, new_blob, added, removed))
    return found


def patch(branches: Branches, base: str, commit: str, stat: bool = False) -> str:
    """The change as a person reads it. With `stat`, only its files."""
    form = "--stat" if stat else "--patch"
    words = ("diff-tree", "-r", form, "--find-renames", "--no-color", "--no-ext-diff", base, commit)
    return branches.git.run("-c", "core.quotePath=false", *words).output.decode(errors="replace")


def with_markers(branches: Branches, base: str, commit: str, paths: Sequence[str]) -> list[str]:
    """Those of these files to which the change adds the markers of a conflict."""
    found = []
    for path in paths:
        words = ("diff-tree", "-r", "--patch", "--text", "--unified=0", base, commit, "--", path)
        added = branches.git.run("--literal-pathspecs", *words).output
        if re.search(_MARKER, added) or (re.search(_MIDDLE_MARKER, added) and not path.endswith(_UNDERLINED)):
            found.append(path)
    return found


def with_our_markers(branches: Branches, base: str, commit: str) -> list[str]:
    """The files in which a change has the markers of one of our own merges, wherever they have been moved."""
    return branches.git.fields("diff-tree", "-r", "-z", "--name-only", f"-G{_OUR_MARKER}", base, commit)


def concern(branches: Branches, base: str, commit: str) -> str | None:
    """What in a change only the human may allow."""
    changed = between(branches, base, commit)
    if any(file.path.lower() == SETTINGS_FILE for file in changed):
        return f"it changes {SETTINGS_FILE}"
    if settings := [file.path for file in changed if is_harness_setting(file.path)]:
        return f"it changes a harness's settings, which can widen what agents may do: {listed(settings)}"
    return secret_or_bulk(branches, base, commit, changed)


def is_harness_setting(path: str) -> bool:
    return bool(re.search(_HARNESS_SETTINGS, path, re.IGNORECASE))


def secret_or_bulk(branches: Branches, base: str, commit: str, changed: list[Difference]) -> str | None:
    """What must not even be pushed unseen."""
    present = [file for file in changed if file.status != "D"]
    if large := _grown_large(branches, present):
        return f"it adds a file of over {limits.LARGE_FILE_BYTES >> 20} MiB: {listed(large)}"
    if twins := _same_as_copied(branches, present):
        return f"it adds the text of a file that is only copied, and may hold secrets: {listed(twins)}"
    keys = [file.path for file in present if file.status == "A" and re.search(_KEY_FILE, file.path)]
    with_text = branches.git.fields("diff-tree", "-r", "-z", "--name-only", f"-G{_KEY_TEXT}", base, commit)
    keys += [path for path in with_text if _holds_key(branches, commit, path)]
    return f"it adds a private key: {listed(list(dict.fromkeys(keys)))}" if keys else None


def _same_as_copied(branches: Branches, files: list[Difference]) -> list[str]:
    """Such as `.env.example`, if it was made by copying `.env`."""
    if not branches.repo.copy:
        return []
    copied = {f"{branches.repo.root}/{path}" for folder in Folder.all_of(branches) for path in folder.state.copied}
    paths = [path for path in sorted(copied) if os.path.isfile(path) and 0 < os.path.getsize(path) < limits.BODY_BYTES]
    blobs = branches.git.text("hash-object", "--no-filters", "--", *paths).split() if paths else []
    return [file.path for file in files if file.new_blob in blobs]


def _grown_large(branches: Branches, files: list[Difference]) -> list[str]:
    blobs = "".join(f"{file.old_blob}\n{file.new_blob}\n" for file in files).encode()
    sizes = branches.git.text("cat-file", "--batch-check=%(objectsize)", given=blobs).splitlines()
    is_large = [size.isdigit() and int(size) > limits.LARGE_FILE_BYTES for size in sizes]
    return [file.path for file, old, new in zip(files, is_large[0::2], is_large[1::2], strict=True) if new and not old]


def _holds_key(branches: Branches, commit: str, path: str) -> bool:
    return branches.git.succeeds("--literal-pathspecs", "grep", "--quiet", "-E", "-e", _KEY_TEXT, commit, "--", path)


def listed(paths: Sequence[str], most: int = _NAMED) -> str:
    """Some paths, for a sentence."""
    more = f" and {len(paths) - most:,} more" if len(paths) > most else ""
    return ", ".join(path_as_text(path) for path in paths[:most]) + more
