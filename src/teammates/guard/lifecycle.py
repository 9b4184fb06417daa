"""The life cycle of an offer: one message to one recipient.

An offer waits in a *lane*, and its sender is told a *state*. Both change only when an *event* happens, and only as a
row of the table says. `engine/moves.py` applies a row and carries out its effects, so no other code has to remember to
ring a bell, write the log, tell the other machine or sync. An event with no row for the offer's lane is refused.

An offer has two sides. The recipient's machine owns its *progress*, and may finish its share or give it up. The asker's
machine owns its *outcome*, which is the first ending that it commits, and never changes. On one machine both sides
share a row. Across two, each has its own: the asker's waits in `away` or `posted` and hears of the progress, and the
recipient's obeys the outcome. Nothing that has ended leaves `done`; trying again takes a new, numbered offer.
"""

from typing import Literal, NamedTuple, TypeVar

from teammates.protocol.errors import Refused
from teammates.protocol.states import ACTIVE, ENDINGS, OPEN, POOLS, QUEUES, RIDING, Lane, State

T = TypeVar("T")

Event = Literal[
    # The asker's side places an offer...
    "block",  # to wait for other requests
    "brake",  # over the sender's budget of wakes
    "pool",  # in a label's queue
    "post",  # on its way to another machine
    "launch",  # ...and takes one of the first three away, to place it anew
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
    # The recipient gets any other message:
    "hasten",  # it is now worth a model call of its own
    "hand",
    "fetch",  # by a guest, who may never give proof
    "see",
    "reopen",  # the run that saw it failed before it could act on it
    # Either comes again:
    "requeue",
    # The recipient's share ends:
    "finish",  # with nothing to report, as a reply speaks for itself
    "give_up",
    # The two sides tell each other:
    "hear",  # the asker's machine learns the progress
    "close",  # the asker's machine commits the outcome
    "obey",  # the recipient's machine learns the outcome
]

Effect = Literal[
    "log",
    "ring",  # wake the recipient's process
    "report",  # tell the asker's side the progress
    "outcome",  # the state is the outcome, not the progress
    "free",  # a request's worker is free, and all that it began for the request is let go
    "announce",  # tell the recipient's side, the asker's process and the requests that wait for this one
    "sync",
]


class Move(NamedTuple):
    """With no lanes or states, that part stays as it is. Of several, the event comes with the one that applies."""

    lanes: tuple[Lane | None, ...]
    states: tuple[State, ...]
    effects: frozenset[Effect]


UNPLACED = (None,)  # an offer with no row: before it is placed, and after it is launched
LINES: tuple[Lane, ...] = ("next", *QUEUES, *RIDING, "early", "card")  # `scheduling.lane_of` chooses among these
UNREAD: tuple[Lane, ...] = ("next", *RIDING, "early", "card", "handed")
WITH_RECIPIENT: tuple[Lane, ...] = (*LINES, *ACTIVE, "handed", "held")
UNSENT: tuple[Lane, ...] = ("after", "braked", *POOLS)
DONE: tuple[Lane, ...] = ("done",)
STEPS: tuple[State, ...] = ("held", "queued", "delivered", "seen")

_Row = tuple[tuple[Lane | None, ...], Event, tuple[Lane | None, ...], tuple[State, ...], tuple[Effect, ...]]
# fmt: off
ROWS: tuple[_Row, ...] = (
    # from                          event      to                   state                  effects
    (UNPLACED,                      "block",   ("after",),          ("blocked",),          ("log",)),
    (UNPLACED,                      "brake",   ("braked",),         ("held",),             ("log",)),
    (UNPLACED,                      "pool",    POOLS,               ("queued",),           ("log",)),
    (UNPLACED,                      "post",    ("away", "posted"),  ("sent",),             ("log",)),
    (UNSENT,                        "launch",  UNPLACED,            (),                    ()),

    (UNPLACED,                      "arrive",  LINES,               ("queued",),           ("log", "report", "ring")),
    (UNPLACED,                      "hold",    ("held",),           ("held",),             ("log", "report", "ring")),
    (("held",),                     "allow",   LINES,               ("queued",),           ("log", "report", "ring")),
    (UNPLACED,                      "refuse",  DONE,                ENDINGS,               ("log", "report")),

    (("next", *QUEUES, "remind"),   "start",   ("active",),         ("delivered", "seen"), ("log", "report")),
    (("next",),                     "read",    ("active",),         ("seen",),             ("log", "report")),
    ((*QUEUES, *ACTIVE, "card"),    "read",    (),                  ("seen",),             ("log", "report")),
    (("next", *ACTIVE),             "work",    ("active",),         ("seen",),             ("log", "report")),
    ((*QUEUES, "card"),             "work",    (),                  ("seen",),             ("log", "report")),
    (("active",),                   "remind",  ("remind",),         (),                    ("log", "ring")),

    (("early", "run"),              "hasten",  ("next",),           (),                    ("ring",)),
    (("next", *RIDING),             "hand",    ("handed",),         ("delivered",),        ("log", "report")),
    (UNREAD,                        "fetch",   DONE,                ("delivered",),        ("log", "report")),
    ((*UNREAD, "posted", *DONE),    "see",     DONE,                ("seen",),             ("log", "report")),
    (DONE,                          "reopen",  ("handed",),         (),                    ()),

    ((*ACTIVE, "handed"),           "requeue", LINES,               ("queued",),           ("log", "report", "ring")),

    (WITH_RECIPIENT,                "finish",  DONE,                ENDINGS,               ("log", "free")),
    ((*WITH_RECIPIENT, *UNSENT),    "give_up", DONE,                ENDINGS,               ("log", "report", "free")),

    (("away", "posted"),            "hear",    (),                  STEPS,                 ("log",)),
    ((*OPEN, *DONE),                "close",   DONE,                ENDINGS,
                                                               ("outcome", "log", "free", "announce", "sync")),
    (WITH_RECIPIENT,                "obey",    DONE,                ENDINGS,               ("outcome", "log", "free")),
    (DONE,                          "obey",    DONE,                ENDINGS,               ("outcome",)),
)
# fmt: on

TABLE: dict[tuple[Lane | None, Event], Move] = {
    (lane, event): Move(to, states, frozenset(effects)) for lanes, event, to, states, effects in ROWS for lane in lanes
}


def move(lane: Lane | None, event: Event) -> Move:
    found = TABLE.get((lane, event))
    if found is None:
        raise Refused("bad_move", f"The event {event!r} cannot happen to a message in the lane {lane!r}.")
    return found


def choose(allowed: tuple[T, ...], given: T | None, present: T) -> T:
    """The lane or the state that a move leads to."""
    if given is None and len(allowed) <= 1:
        return allowed[0] if allowed else present
    if given is None or given not in allowed:
        raise Refused("bad_move", f"A message cannot go from {present!r} to {given!r} in this way.")
    return given
