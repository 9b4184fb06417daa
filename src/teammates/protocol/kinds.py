"""The kinds of message, their other spellings, and priorities."""

from typing import Literal, get_args

from teammates.protocol.errors import Usage

Kind = Literal[
    "question", "task", "review", "clarify", "update", "answer", "approve", "changes", "reject", "fail", "note",
    "decision", "fyi", "notice",
]  # fmt: skip
Priority = Literal["urgent", "high", "normal", "low"]

WORK: tuple[Kind, ...] = ("question", "task", "review")  # the requests that are not replies
ON_FILES: tuple[Kind, ...] = ("task", "review")  # a worktree is switched for these
REQUESTS: tuple[Kind, ...] = (*WORK, "clarify")
VERDICTS: tuple[Kind, ...] = ("approve", "changes")  # they close only a review
CLOSING: tuple[Kind, ...] = ("answer", *VERDICTS, "reject", "fail")
REPLIES: tuple[Kind, ...] = ("answer", "update", "clarify", "reject", "fail", *VERDICTS)
NOTES: tuple[Kind, ...] = ("note", "decision", "fyi")
KINDS: tuple[Kind, ...] = get_args(Kind)
PRIORITIES: tuple[Priority, ...] = get_args(Priority)  # a priority's index is its rank in a queue

SPELLINGS: dict[str, Kind] = {
    **{kind: kind for kind in KINDS},
    "task_req": "task",
    "todo": "task",
    "review_request": "review",
    "task_clarify": "clarify",
    "task_update": "update",
    "task_done": "answer",
    "review_response": "answer",
    "task_clarify_res": "answer",
    "task_reject": "reject",
    "task_fail": "fail",
    "status": "note",
    "broadcast": "note",
    "info_only": "note",
    "brainstorm": "note",
    "mirror": "fyi",
}


def kind_of(spelling: str, allowed: tuple[Kind, ...] = KINDS) -> Kind:
    kind = SPELLINGS.get(spelling.lower())
    if kind is None or kind not in allowed:
        raise Usage("bad_kind", f"The kind {spelling!r} does not fit here. Use {', '.join(allowed)}.", allowed, "kind")
    return kind


def priority_of(spelling: str) -> Priority:
    priority = spelling.lower()
    if priority in PRIORITIES:
        return priority
    raise Usage("bad_priority", f"{spelling!r} is not a priority. Use {', '.join(PRIORITIES)}.", PRIORITIES, "priority")
