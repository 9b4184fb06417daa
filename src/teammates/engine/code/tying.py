"""The repository that a team is tied to: this machine's settings for it, and those that all machines share."""

import json
import os
from typing import Any

from teammates.engine.transaction import Tx
from teammates.guard import landing
from teammates.protocol.errors import Refused
from teammates.protocol.names import HERE
from teammates.protocol.repository import Repo, RepositoryRow
from teammates.protocol.rows import MemberRow
from teammates.protocol.team_records import Tied, next_counter


def row_of(tx: Tx) -> RepositoryRow:
    """The team's one row, or a blank one that is not in the store."""
    return tx.db.get(RepositoryRow, 1) or RepositoryRow()


def find(tx: Tx) -> Repo | None:
    text = row_of(tx).repo
    if text is None:
        return None
    repo = Repo(**json.loads(text))
    if not os.path.isdir(repo.root) and repo.git.endswith("/.git") and os.path.isdir(repo.git):
        repo = repo._replace(root=os.path.dirname(repo.git))  # it was tied in a worktree that its user has removed
    return repo._replace(copy=tuple(repo.copy))


def require(tx: Tx) -> Repo:
    repo = find(tx)
    if repo is None:
        raise Refused("no_repository", f"{tx.db.name} is not tied to a repository here. Run `team repo` in one.")
    return repo


def tied_elsewhere(tx: Tx) -> Tied | None:
    """What another machine has tied the team to. Once that machine is removed, any other may take its place."""
    tied = _tied(tx)
    is_known = tied is not None and any(machine.family == tied.machine for machine in tx.machines())
    return tied if is_known else None


def objection(tx: Tx, repo: Repo) -> str | None:
    return landing.objection(repo, tied_elsewhere(tx))


def tie(tx: Tx, repo: Repo, tip: str) -> None:
    """Store this machine's settings, and tell the other machines unless one of them has tied the team."""
    if problem := objection(tx, repo):
        raise Refused("tied_elsewhere", problem)
    _change(tx, repo=json.dumps(repo._asdict()))
    set_tip(tx, tip)
    tx.log("repo", None, None, repo.branch)
    tx.proposed = True  # proposals that could not land may now be able to
    tx.durable = True
    if tied_elsewhere(tx):
        return
    before = _tied(tx)
    counter = next_counter(before.counter if before else 0, tx.now)
    _change(tx, tied=json.dumps(Tied(counter, HERE, repo.branch, repo.check, repo.review, bool(repo.remote))))
    if shared := to_share(tx):
        tx.broadcast(shared)


def revise(tx: Tx, **fields: Any) -> None:
    """Store what the landing queue has learned, such as that the check is no longer red."""
    _change(tx, repo=json.dumps(require(tx)._replace(**fields)._asdict()))


def set_tip(tx: Tx, tip: str) -> None:
    """The team's branch has moved, so wake the members whose worktrees should take that in."""
    if tip != row_of(tx).tip:
        _change(tx, tip=tip)
        tx.to_ring.update(member.key for member in tx.db.select(MemberRow, "members_with_worktrees"))


def to_share(tx: Tx) -> Tied | None:
    tied = _tied(tx)
    return tied and tied._replace(machine=tied.machine or tx.settings.family)


def on_tied(tx: Tx, machine: str, record: Tied) -> None:
    known = to_share(tx)
    if known and (record.counter, record.machine) <= (known.counter, known.machine):
        return
    is_ours = record.machine == tx.settings.family
    _change(tx, tied=json.dumps(record._replace(machine=HERE) if is_ours else record))
    if not is_ours and find(tx):  # a reviewer is no command, so it can be taken from another machine
        revise(tx, review=record.review)
    tx.broadcast(record)  # each machine passes it on, since the first may not reach them all
    tx.proposed = True


def _tied(tx: Tx) -> Tied | None:
    text = row_of(tx).tied
    return None if text is None else Tied(*json.loads(text))


def _change(tx: Tx, **columns: str) -> None:
    row = tx.db.get(RepositoryRow, 1) or tx.db.insert(RepositoryRow())
    tx.db.update(row, **columns)
    tx.db.update(tx.settings, has_code=True)
