"""This module finds what only a person can move on. The dashboard, the report and the doctor all show that list."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from teammates.api.member import Member
from teammates.api.team import Team
from teammates.guard.scheduling import FAILING_REASON, OWN_CAP_REASON, PAUSE_REASON, TEAM_CAP_REASON
from teammates.protocol.changes import Change
from teammates.protocol.kinds import REQUESTS
from teammates.protocol.messages import Message
from teammates.protocol.names import BLOCKED_THREAD, GUARD, HERE, HUMAN, LANDING_THREAD
from teammates.protocol.states import ENDINGS
from teammates.protocol.times import iso
from teammates.protocol.views import Profile
from teammates.text import people, views
from teammates.text.escaping import line

NeedKind = Literal[
    "paused", "halted", "asks", "review", "blocked", "held", "dead", "failed", "unchanged", "stuck", "unread"
]
_AWAY = ("offline", "unreachable")
_ENDED_SECONDS = 24 * 60 * 60  # For so long, a task whose work did not land is a need.
_VERDICT = "{team} diff {id}, and then {team} reply {id} --kind approve TEXT (or --kind changes)"


class Need(NamedTuple):
    kind: NeedKind
    who: str
    what: str
    since: float
    cure_template: str  # In it, `{team}` stands for the start of a command, and `{id}` for the message's id.
    message: Message | None = None

    def cure(self, run: str) -> str:
        """What to do about it, for a person who starts a command with `run`."""
        return self.cure_template.format(team=run, id=self.message and self.message.id)

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "who": self.who,
            "what": self.what,
            "since": iso(self.since),
            "id": self.message and self.message.id,
            "fix": self.cure("team"),
        }


def needs(team: Team, roster: list[Profile], tasks: list[Message], most: int | None = None) -> list[Need]:
    """The most pressing come first, with `most` of each kind. This marks nothing as read, and nobody joins."""
    human_has_joined = any(member.human and member.local for member in roster)
    human = Member(HUMAN, team, join=False) if human_has_joined else None
    is_paused = team.is_paused()
    found = []
    if is_paused:
        found.append(Need("paused", "everyone", "nothing is delivered", team.now(), "{team} resume"))
    budget = team.budget()["team"]
    if budget["reached"]:
        what = f"the team has spent its budget of {budget['reached']}"
        found.append(Need("blocked", "everyone", what, team.now(), "{team}" + budget["lift"].removeprefix("team")))
    code = _of_code(team, tasks, most) if team.has_code() else _OfCode([], [], set())
    found += code.halted
    if human:
        found += [_request_to_human(request, tasks) for request in human.pending(most)]
    found += _blocked(roster, is_paused)
    found += [_about("held", message, "{team} allow {id}") for message in team.held(most)]
    found += [
        _about("dead", message, _cure_of_dead(message, roster, team.now())) for message in team.dead_letters(most)
    ]
    found += code.ended
    found += _stuck(roster, tasks, code.items)
    if human:
        listed_ids = {need.message.id for need in found if need.message}
        unread = [message for message in human.inbox(limit=most) if not _is_listed_already(message, listed_ids)]
        unread = [message for message in unread if not any(_tells_of(message, need) for need in code.ended)]
        unread = [message for message in unread if not (message.change and message.change.landed)]  # it needs nobody
        found += [_about("unread", message, "{team} inbox --mark-read") for message in unread]
    return found


def _request_to_human(request: Message, tasks: list[Message]) -> Need:
    if not views.needs_verdict(request):
        return _about("asks", request, "{team} reply {id} TEXT")
    need = _about("review", request, _VERDICT)
    task = next((task for task in tasks if task.id == request.parent), None)
    if task is None:
        return need
    view = views.MessageView(task)
    return need._replace(who=view.parties, what=people.dotted(need.what, *view.work))


def _about(kind: NeedKind, message: Message, cure_template: str) -> Need:
    """The need for a message. If it is held or dead, the need names the recipients for whom that is so."""
    recipients = ", ".join(name for name, receipt in message.receipts.items() if receipt.state == kind)
    who = f"{message.sender} → {recipients}" if recipients else message.sender
    return Need(kind, line(who, 140), people.preview(message, 200), message.created_at, cure_template, message)


def _is_listed_already(message: Message, listed_ids: set[str]) -> bool:
    """Whether a message to the human is another need, or is only the guard's notice of one."""
    if message.id in listed_ids or message.thread == BLOCKED_THREAD:
        return True
    return message.sender == GUARD and message.task in listed_ids


def _is_unready(member: Profile) -> bool:
    """Whether an offline member's worktree cannot be switched. One that is running is shown as blocked."""
    return member.worktree and member.status == "offline" and bool(member.why) and not member.has_crashed


def _blocked(roster: list[Profile], is_paused: bool) -> Iterator[Need]:
    """A pause or the team's cap blocks every agent, but it is one need for the whole team."""
    for member in roster:
        is_only_paused = (is_paused and member.why == PAUSE_REASON) or member.why == TEAM_CAP_REASON
        is_failing = member.status == "idle" and (member.why or "").startswith(FAILING_REASON)
        if is_failing or _is_unready(member) or (member.status == "blocked" and not is_only_paused):
            why = line(member.why or "", 500 if member.worktree else 200)
            yield Need("blocked", member.name, why, member.status_at, _cure_of_blocked(member))


def _cure_of_blocked(member: Profile) -> str:
    if (member.why or "").startswith(OWN_CAP_REASON):
        return "{team} budget" if member.local else "run `team budget` on its machine"
    if not member.worktree:
        return "see to it in that agent's own terminal"
    folder = line(member.folder or "", 500).replace("{", "{{").replace("}", "}}")
    if _is_unready(member):
        return f"see to it in {folder}, and start that member again"
    return f"see to it in that agent's own terminal, or in {folder}"


def _cure_of_dead(message: Message, roster: list[Profile], now: float) -> str:
    is_overdue = message.deadline_at is not None and message.deadline_at <= now
    asker_has_left = message.kind in REQUESTS and message.sender not in [GUARD, *(member.name for member in roster)]
    return "{team} cancel {id}" if is_overdue or asker_has_left else "{team} retry {id}"


def _stuck(roster: list[Profile], tasks: list[Message], items: set[str]) -> Iterator[Need]:
    """The open requests that nobody is there to work on. Those of a plan, the `items`, need a worktree."""
    away = {member.name: member for member in roster if member.status in _AWAY}
    takers = _takers_by_label(roster)
    with_worktrees = {member.name for member in roster if member.worktree}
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
                    yield _stuck_need(task, recipient, f"is {worker.status}", max(task.created_at, worker.status_at))
            elif recipient.startswith("@"):
                able = takers.get(recipient.casefold(), set()) - {task.sender}
                if task.id in items and not able & with_worktrees:
                    yield _stuck_need(task, recipient, "has nobody with a worktree to take it", task.created_at)
                elif not able:
                    yield _stuck_need(task, recipient, "has nobody to take it", task.created_at)


def _takers_by_label(roster: list[Profile]) -> dict[str, set[str]]:
    """For each address such as `@qa`, the members who are there to take from its pool."""
    takers: dict[str, set[str]] = {}
    for member in roster:
        if member.status not in (*_AWAY, "unknown"):
            for label in member.labels:
                takers.setdefault(f"@{label}".casefold(), set()).add(member.name)
    return takers


def _stuck_need(task: Message, recipient: str, why: str, since: float) -> Need:
    cancel = "run: {team} cancel {id}" if task.origin == HERE else f"have {task.sender} cancel it"
    what = f"{recipient} {why}: {people.preview(task, 200)}"
    return Need("stuck", f"{task.sender} → {recipient}", what, since, f"bring a worker back, or {cancel}", task)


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
        what = line(f"nothing can land: {trouble}", 500)
        if notice:
            halted.append(Need("halted", GUARD, what, notice.created_at, "{team} show {id}", notice))
        else:
            halted.append(Need("halted", GUARD, what, team.now(), "{team} doctor"))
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
        return Need("unchanged", who, what, ended_at, f"{{team}} show {change.proposal}", task)
    if views.has_state(task, "failed", "timed_out", "unanswered") and _has_work(team, task, change):
        what = f"{preview} did not land, and its work is on {line(change.branch, 200)}"
        return Need("failed", who, what, ended_at, "{team} diff {id}", task)
    return None


def _has_work(team: Team, task: Message, change: Change) -> bool:
    """Whether its worker has proposed a commit, or has saved one in giving the task up."""
    if change.commit:
        return True
    places = [reply.where for reply in team.thread(task.id) if reply.kind == "fail" and reply.where]
    return any(place.commit != change.base for place in places)


def _tells_of(message: Message, need: Need) -> bool:
    """Whether a message to the human is the reply that ended a need's task, or the guard's notice of that."""
    assert need.message
    is_about_landing = message.sender == GUARD and message.thread == LANDING_THREAD
    return message.task == need.message.id or (is_about_landing and need.message.id in message.body)
