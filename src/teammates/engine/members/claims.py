"""File claims: who has reserved which paths of which repository."""

import json
import os
from collections.abc import Sequence
from typing import Literal, NamedTuple

from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.guard import alarms, globs, permissions
from teammates.guard.permissions import Actor
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.messages import check_text, new_id, path_as_text, quote
from teammates.protocol.names import HERE, key_of
from teammates.protocol.rows import Claim, MemberRow
from teammates.protocol.team_records import Claimed, Released
from teammates.protocol.times import in_words, span
from teammates.protocol.views import ClaimView
from teammates.store import git
from teammates.system import disk


class RepoPath(NamedTuple):
    """A glob or path, relative to its working tree. Outside any repository it is absolute."""

    glob: str
    repository: str
    tree: str


def locate(text: str, folder: str) -> RepoPath:
    return _storable(_locate(text, folder))


def paths_of(texts: Sequence[str], folder: str) -> list[RepoPath]:
    """All that typed globs cover. A folder stands for everything in it."""
    found: list[RepoPath] = []
    for text in texts:
        where = _locate(text, folder)
        path = os.path.join(where.tree, where.glob)
        may_be_folder = not os.path.exists(path) and not any(mark in os.path.basename(path) for mark in ".*?")
        if text.endswith("/") or os.path.isdir(path) or may_be_folder:
            where = where._replace(glob=os.path.join(where.glob, "**"))
        found += [_storable(where._replace(glob=form)) for form in _forms(where)]
        if len(found) > limits.CLAIMS_AT_ONCE:
            raise Refused("limit", f"At most {limits.CLAIMS_AT_ONCE:,} paths can be given at once. Use a folder, or *.")
    return found


def _forms(where: RepoPath) -> list[str]:
    """In as much of a path as exists, brackets and braces are part of the names, as in `pages/[id].tsx`."""
    existing = where.glob.partition("*")[0].partition("?")[0]
    while existing and not os.path.lexists(os.path.join(where.tree, existing)):
        existing = os.path.dirname(existing)
    if "[" not in existing and "{" not in existing:
        return globs.forms(where.glob)
    return [existing + form for form in globs.forms(where.glob.removeprefix(existing))]


def _locate(text: str, folder: str) -> RepoPath:
    check_text(path_as_text(text), "path", limits.GLOB_CHARS)
    if not text.strip() or "\0" in text:
        raise Refused("bad_glob", f"{text!r} is not a path. Write it like 'src/api/**'.")
    path = os.path.realpath(os.path.join(folder, os.path.expanduser(text)))
    checkout = git.checkout_of(path)
    if checkout is None:
        return RepoPath(path, "/", "/")
    return RepoPath(path[len(checkout.tree) :].lstrip("/"), git.name_of(checkout), checkout.tree)


def _storable(where: RepoPath) -> RepoPath:
    return RepoPath(*map(path_as_text, where))


def in_force(tx: Tx) -> list[Claim]:
    return [claim for claim in tx.db.select(Claim, "claims") if not _has_lapsed(tx, claim)]


def claim(tx: Tx, member: MemberRow, wanted: list[RepoPath], task: str | None) -> list[Claim]:
    comparer = globs.Comparer()
    wanted = list(dict.fromkeys(wanted))
    for where in wanted:
        if found := _overlapping(tx, where, comparer, apart_from=member.key):
            holder = tx.name(found[0].holder)
            problem = f"{where.glob} is not free: {explain(tx, found[0])}."
            raise Refused("claimed", f"{problem} Ask {holder} to release it, or work elsewhere.", [holder])
    made = []
    for where in wanted:
        same = tx.db.select(Claim, "claims_same", *globs.ends(where.glob), where.glob, where.tree, member.key)
        release(tx, same, "claimed again")
        # A claim stays with its first task, or the end of a request that interrupted that one would release it.
        first_task = same[0].task if same and same[0].task else task
        record = Claimed(new_id(tx.now), member.key, where.glob, where.repository, first_task, tx.now)
        made.append(_add(tx, HERE, record, where.tree))
        tx.broadcast(record)
    if tx.db.value("claim_count") > limits.CLAIMS:
        raise Refused("limit", f"A team may have {limits.CLAIMS:,} claims. Release some, or claim folders.")
    roster.seen_now(tx, member)
    tx.durable = True
    return made


def release(tx: Tx, held: list[Claim], why: str, broadcast: bool = True) -> list[Claim]:
    for claim in held:
        tx.db.delete(claim)
        tx.log("release", claim.holder, claim.task, f"{claim.glob}: {why}")
        if broadcast:
            tx.broadcast(Released(claim.id))
        tx.durable = True
    return held


def give_up(tx: Tx, actor: Actor, wanted: list[RepoPath]) -> list[Claim]:
    """Release the actor's claims on these paths, or all of its claims. Only the human may release another's."""
    if not wanted:
        return release(tx, tx.db.select(Claim, "claims_of", actor.key), "released")
    comparer = globs.Comparer()
    found = list(dict.fromkeys(claim for where in wanted for claim in _overlapping(tx, where, comparer)))
    mine = [claim for claim in found if claim.holder == actor.key]
    meant = mine or found
    if meant and not permissions.may_release(actor, meant[0]):
        raise Refused("not_yours", f"{explain(tx, found[0])}. Only its holder or the human may release it.")
    typed = {key_of(where.glob) for where in wanted}
    exact = [claim for claim in meant if key_of(claim.glob) in typed]
    return release(tx, exact or meant, "released" if mine else "broken by the human")


def check(tx: Tx, me: MemberRow, where: RepoPath) -> tuple[Literal["free", "warn", "stop"], str]:
    roster.seen_now(tx, me)
    found = _overlapping(tx, where, globs.Comparer(), apart_from=me.key)
    if here := [claim for claim in found if disk.is_same(claim.tree, where.tree)]:
        return "stop", f"Do not edit {where.glob}: {explain(tx, here[0])}. Ask them to release it, or work elsewhere."
    if found:
        elsewhere = "on another machine" if found[0].machine else "in another worktree"
        warning = f"Warning: {explain(tx, found[0])}, {elsewhere}. Your change to {where.glob} may clash with theirs."
        return "warn", warning
    return "free", ""


def views(tx: Tx, found: list[Claim]) -> list[ClaimView]:
    return [ClaimView(it.glob, tx.name(it.holder), it.task, it.repository, it.tree, it.created_at) for it in found]


def expire(tx: Tx, id: str) -> None:
    if claim := tx.db.get(Claim, id):
        expiry = alarms.claim_expiry(claim, tx.member(claim.holder), tx.clock())
        if expiry > tx.now:
            tx.db.update(claim, due=expiry)
        else:
            release(tx, [claim], f"its holder has done nothing for {in_words(limits.CLAIM_SECONDS)}")


def start_over(tx: Tx) -> None:
    """In a copy of a store, give our claims new ids, and drop other machines' claims, which they will send again."""
    for old in release(tx, tx.db.select(Claim, "claims"), "this folder is a copy", broadcast=False):
        if old.machine == HERE:
            _add(tx, HERE, Claimed(new_id(tx.now), old.holder, old.glob, old.repository, old.task, tx.now), old.tree)


def forget(tx: Tx, machine: str, why: str) -> None:
    release(tx, [claim for claim in tx.db.select(Claim, "claims") if claim.machine == machine], why, broadcast=False)


def on_claimed(tx: Tx, machine: str, record: Claimed) -> None:
    if tx.db.value("has_held", record.holder, machine) and tx.db.get(Claim, record.id) is None:
        _add(tx, machine, record, None)


def on_released(tx: Tx, machine: str, record: Released) -> None:
    if claim := tx.db.get(Claim, record.id):
        # If a person elsewhere broke our claim, say so in our own streams too, behind the claim itself.
        release(tx, [claim], "released on another machine", broadcast=claim.machine == HERE)


def _add(tx: Tx, machine: str, record: Claimed, tree: str | None) -> Claim:
    head, tail = globs.ends(record.glob)
    due = tx.now + limits.CLAIM_SECONDS if machine == HERE else None
    tx.log("claim", record.holder, record.task, record.glob)
    return tx.db.insert(Claim(**record._asdict(), machine=machine, tree=tree, head=head, tail=tail, due=due))


def _overlapping(tx: Tx, where: RepoPath, comparer: globs.Comparer, apart_from: str = "") -> list[Claim]:
    head, tail = globs.ends(where.glob)
    prefixes = json.dumps([head[:length] for length in range(len(head) + 1)])
    near = tx.db.select(Claim, "claims_near", prefixes, head, tail, apart_from)
    comparer.spend(len(prefixes) // 20 + 5 * len(near))  # The query counts towards the limit on steps too.
    near = [claim for claim in near if _same_repository(claim, where)]
    return [claim for claim in near if comparer.overlap(claim.glob, where.glob) and not _has_lapsed(tx, claim)]


def _same_repository(claim: Claim, where: RepoPath) -> bool:
    """A repository with no origin is known by its path, which says nothing about another machine."""
    if claim.repository.startswith("/") or where.repository.startswith("/"):
        return claim.machine != HERE or disk.is_same(claim.repository, where.repository)
    return key_of(claim.repository) == key_of(where.repository)


def _has_lapsed(tx: Tx, claim: Claim) -> bool:
    """The claims of a machine that stays unreachable do not count, until it is back and says how they stand."""
    since = roster.unreachable_since(tx, claim.machine)
    return since is not None and tx.clock().after(since, limits.CLAIM_SECONDS) <= tx.now


def explain(tx: Tx, claim: Claim) -> str:
    task = f" for task {claim.task}" if claim.task else ""
    glob = claim.glob[:200]
    shown = glob if glob.split() == [glob] else quote(glob)  # Unquoted, a glob with spaces could pass for our words.
    return f"{tx.name(claim.holder)} claimed {shown}{task} {span(tx.now - claim.created_at)} ago"
