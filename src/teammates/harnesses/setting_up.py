"""`team setup HARNESS` lets an agent that is started plainly join from inside its conversation."""

from collections.abc import Callable
from typing import NamedTuple

from teammates.commands.context import Context, Output
from teammates.harnesses.claude import setup as claude
from teammates.harnesses.codex import setup as codex
from teammates.harnesses.opencode import setup as opencode
from teammates.harnesses.pi import setup as pi


class Setup(NamedTuple):
    change: Callable[[bool], Output]  # sets the harness up, or with True, removes all that it had written
    status: Callable[[], tuple[bool | None, str]]  # whether it is set up for this installation (None: for none)


SETUPS = {
    "claude": Setup(claude.change, claude.status),
    "pi": Setup(pi.change, pi.status),
    "opencode": Setup(opencode.change, opencode.status),
    "codex": Setup(codex.change, codex.status),
}


def setup(ctx: Context, harness: str, remove: bool) -> Output:
    return SETUPS[harness].change(remove)
