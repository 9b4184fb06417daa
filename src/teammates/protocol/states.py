"""Where a message stands with one recipient: its state and its lane. `guard/lifecycle.py` moves it."""

from typing import Literal, get_args

OpenState = Literal["blocked", "held", "sent", "queued", "delivered", "seen", "checking", "in_review"]
Ending = Literal[
    "answered", "changes", "rejected", "failed", "resolved", "canceled", "superseded", "timed_out", "unanswered", "dead"
]
State = OpenState | Ending
Status = Literal["idle", "working", "waiting", "blocked", "offline", "unreachable", "unknown"]
# Why a model call failed, as its adapter reports it. The first three are never the request's fault.
Failure = Literal["outage", "limit", "credit", "login", "model", "overflow", "other"]

CRASHED = "crashed"  # why an agent is offline, if it did not stop in good order
# Why an agent that has been started is still offline:
UNTRUSTED = "it has started but not joined; its harness may ask whether to trust its folder, or for a login"
EDITED = "its folder has edits that no task asked for"  # how the reason begins, if these keep a member from its tasks

ENDINGS: tuple[Ending, ...] = get_args(Ending)
STATES: tuple[State, ...] = (*get_args(OpenState), *ENDINGS)
RETRYABLE: tuple[Ending, ...] = ("dead", "unanswered", "timed_out", "failed")
CALLED_OFF = ("canceled", "superseded")  # the endings that an asker brings about
ENDING_OF: dict[str, Ending] = {
    "answer": "answered",
    "approve": "answered",
    "changes": "changes",
    "reject": "rejected",
    "fail": "failed",
}

# A state is what the sender is told. A lane is where the message waits on this machine.
Lane = Literal[
    # For the recipient's model, in the order in which they are served:
    "next",  # arrives at the next step, whatever is active
    "remind",  # an active request that is to be delivered again
    "urgent",
    "question",
    "subtask",  # a task or review that has a parent
    "task",
    "step",  # rides along with the next model call
    "run",  # rides along with the first call of the next run
    # With the recipient:
    "active",  # a request that the model was handed and has not closed
    "suspended",  # a task in a worktree that waits for a human, so that its worker is free for another
    "handed",  # any other message that the model was handed, until there is proof
    "early",  # an update to a request that is still queued
    "card",  # for the recipient's human alone
    "held",  # from someone who is not a peer
    # With the landing queue, once a task's answer has proposed a change:
    "checking",
    "in_review",
    "landing",  # the team's branch is about to move
    # With the sender:
    "braked",  # over the sender's budget of wakes
    "after",  # waits for other requests
    "pool",  # waits for any idle member with a label
    "subpool",  # the same, but has a parent, so a waiting member will do
    "away",  # a request on another machine
    "posted",  # any other message on another machine, until it is seen
    "done",
]

QUEUES: tuple[Lane, ...] = ("urgent", "question", "subtask", "task")  # requests that wait their turn
POOLS: tuple[Lane, ...] = ("subpool", "pool")
RIDING: tuple[Lane, ...] = ("step", "run")  # what rides along, and so costs no model call
ACTIVE: tuple[Lane, ...] = ("active", "remind")
BEGUN: tuple[Lane, ...] = (*ACTIVE, "suspended")
PROPOSED: tuple[Lane, ...] = ("checking", "in_review", "landing")
HELD: tuple[Lane, ...] = ("held", "braked")
PENDING: tuple[Lane, ...] = (*BEGUN, *QUEUES, "next", "card")  # what calls for the recipient's attention
INBOX: tuple[Lane, ...] = (*PENDING, *RIDING, "handed", "early", "held")  # all that is unread or open
# What counts towards `OPEN_REQUESTS`:
OWED: tuple[Lane, ...] = (*BEGUN, *PROPOSED, *QUEUES, *POOLS, *HELD, "after", "away")
OPEN: tuple[Lane, ...] = tuple(lane for lane in get_args(Lane) if lane != "done")

# Reasons why one machine's side of an offer is `superseded`, although the message goes on:
MOVED = "the name moved to another machine"
TOLD_ALREADY = "another machine has told of this already"
COPIED = "this folder is a copy"

INTERRUPTED = "its run was stopped for another request"  # why a request comes again, with a reminder that is free
