"""This is the life cycle of an offer, which is one message to one recipient.

An offer waits in a *lane*, and its sender is told a *state*. Both change only when an *event* happens, and only as a
row of the table says. Suppose that ana sends bo a task, and that both are on one machine:

1. **arrive**: the offer enters bo's lane `task`, in the state `queued`, and bo's bell is rung.
2. **start**: bo is free, so its host takes the task for the model. The lane is `active`, and the state `delivered`.
3. **read**: the harness shows that the model has the task. The lane stays, and the state becomes `seen`.
4. **remind**: bo's run ends with no reply. The offer waits in `remind`, until another **start** makes it `active`.
5. **finish**: bo answers, and the offer goes to `done`. The answer is a new message, with its own offer to ana.
6. **close**: the answer reaches ana's side, which commits the ending `answered`.

The last two are separate because an offer has two sides. The recipient's side owns the *progress*: it may finish the
offer or give it up. The asker's side owns the *outcome*, which is the first ending that it commits, and never changes.
Had ana canceled a moment sooner, the outcome would be `canceled`, and bo's answer would be marked as late.

On one machine both sides share a row of the store. If bo is on another machine, each has its own. Ana's row begins with
**post**, waits in `away`, and follows steps 1 to 3 through **hear**. Bo's row goes through steps 1 to 5, and learns of
step 6 through **obey**.

If bo has a worktree, its answer is only a proposal, and more happens between steps 4 and 5. **propose** takes the task
to `checking`, where the landing queue merges and checks the work. Work that conflicts or fails goes back to bo by
**return**. Work that passes may wait for a **review**, until a reviewer's **approve**. **land** comes just before the
team's branch moves, and only then does **finish** send the answer.

A message that is not a request has a shorter life. A note to bo arrives in `step`, goes to `handed` when it rides along
with a model call, and is `done` once it has been seen.

Each row of the table also lists *effects*, such as to ring a bell, write the log or tell the other machine.
`engine/moves.py` carries them out, so no other code has to remember to. An event with no row for the offer's lane is
refused. A request never leaves `done`; trying again takes a new offer, with the next number. Other mail leaves it only
if the run that saw it has failed (**reopen**).
"""

from typing import Literal, NamedTuple, TypeVar

from teammates.protocol.errors import Refused
from teammates.protocol.states import BEGUN, ENDINGS, OPEN, PENDING, POOLS, PROPOSED, QUEUES, RIDING, Lane, State

T = TypeVar("T")

Event = Literal[
    # The asker's side places an offer:
    "defer",  # it must wait for other requests
    "brake",  # the loop brake holds it
    "pool",  # it waits for any free member with a label
    "post",  # it is on its way to another machine
    "launch",  # it is deferred, braked or pooled no longer, so its row is deleted and it is placed anew
    # It reaches the recipient's machine:
    "arrive",
    "hold",  # from someone who is not a peer
    "allow",
    "refuse",  # it ends at once, as when the recipient has left or is too busy
    # The recipient gets a request:
    "start",  # it is handed over, to be worked on
    "read",  # there is proof that it was seen, perhaps out of turn
    "work",  # the worker has acted on it
    "remind",
    "suspend",  # a task in a worktree waits for a human
    "resume",  # the human has replied
    # A task's answer proposes a change:
    "propose",
    "review",  # it has passed the check, and a reviewer is asked
    "approve",
    "recall",  # from its review, as another reviewer has been set
    "land",  # the team's branch is about to move, so the task can no longer be called off
    "recheck",  # the branch has not moved after all
    "return",  # the worker must mend it
    # The recipient gets any other message:
    "hasten",  # it is now worth a model call of its own
    "ride",  # it no longer is, so it waits for one that happens anyway
    "hand",  # it is on its way to the model
    "fetch",  # a guest has taken it, and may never give proof that it was seen
    "see",  # there is proof that it was seen
    "reopen",  # the run that saw it failed before it could act on it
    # A message of either sort must be delivered again:
    "requeue",
    # The recipient's side ends:
    "finish",  # nothing is reported, since a reply tells the asker
    "give_up",  # there is no reply, so the reason is reported
    # The two sides tell each other:
    "hear",  # the asker's machine learns the progress
    "close",  # the asker's machine commits the outcome
    "obey",  # the recipient's machine learns the outcome
]

Effect = Literal[
    "log",
    "ring",  # wake the recipient's process
    "report",  # tell the asker's side the progress
    "outcome",  # store the state as the outcome, not as the progress
    "free",  # free a request's worker, and end the claims and sub-requests that it made for the request
    "conclude",  # tell the recipient's side, the asker's process and the requests that wait for this one
    "sync",  # put the transaction on the disk before returning
]


class Move(NamedTuple):
    """What an event leads to.

    If `lanes` or `states` is empty, that part stays as it is. If it has several values, the caller chooses one.
    """

    lanes: tuple[Lane | None, ...]
    states: tuple[State, ...]
    effects: frozenset[Effect]


UNPLACED = (None,)  # an offer that is not in the store: before it is placed, and after it is launched
ARRIVED: tuple[Lane, ...] = ("next", *QUEUES, *RIDING, "early", "card")  # `scheduling.lane_of` chooses among these
UNREAD: tuple[Lane, ...] = ("next", *RIDING, "early", "card", "handed")
WITH_RECIPIENT: tuple[Lane, ...] = (*ARRIVED, *BEGUN, *PROPOSED, "handed", "held")
UNSENT: tuple[Lane, ...] = ("after", "braked", *POOLS)
DONE: tuple[Lane, ...] = ("done",)
HEARD: tuple[State, ...] = ("held", "queued", "delivered", "seen", "checking", "in_review")  # what is reported
UNDECIDED: tuple[Lane, ...] = ("checking", "in_review")  # a proposal that can still be replaced or returned

_Row = tuple[tuple[Lane | None, ...], Event, tuple[Lane | None, ...], tuple[State, ...], tuple[Effect, ...]]
# fmt: off
ROWS: tuple[_Row, ...] = (
    # from                          event      to                   state                  effects
    (UNPLACED,                      "defer",   ("after",),          ("blocked",),          ("log",)),
    (UNPLACED,                      "brake",   ("braked",),         ("held",),             ("log",)),
    (UNPLACED,                      "pool",    POOLS,               ("queued",),           ("log",)),
    (UNPLACED,                      "post",    ("away", "posted"),  ("sent",),             ("log",)),
    (UNSENT,                        "launch",  UNPLACED,            (),                    ()),

    (UNPLACED,                      "arrive",  ARRIVED,             ("queued",),           ("log", "report", "ring")),
    (UNPLACED,                      "hold",    ("held",),           ("held",),             ("log", "report", "ring")),
    (("held",),                     "allow",   ARRIVED,             ("queued",),           ("log", "report", "ring")),
    (UNPLACED,                      "refuse",  DONE,                ENDINGS,               ("log", "report")),

    (("next", *QUEUES, "remind"),   "start",   ("active",),         ("delivered", "seen"), ("log", "report")),
    (("next",),                     "read",    ("active",),         ("seen",),             ("log", "report")),
    ((*QUEUES, *BEGUN, "card"),     "read",    (),                  ("seen",),             ("log", "report")),
    (("next", *BEGUN),              "work",    ("active",),         ("seen",),             ("log", "report")),
    ((*QUEUES, "card"),             "work",    (),                  ("seen",),             ("log", "report")),
    (("active", "suspended"),       "remind",  ("remind",),         (),                    ("log", "ring")),
    (("active",),                   "suspend", ("suspended",),      (),                    ("log",)),
    (("suspended",),                "resume",  ("active",),         (),                    ()),

    ((*PENDING, *UNDECIDED),        "propose", ("checking",),       ("checking",),         ("log", "report", "ring")),
    (UNDECIDED,                     "review",  ("in_review",),      ("in_review",),        ("log", "report")),
    (("in_review",),                "approve", ("checking",),       ("checking",),         ("log", "report")),
    (("checking",),                 "land",    ("landing",),        (),                    ("sync",)),
    (("landing",),                  "recheck", ("checking",),       (),                    ()),
    (("in_review",),                "recall",  ("checking",),       ("checking",),         ("log", "report")),
    (UNDECIDED,                     "return",  QUEUES,              ("queued",),           ("log", "report", "ring")),

    (("early", "run"),              "hasten",  ("next",),           (),                    ("ring",)),
    (("next",),                     "ride",    ("run",),            (),                    ()),
    (("next", *RIDING),             "hand",    ("handed",),         ("delivered",),        ("log", "report")),
    (UNREAD,                        "fetch",   DONE,                ("delivered",),        ("log", "report")),
    ((*UNREAD, "posted", *DONE),    "see",     DONE,                ("seen",),             ("log", "report")),
    (DONE,                          "reopen",  ("handed",),         (),                    ()),

    ((*BEGUN, "handed"),            "requeue", ARRIVED,             ("queued",),           ("log", "report", "ring")),

    (WITH_RECIPIENT,                "finish",  DONE,                ENDINGS,               ("log", "free")),
    ((*WITH_RECIPIENT, *UNSENT),    "give_up", DONE,                ENDINGS,               ("log", "report", "free")),

    (("away", "posted"),            "hear",    (),                  HEARD,                 ("log",)),
    ((*OPEN, *DONE),                "close",   DONE,                ENDINGS,
                                                               ("outcome", "log", "free", "conclude", "sync")),
    (WITH_RECIPIENT,                "obey",    DONE,                ENDINGS,               ("outcome", "log", "free")),
    (DONE,                          "obey",    DONE,                ENDINGS,               ("outcome",)),
)
# fmt: on

TABLE: dict[tuple[Lane | None, Event], Move] = {
    (lane, event): Move(to, states, frozenset(effects)) for lanes, event, to, states, effects in ROWS for lane in lanes
}


def move(lane: Lane | None, event: Event) -> Move:
    """The table's row for an event in a lane."""
    found = TABLE.get((lane, event))
    if found is None:
        raise Refused("bad_move", f"The event {event!r} cannot happen to a message in the lane {lane!r}.")
    return found


def choose(allowed: tuple[T, ...], given: T | None, present: T) -> T:
    """The lane or state that a move leads to: the `given` one, the only `allowed` one, or else the `present` one."""
    if given is None and len(allowed) <= 1:
        return allowed[0] if allowed else present
    if given is None or given not in allowed:
        raise Refused("bad_move", f"A message cannot go from {present!r} to {given!r} in this way.")
    return given
