"""This module finds what only a person can move on: decisions and faults.

The dashboard, the report, the doctor and the notifier all take that list from here.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from teammates.api.member import Member
from teammates.api.needs import Needs
from teammates.api.team import Team
from teammates.guard import scheduling
from teammates.protocol.changes import Change
from teammates.protocol.errors import TeamError
from teammates.protocol.kinds import REQUESTS
from teammates.protocol.messages import Message
from teammates.protocol.names import BLOCKED_THREAD, GUARD, HERE, HUMAN, LANDING_THREAD, PERMISSION_THREAD
from teammates.protocol.needs import Need as Need
from teammates.protocol.needs import NeedKind
from teammates.protocol.states import CALLED_OFF, EDITED, ENDINGS, UNTRUSTED
from teammates.protocol.views import Profile
from teammates.store import remembered
from teammates.text import people, views
from teammates.text.escaping import argument, flat, line

_AWAY = ("offline", "unreachable")
_ENDED_SECONDS = 24 * 60 * 60  # For so long, a task whose work did not land is a need.
_PREVIEW_CHARS = 200
_READ = "{team} show {id}, and then {team} dismiss {id}"
_VERDICT = "{team} diff {id}, and then {team} reply {id} --kind approve TEXT (or --kind changes)"
_WHY_ASKED = re.compile(r".*\nYou are asked, as (.*)\.\n")  # the second line of the guard's request for a review
_MODEL_TROUBLE = (scheduling.BACKOFF_REASON, scheduling.FAILING_REASON)


def all_needs(team: Team) -> list[Need]:
    return needs(team, team.roster(), team.tasks(ended=0))


def needs(team: Team, roster: list[Profile], tasks: list[Message], most: int | None = None) -> list[Need]:
    """The most pressing come first, with `most` of each kind. This marks nothing as read, and nobody joins."""
    store = Needs(team)
    human_has_joined = any(member.human and member.local for member in roster)
    requests = Member(HUMAN, team, join=False).pending(most) if human_has_joined else []
    alerts = store.alerts(most)
    is_paused = team.is_paused()
    code = _of_code(team, tasks, most) if team.has_code() else _OfCode([], [], set())
    pressing = [
        *_of_whole_team(team, is_paused),
        *code.halted,
        *sorted((_request_to_human(request, tasks) for request in requests), key=lambda it: it.kind != "permission"),
        *(_about("urgent", alert, _READ) for alert in alerts if alert.author != GUARD),
        *_blocked(team, roster, is_paused),
        *(_about("held", message, "{team} allow {id}") for message in team.held(most)),
        *_dead(team, most),
    ]
    asked_about = {request.re or request.parent for request in requests}  # These wait for the human, not for a worker.
    others = [*code.ended, *_stuck(team, roster, [task for task in tasks if task.id not in asked_about], code.items)]
    notices = [alert for alert in alerts if alert.author == GUARD]
    listed = {need.id for need in (*pressing, *others) if need.message}
    faults = [_fault(notice) for notice in notices if _is_a_fault(team, notice, listed)]
    return store.not_dismissed([*pressing, *faults, *others])


def _of_whole_team(team: Team, is_paused: bool) -> Iterator[Need]:
    if is_paused:
        since = Needs(team).stopped_at()
        yield Need("paused", "pause", "everyone", "nothing is delivered", since, "{team} resume", None, repr(since))
    budget = team.budget()["team"]
    if budget["reached"]:
        what = f"the team has spent its budget of {budget['reached']}"
        since = Needs(team).stopped_at()
        raising, lifting = ("{team}" + budget[step].removeprefix("team") for step in ("raise", "lift"))
        cure = f"{raising} (for no cap: {lifting})"
        yield Need("blocked", "budget", "everyone", what, since, cure, None, f"{since!r} {what}")


# Mail


def _request_to_human(request: Message, tasks: list[Message]) -> Need:
    if request.thread == PERMISSION_THREAD:
        return _permission(request)
    if not views.needs_verdict(request):
        return _about("asks", request, "{team} reply {id} TEXT")
    need = _about("review", request, _VERDICT)
    if why := _WHY_ASKED.match(request.body):
        need = need._replace(what=people.dotted(flat(why[1], _PREVIEW_CHARS), need.what))
    task = next((task for task in tasks if task.id == request.parent), None)
    if task is None:
        return need
    view = views.MessageView(task)
    return need._replace(who=view.parties, what=people.dotted(need.what, *view.work))


def _permission(request: Message) -> Need:
    """Nobody should allow what they see only a part of."""
    asked = views.asked_permission(request)
    cure = "{team} allow {id} (or {team} reply {id} no)"
    if len(asked) > _PREVIEW_CHARS:
        cure = "{team} show {id}, and then {team} allow {id}"
    return _about("permission", request, cure)._replace(what=line(asked, _PREVIEW_CHARS))


def _about(kind: NeedKind, message: Message, cure_template: str) -> Need:
    """The need for a message. If it is held or dead, the need names the recipients for whom that is so."""
    recipients = ", ".join(name for name, receipt in message.receipts.items() if receipt.state == kind)
    who = line(f"{message.sender} → {recipients}" if recipients else message.sender, 140)
    return Need(
        kind,
        message.id,
        who,
        people.preview(message, _PREVIEW_CHARS),
        message.created_at,
        cure_template,
        message,
        recipients,
    )


def _dead(team: Team, most: int | None) -> Iterator[Need]:
    letters = team.dead_letters(most)
    unwanted = Needs(team).unwanted(letters)
    for letter in letters:
        yield _about("dead", letter, "{team} cancel {id}" if letter.id in unwanted else "{team} retry {id}")


def _is_a_fault(team: Team, notice: Message, listed: set[str]) -> bool:
    """Whether a notice of the guard's tells of something that no other need does, and that has not passed."""
    if notice.thread == BLOCKED_THREAD or notice.id in listed or notice.task in listed:
        return False
    is_from_afar = notice.origin != HERE  # Only its own machine can list what it tells of.
    if notice.task is None or (is_from_afar and notice.thread != LANDING_THREAD):
        return True
    with suppress(TeamError):  # It may have been pruned, or never have come here.
        request = team.show(notice.task)
        if notice.thread == LANDING_THREAD:
            return not (views.is_open(request) or views.has_state(request, "answered", "dead", *CALLED_OFF))
        return views.has_state(request, "unanswered")
    return is_from_afar


def _fault(notice: Message) -> Need:
    return _about("fault", notice, _READ)._replace(what=flat(notice.body, 500))


def unread_count(team: Team) -> int:
    """How much of the human's mail is unread, apart from requests. It needs nobody, so it is only counted."""
    return Needs(team).unread_count()


def unread_mail(team: Team) -> list[Message]:
    """The human's mail, apart from requests."""
    if not any(member.human and member.local for member in team.roster()):
        return []
    return [mail for mail in Member(HUMAN, team, join=False).inbox() if mail.kind not in REQUESTS]


def mail_about(found: list[Need], mail: list[Message]) -> dict[str, list[Message]]:
    """By the key of each need, the mail to the human that is that need, or only says the same."""
    by_subject: dict[str | None, list[Message]] = {}
    for message in mail:
        for subject in {message.id, None if is_of_a_blockage(message) else message.task or message.id}:
            by_subject.setdefault(subject, []).append(message)
    return {
        need.key: [it for it in by_subject.get(need.id if need.message else None, []) if _tells_of(it, need)]
        for need in found
    }


def _tells_of(mail: Message, need: Need) -> bool:
    if need.message is None:
        start = "The team " if need.id == "budget" else f"{need.who} is "
        return need.kind == "blocked" and is_of_a_blockage(mail) and mail.body.startswith(start)
    if mail.id == need.id:
        return True
    if need.kind in ("failed", "unchanged", "dead") and mail.id in [it.reply for it in need.message.receipts.values()]:
        return True
    return mail.author == GUARD and mail.re is None and mail.task == need.id


def is_of_a_blockage(mail: Message) -> bool:
    return mail.author == GUARD and mail.thread == BLOCKED_THREAD


# Members


def _is_unready(member: Profile) -> bool:
    """Whether an offline member cannot start, or its worktree cannot be switched. One that runs is shown as blocked."""
    if member.status != "offline":
        return False
    return member.why == UNTRUSTED or (member.worktree and bool(member.why) and not member.has_crashed)


def _is_blocked(member: Profile, is_paused: bool) -> bool:
    """A pause or the team's cap is one need for the whole team, and a request for a permission is a need itself."""
    why = member.why or ""
    if member.status != "blocked":
        return _is_unready(member) or (member.status == "idle" and why.startswith(scheduling.FAILING_REASON))
    is_only_paused = (is_paused and why == scheduling.PAUSE_REASON) or why == scheduling.TEAM_CAP_REASON
    return not (is_only_paused or why.startswith(scheduling.ASKING_REASON))


def _blocked(team: Team, roster: list[Profile], is_paused: bool) -> Iterator[Need]:
    members = [member for member in roster if _is_blocked(member, is_paused)]
    if not members:
        return
    stalls = Needs(team).stalls()
    starts = _starts(team, members)
    for member in members:
        why = flat(member.why or "", 500)
        since = stalls.get(member.name, member.status_at)
        # However often a failing model is tried again, and whatever it says each time, it is the same trouble.
        occurrence = repr(since) if why.startswith(_MODEL_TROUBLE) else f"{member.status_at!r} {why}"
        cure = _cure_of_blocked(member, starts.get(member.name))
        yield Need("blocked", member.name, member.name, why, since, cure, None, occurrence)


def _starts(team: Team, members: list[Profile]) -> dict[str, remembered.Remembered]:
    """How `team up` started those of these members that it did start."""
    starts = {}
    with suppress(TeamError, OSError):
        starts = remembered.read(team.root)
    folders = {member.name: member.folder for member in members if member.local}
    return {name: start for name, start in starts.items() if folders.get(name) == start.folder}


def _cure_of_blocked(member: Profile, start: remembered.Remembered | None) -> str:
    """`start` is how `team up` started it, if it did."""
    why = member.why or ""
    name = _literal(argument(member.name))
    folder = _literal(line(member.folder or "", 500))
    if why.startswith(scheduling.OWN_CAP_REASON):
        return _cure_of_cap(member, name)
    if not member.local:
        look = f"see to it on {_literal(line(member.machine))}"
    elif why.startswith(EDITED):
        return f"`team land` in {folder}; or, to move them to a branch: {{team}} dismiss {name}"
    elif _is_unready(member) and why != UNTRUSTED:
        return f"see to it in {folder}, and start that member again"
    elif start:
        look = f"{{team}} logs {name}" if start.headless else f"{{team}} open {name}"
    else:
        look = "see to it in that agent's own terminal" + (f", or in {folder}" if member.worktree else "")
    if why.startswith(scheduling.REFUSED_REASON):
        return f"mend its model's name, login, key or credit, and start it again; for more: {look}"
    if why.startswith(scheduling.BACKOFF_REASON):
        return f"it tries again by itself; if this goes on: {look}"
    return look


def _cure_of_cap(member: Profile, name: str) -> str:
    if member.local:
        return "{team} budget"
    if member.is_managed:
        return f"{{team}} budget --member {name} --cost AMOUNT (or --tokens COUNT)"
    return "run `team budget` on its machine"


def _literal(text: str) -> str:
    """The text as a part of a cure's template."""
    return text.replace("{", "{{").replace("}", "}}")


# Requests with no worker


def _stuck(team: Team, roster: list[Profile], tasks: list[Message], items: set[str]) -> Iterator[Need]:
    """The open requests that nobody is there to work on. Those of a plan, the `items`, need a worktree."""
    away = {member.name: member for member in roster if member.status in _AWAY}
    takers = _takers_by_label(roster)
    by_leaving = sorted(away.values(), key=lambda member: member.status_at)
    left_at = {f"@{label}".casefold(): member.status_at for member in by_leaving for label in member.labels}
    with_worktrees = {member.name for member in roster if member.worktree}
    starts = _starts(team, list(away.values())) if away and tasks else {}
    stopped = [away[name] for name in starts]
    startable = _pools_of(stopped)
    startable_with_worktrees = _pools_of([member for member in stopped if member.worktree])
    rejections = Needs(team).rejections({task.to[0] for task in tasks if task.to[0].startswith("@")})
    for task in tasks:
        if views.needs_verdict(task):  # With no reviewer, it goes to the human by itself.
            continue
        for recipient, receipt in task.receipts.items():
            if receipt.state in (*ENDINGS, "held", "blocked"):
                continue
            if recipient in away:
                worker = away[recipient]
                is_with_queue = receipt.state in ("checking", "in_review") and worker.status == "offline"
                if not (is_with_queue or _is_unready(worker)):
                    since = max(task.created_at, worker.status_at)
                    restart = f"{{team}} restart {_literal(argument(recipient))}" if recipient in starts else None
                    yield _stuck_need(task, recipient, f"is {worker.status}", since, restart)
            elif recipient.startswith("@"):
                able = takers.get(recipient.casefold(), set()) - {task.sender, *rejections.get(task.id, ())}
                since = max(task.created_at, left_at.get(recipient.casefold(), 0))
                needs_worktree = task.id in items
                if able & with_worktrees if needs_worktree else able:
                    continue
                why = "has nobody with a worktree to take it" if needs_worktree else "has nobody to take it"
                can_start = recipient.casefold() in (startable_with_worktrees if needs_worktree else startable)
                yield _stuck_need(task, recipient, why, since, "{team} up" if can_start else None)


def _takers_by_label(roster: list[Profile]) -> dict[str, set[str]]:
    """For each address such as `@qa`, the members who are there to take from its pool."""
    takers: dict[str, set[str]] = {}
    for member in roster:
        if member.status not in (*_AWAY, "unknown"):
            for label in member.labels:
                takers.setdefault(f"@{label}".casefold(), set()).add(member.name)
    return takers


def _pools_of(members: list[Profile]) -> set[str]:
    return {f"@{label}".casefold() for member in members for label in member.labels}


def _stuck_need(task: Message, recipient: str, why: str, since: float, start: str | None) -> Need:
    """`start` is the command that brings a worker back, if there is one."""
    cancel = "run: {team} cancel {id}" if task.origin == HERE else f"have {_literal(task.sender)} cancel it"
    what = f"{recipient} {why}: {people.preview(task, 200)}"
    cure = f"{start or 'bring a worker back'}, or {cancel}"
    return Need("stuck", task.id, f"{task.sender} → {recipient}", what, since, cure, task, repr(since))


# The team's code


class _OfCode(NamedTuple):
    halted: list[Need]  # one, if nothing can land
    ended: list[Need]  # the tasks that have lately ended with no work landed
    items: set[str]  # the ids of the tasks that a plan has sent


def _of_code(team: Team, open_tasks: list[Message], most: int | None) -> _OfCode:
    from teammates.api.codebase import Codebase

    code = Codebase(team)
    halted = []
    if trouble := code.trouble():
        notice = code.trouble_notice()
        what = flat(f"nothing can land: {trouble}", 500)
        if notice:
            halted.append(Need("halted", notice.id, GUARD, what, notice.created_at, "{team} show {id}", notice))
        else:
            halted.append(Need("halted", "landing", GUARD, what, team.now(), "{team} doctor", None, what))
    recent = team.tasks(limit=most, since=team.now() - _ENDED_SECONDS)
    items = code.items_among([task.id for task in (*open_tasks, *recent)])
    not_asked_again = {(task.subject, task.body): task for task in recent}.values()
    ended = [_unlanded(team, task, task.id in items) for task in not_asked_again if not views.is_open(task)]
    return _OfCode(halted, [need for need in ended if need], items)


def _unlanded(team: Team, task: Message, is_item: bool) -> Need | None:
    change = task.change
    if change is None or change.landed:
        return None
    ended_at = max((receipt.ended_at or 0 for receipt in task.receipts.values()), default=0) or task.created_at
    who = views.MessageView(task).parties
    preview = people.preview(task, 200)
    if views.has_state(task, "answered"):
        if not (is_item and change.is_empty):
            return None
        what = f"an item of the plan was answered with no change: {preview}"
        return Need("unchanged", task.id, who, what, ended_at, f"{{team}} show {change.proposal}", task)
    if views.has_state(task, "failed", "timed_out", "unanswered") and _has_work(team, task, change):
        what = f"{preview} did not land, and its work is on {line(change.branch, 200)}"
        return Need("failed", task.id, who, what, ended_at, "{team} diff {id} (to try again: {team} retry {id})", task)
    return None


def _has_work(team: Team, task: Message, change: Change) -> bool:
    """Whether its worker has proposed a commit, or has saved one in giving the task up."""
    if change.commit:
        return True
    places = [reply.where for reply in team.thread(task.id) if reply.kind == "fail" and reply.where]
    return any(place.commit != change.base for place in places)
