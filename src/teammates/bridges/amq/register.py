"""This module keeps our handles in AMQ's lists. `amq` warns of a handle that is missing there, or refuses it."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from teammates.bridges.amq import mailboxes, roots
from teammates.bridges.amq.mailboxes import Mailbox
from teammates.protocol.times import iso

_OURS = {"created_by": "teammates"}  # marks a list that we began. `amq init --force` makes it the user's own.


def lists_of(root: Path) -> list[Path]:
    """The files in which `amq` looks up the handles of a root. In a session, a send looks in the base's."""
    own = root / roots.CONFIG
    base = roots.base_of(root)
    if base is None:
        return [own]
    needs_its_own = own.exists() or not roots.is_known_as_session(root)
    return [base / roots.CONFIG, own] if needs_its_own else [base / roots.CONFIG]


def register(root: Path, members: list[str], guests: list[str]) -> None:
    """List the members' handles. Guests are added only to a list that we began, since any other is its user's word."""
    for path in lists_of(root):
        is_new = not path.exists()
        config = _new_list() if is_new else mailboxes.read(path, dict)
        known = (config or {}).get("agents") or []
        if config is None or not isinstance(known, list):
            raise OSError(f"{path} is not a JSON object with a list of agents")
        wanted = [*members, *guests] if _OURS.items() <= config.items() else members
        if is_new:
            wanted = [handle for handle in mailboxes.handles_in(root) if handle != mailboxes.PERSON] + wanted
        missing = [handle for handle in dict.fromkeys(wanted) if handle not in known]
        if missing or is_new:
            _make_mailboxes_around(root, missing)
            mailboxes.write(path, config | {"agents": known + missing})


def _new_list() -> dict[str, Any]:
    return {"version": 1, "created_utc": iso(time.time())} | _OURS


def _make_mailboxes_around(root: Path, handles: list[str]) -> None:
    """`amq doctor` expects a mailbox for each listed handle, in the base and in every session."""
    for other in roots.relatives_of(root):
        with suppress(OSError):  # no mail of ours depends on it
            for handle in handles:
                Mailbox(other, handle).make()
