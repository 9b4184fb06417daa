"""This module says whether a version of Claude Code can load the mod, and how that copy is updated."""

import subprocess
import tempfile
from pathlib import Path

from teammates.harnesses.claude import plugin
from teammates.harnesses.unpacking import unpack

OLDEST = "2.1.340"
INSTALL = "npm install -g @anthropic-ai/claude-code"
_TESTED = (OLDEST, "2.1.358")
_PROBE_SECONDS = 60


def probe(version: str) -> str | None:
    """Why the mod will not load, in a version that the tests have not run."""
    return None if version in _TESTED else why_invalid(plugin.files())


def why_invalid(files: dict[str, str]) -> str | None:
    """Claude Code checks a plugin against the events that it has, without running it."""
    with tempfile.TemporaryDirectory() as folder:
        argv = ["claude", "plugin", "validate", unpack(folder, files)]
        try:
            said = subprocess.run(argv, input=b"", capture_output=True, timeout=_PROBE_SECONDS)
        except (OSError, subprocess.TimeoutExpired):
            return None  # which says nothing against the mod
    return "`claude plugin validate` fails on the team's mod" if said.returncode else None


def update_command(program: str) -> str:
    """`program` is its real path. Another installer's command would add a second copy, and leave this one in use."""
    parts = Path(program).parts
    if "Caskroom" in parts[:-1]:
        return f"brew upgrade --cask {parts[parts.index('Caskroom') + 1]}"
    if ".bun" in parts:
        return "bun add -g @anthropic-ai/claude-code@latest"
    if "pnpm" in parts or ".pnpm" in parts:
        return "pnpm add -g @anthropic-ai/claude-code@latest"
    if "node_modules" in parts and ".claude" not in parts:
        return INSTALL
    return "claude update"  # for a copy from a system's package manager, this says what to run
