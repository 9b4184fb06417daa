"""From the arguments of a send to a draft, and from a draft to the message that its sender gets back."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypedDict

from teammates.api import advice
from teammates.api.identity import Identity
from teammates.api.team import Path
from teammates.engine.mail import submitting
from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.guard.permissions import Actor
from teammates.protocol.drafts import Draft, check_draft, check_options
from teammates.protocol.kinds import CLOSING, ON_FILES, Kind, priority_of
from teammates.protocol.messages import Attachment, Message, Place, new_id
from teammates.protocol.times import duration, moment
from teammates.store import git

if TYPE_CHECKING:
    from teammates.protocol.repository import Planned


class Options(TypedDict, total=False):
    """The keywords that `ask`, `tell` and `send` take. They are the options of the commands."""

    subject: str | None
    thread: str | None
    priority: str | None  # low, normal, high or urgent
    parent: str | None  # the request that this one is a part of
    deadline: str | float | None  # 90s, 10m, an ISO time, or seconds from now
    limit: str | float | None  # 30m, or seconds, of work on it
    supersedes: str | None  # the message that this one replaces
    attach: Sequence[Path]
    id: str | None  # a key of your own, which makes the send safe to repeat
    any: bool  # give it to the first free member with the label
    after: Sequence[str]  # the requests that must be answered first
    if_online: bool  # refuse rather than queue
    yes: bool  # wake more than five members


def draft_of(
    me: Identity,
    to: str | None,
    text: str,
    kind: Kind,
    options: Options,
    re: str | None,
    planned: "Planned | None" = None,
) -> Draft:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected option: {', '.join(unknown)}")
    now = me.team.now()
    whole = me.team.whole_id
    deadline = options.get("deadline")
    limit = options.get("limit")
    parent = options.get("parent")
    supersedes = options.get("supersedes")
    after = options.get("after", ())
    draft = Draft(
        id=new_id(now),
        kind=kind,
        body=text,
        to=to if to is None or isinstance(to, str) else ",".join(to),
        re=re and whole(re),
        key=options.get("id"),
        subject=options.get("subject") or None,
        thread=options.get("thread"),
        priority=priority_of(options.get("priority") or "normal"),
        parent=parent and whole(parent),
        deadline_at=None if deadline is None else moment(deadline, now),
        supersedes=supersedes and whole(supersedes),
        after=tuple(dict.fromkeys(map(whole, [after] if isinstance(after, str) else after))),
        any=options.get("any", False),
        if_online=options.get("if_online", False),
        yes=options.get("yes", False),
        where=_place_of(me, kind),
        planned=planned,
        limit=None if limit is None else duration(limit),
    )
    check_options(draft)
    return draft


def _place_of(me: Identity, kind: Kind) -> Place | None:
    """A closing reply says where its work is. So does a review, if it is asked from a repository."""
    if not (me.folder and (kind in CLOSING or kind == "review")):
        return None
    place = git.place_of(me.folder)
    return place if kind in CLOSING or place.commit else None


def send(me: Identity, draft: Draft, by_human: bool, with_hints: bool) -> Message:
    """A draft that needs git is sent in a second transaction, since git must not run under the write lock."""
    check_draft(draft)
    with me.team.engine as tx:
        actor = Actor(me.row(tx, join=True), by_human)
        complete = _what_git_must_add(tx, me, actor, draft, with_hints)
        if complete is None:
            return advice.as_sent(tx, draft, submitting.submit(tx, actor, draft), with_hints)
    draft = complete()
    with me.team.engine as tx:
        return advice.as_sent(tx, draft, submitting.submit(tx, Actor(me.row(tx), by_human), draft), with_hints)


def _what_git_must_add(
    tx: Tx, me: Identity, actor: Actor, draft: Draft, with_hints: bool
) -> Callable[[], Draft] | None:
    """Only those who want hints have a folder that we do not manage looked at, as that takes fifty times a send."""
    is_from_checkout = with_hints and draft.kind == "answer" and draft.where and draft.where.commit
    is_from_worktree = actor.member.worktree and draft.kind in (*CLOSING, *ON_FILES)
    if not (is_from_worktree or is_from_checkout):
        return None
    from teammates.engine.mail import repeats, replying

    if draft.key and repeats.first_of(tx, actor.member, draft):
        return None
    if not is_from_worktree and replying.request_of(tx, actor, draft).kind != "task":
        return None
    from teammates.api import proposals

    return proposals.prepare(tx, me, actor, draft)


def send_with_files(me: Identity, draft: Draft, paths: Sequence[Path], by_human: bool, with_hints: bool) -> Message:
    from teammates.engine.mail import attachments, repeats
    from teammates.store import files

    engine = me.team.engine
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths

    def find_first(tx: Tx) -> Message | None:
        """A repeat is known by its files' names, since the files themselves may be gone by now."""
        named = draft._replace(attachments=tuple(Attachment(files.name_of(path), "", 0) for path in paths))
        sender = roster.find(tx, me.address)
        first = repeats.first_of(tx, sender, named) if sender else None
        return advice.as_sent(tx, draft, first, with_hints) if first else None

    if draft.key and (first := engine.read(find_first)):
        attachments.check_same_files(engine, draft, first, paths)
        return first
    with attachments.attached(engine, draft, attachments.read_in(engine, paths)) as whole:
        return send(me, whole, by_human, with_hints)
