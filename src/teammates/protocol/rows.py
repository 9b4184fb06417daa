"""The rows that the store keeps and the guard reads. Fields stand in the order of the table's columns."""

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any, ClassVar, Literal, TypeVar, cast, dataclass_transform

from teammates.protocol.kinds import Kind
from teammates.protocol.names import HERE, key_of, split
from teammates.protocol.states import ENDINGS, Ending, Lane, State, Status

# Values of `MemberRow.roster_told`, below any version of the roster:
OPEN_ENDED = "open-ended"  # as a member's `run_for`: only the model knows when the run is over
KNOWS_NOTHING = -1  # its model must be told of its teammates, its open requests and the decisions
KNOWS_NO_PEERS = 0  # it must be told of its teammates again

# Values of `MemberRow.epoch`, below that of any name that is really held:
FREE_NAME = -1  # any machine may take the name
OUTRANKS_NONE = -2  # sent only to say that a machine once held the name

IN_ALL = ""  # as `SpendingRow.task`, for a member's total


class Row:
    """The base of every row. With `table` it is like a dataclass, but importing those would slow every command."""

    __slots__ = ()
    table: ClassVar[str]
    columns: ClassVar[tuple[str, ...]]
    identity: ClassVar[tuple[str, ...]]  # the first columns, which are the primary key
    defaults: ClassVar[dict[str, Any]]
    values_of: ClassVar[Callable[["Row"], tuple[Any, ...]]]  # one for each column

    def __init__(self, **fields: Any) -> None:
        self.fill((self.defaults | fields).values())

    def fill(self, values: Iterable[Any]) -> None:
        """Set every field. The first call compiles this method anew as one assignment, which is ten times as fast."""
        compiled: dict[str, Any] = {}
        exec(f"def fill(row, values): {', '.join(f'row.{column}' for column in self.columns)} = values", compiled)
        type(self).fill = compiled["fill"]  # type: ignore[method-assign]
        self.fill(values)

    def change(self, wanted: dict[str, Any]) -> list[str]:
        """Set fields of this object alone, and return the names of those that were different."""
        changed = []
        for column, value in wanted.items():
            if getattr(self, column) != value:
                setattr(self, column, value)
                changed.append(column)
        return changed

    def fields(self) -> dict[str, Any]:
        return {column: getattr(self, column) for column in self.columns}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.fields()})"


R = TypeVar("R", bound=Row)


@dataclass_transform(kw_only_default=True, eq_default=False)
def table(name: str, keys: int = 1) -> Callable[[type[R]], type[R]]:
    """Make a class's fields the columns of a table. They become slots, which only a new class can have."""

    def with_slots(declared: type[R]) -> type[R]:
        columns = tuple(declared.__annotations__)
        rest = {key: value for key, value in vars(declared).items() if key not in (*columns, "__dict__", "__weakref__")}
        cls = cast(type[R], type(declared.__name__, (Row,), rest | {"__slots__": columns}))
        cls.table = name
        cls.columns = columns
        cls.identity = columns[:keys]
        cls.defaults = {column: getattr(declared, column, None) for column in columns}
        cls.values_of = attrgetter(*columns)
        return cls

    return with_slots


@table("settings")
class Settings(Row):
    """The one row about the team as a whole."""

    store: str  # random; a new store starts new streams
    machine: str = ""  # this machine's id, once it has been on a network
    paused: bool = False  # whether the whole team is paused
    wakes: int | None = None  # the loop brake, if not the default
    roster: int = 0  # rises whenever who is on the team, or what one of them does, changes
    indexed: int = 0  # the number of the last message in the search index
    networked: bool = False  # whether the network is on
    link: str | None = None  # the link's bell
    link_started_at: float = 0  # when a process last tried to start a link
    link_ticked_at: float = 0  # when the link last showed that it was running
    timers_from: float = 0  # no timer fires before this, while the link catches up
    human: str = ""  # the key of this machine's person
    family: str = ""  # the machine that this one is a copy of, through any number of copies; else its own id
    pause_counter: int = 0  # with `pause_machine`, what orders pauses and resumes across machines
    pause_machine: str = ""
    paused_at: float = 0
    slept: float = 0  # the last reading of `sleep.seconds_suspended`
    boot: str = ""  # the boot in which that reading was taken
    mended: bool = True  # false from a migration until the engine has repaired what an older version left
    has_code: bool = False  # whether the team has ever had a repository, a change or a plan; most mail need not look
    landing: bool = False  # whether proposals may be waiting, so that the landing queue must run
    queue: str | None = None  # the landing queue's bell
    queue_started_at: float = 0  # when a process last tried to start the landing queue
    notifies: bool = False  # whether a process has ever had `TEAM_NOTIFY`; most teams need not look out for needs
    unannounced: bool = False  # whether there may be a need, or mail to the human, that it has not been run for
    notifier_at: float = 0  # when a notifier was last started or showed that it was running; 0 once it has ended
    has_limits: bool = False  # whether a request has ever had a limit; most teams need not time their work
    ledger: str = ""  # what this machine counts spending under; a copy of the folder begins a new one
    tokens: int = 0  # with `cost`, what the whole team has spent, on all machines
    cost: float = 0
    token_cap: int | None = None
    cost_cap: float | None = None
    cap_counter: int = 0  # with `cap_machine`, what orders changes to those caps across machines
    cap_machine: str = ""
    capped: bool = False  # whether one of them has been reached
    cap_alert: str | None = None  # the notice that told the human so
    owner: str = ""  # the id of the machine whose person this one belongs to, if any
    owner_family: str = ""  # that machine's family, as its invite gave it

    @property
    def is_stopped(self) -> bool:
        """Whether the whole team stands still. `paused_at` says since when."""
        return bool(self.paused or self.capped)


@table("member")
class MemberRow(Row):
    """A member, of this machine or another."""

    key: str  # what other rows know the member by
    name: str
    handle: str  # the name as it is compared; also the key, except for people
    machine: str = HERE
    epoch: int = 0  # rises with each move to another machine
    about: str = ""
    labels: str = ""  # joined by commas, as all lists in rows are
    human: bool = False
    guest: bool = False  # available, but nobody's peer until added
    gone: bool = False  # has left the team
    reserved: bool = False  # added as a peer by someone, and not yet joined
    harness: str | None = None  # none for a script or a person
    folder: str | None = None
    wakes: bool = True  # mail can start a run of its model
    changed: int = 0  # the roster's version at the last change of the above
    # What the team is shown. The engine derives these at the end of each transaction.
    status: Status = "offline"
    why: str | None = None
    available: bool = False  # a request from a pool would be next in line
    status_at: float = 0
    last_seen: float = 0
    # The rest is known only on the member's own machine.
    when_busy: Literal["queue", "reject"] = "queue"
    auto: Literal["on", "digest", "off"] = "on"
    everyone_is_peer: bool = True  # apart from guests, and those in `removed`
    added: str = ""  # the keys of the peers that it has added
    removed: str = ""  # the keys of the peers that it has removed
    primary_peer: str | None = None
    sharing: bool = False
    watching: str = ""  # the keys of the members whose shared text it is shown
    seat: str | None = None  # the name of the bell of the process that holds the seat
    session: str | None = None  # the harness's id for the model's conversation
    run: Literal["human", "team"] | None = None  # who started the run under way
    ran_at: float = 0  # when the last run started or ended
    serving: str | None = None  # the ids of the requests that this run has taken up; see `engine/mail/serving.py`
    stopping: bool = False  # the run is to be stopped, as when one of those was called off
    blocked: str | None = None  # what it needs its human for; with no seat, that it has crashed or cannot start
    halted: bool = False  # its human stopped the last run
    backoff_until: float | None = None
    failures: int = 0  # failed model calls in a row
    last_error: str | None = None  # the last of them
    cost: float = 0  # with `tokens`, what it has spent, on all machines; other machines know this too
    cost_cap: float | None = None
    roster_told: int = KNOWS_NOTHING  # the roster's version when its model was last told of it
    overflowed: bool = False  # its last run ended with a full context
    context_full: bool = False  # the same, and it cannot begin a new conversation by itself
    stalled_at: float | None = None  # since when it has been blocked, or its model has been failing
    warn_at: float | None = None  # when those who wait for it are to be told so
    alert: str | None = None  # the notice that told the human
    last_epoch: int = -1  # an epoch that other machines may remember, which taking the name must outrank
    worktree: bool = False  # its folder is a worktree of ours; other machines know this too
    holds: str | None = None  # the label of the `Contents` that its worktree is known to hold
    unready: str | None = None  # why its worktree cannot be switched, so that it takes no task
    prompted: bool = False  # its human has begun a run since its worktree was last switched
    tokens: int = 0
    token_cap: int | None = None
    cut_short: bool = False  # a cap is stopping the run under way
    served: str | None = None  # the request that it served before, whose usage may be reported late
    known_unpriced: bool = False  # the human has been told that a cap in money cannot stop it
    # Its glimpse, which is for people alone. Other machines know this too, apart from what is `private`.
    doing: str | None = None  # the tool call under way
    last_words: str | None = None  # the end of its model's latest prose
    asks_for: str | None = None  # what the dialog at which it is blocked is about
    private: str = ""  # the names of those three columns that hold something of its own human's
    refusals: int = 0  # how many of its last `failures` were for its credit, login or model, since it was started
    # The caps that its machine has told of, if that is another. They are only shown, and never hold it here.
    told_cost_cap: float | None = None
    told_token_cap: int | None = None
    run_for: str | None = None  # the request that began the run under way, or `OPEN_ENDED`; only its machine knows

    @property
    def hosted(self) -> bool:
        """Whether a model, and not a script or a person, is in the seat."""
        return self.seat is not None and self.harness is not None and not self.guest

    @property
    def groups(self) -> list[str]:
        return ["@" + key_of(label) for label in split(self.labels)]


@table("offer", keys=3)
class Offer(Row):
    """One message to one recipient. On one machine both sides share the row; across two, each has its own."""

    message: int  # the message's number
    recipient: str  # a member's key, or `@label` while nobody has the request
    offer: int = 1  # rises each time the message is offered anew
    id: str  # the message's id
    sender: str  # the sender's key
    kind: Kind
    request: bool
    origin: str = HERE  # the asker's machine
    machine: str = HERE  # the recipient's
    named: bool = True  # addressed by name, not as one of a group
    pool: str | None = None  # the label, if the request was sent to a pool
    deadline_at: float | None = None
    lane: Lane = None  # type: ignore[assignment]  # it and `progress` are none only until the first move
    rank: int = 0  # a lower rank is served first
    progress: State = None  # type: ignore[assignment]  # the recipient's machine writes this
    outcome: Ending | None = None  # the asker's machine writes this
    replaced: bool = False  # by a later offer
    attempt: int = 1
    position: int | None = None  # as another machine last reported it
    reason: str | None = None
    reply: str | None = None  # the id of the reply or notice that ended it
    awaited_by: str | None = None  # the request, and its worker, that cannot go on without this
    reminded: bool = False  # it has been delivered again as a reminder
    updated: bool = False  # its worker has said that work goes on, so the end of a run brings no reminder
    since: float = 0  # the last time that anything happened to it
    due: float | None = None  # no timer of its fires before this
    seen_at: float | None = None
    ended_at: float | None = None
    warned: bool = False  # the asker knows of a stalled worker; for other mail, its arrival is in doubt
    final: bool = False  # its ending holds even if it came from a pool
    untold: bool = False  # we have given up on hearing from the asker's machine, which may never have told the asker
    dismissed: bool = False  # it is a dead letter that the human does not mean to retry
    time_limit: float | None = None  # the seconds of work that the request may take
    worked: float = 0  # how many of those were used before `working_since`
    working_since: float | None = None  # none while no time counts towards the limit
    last_words: str | None = None  # with which a run for it last ended, leaving it open

    @property
    def state(self) -> State:
        return self.outcome or self.progress

    @property
    def ending(self) -> Ending | None:
        return self.outcome or (self.progress if self.progress in ENDINGS else None)

    @property
    def ended(self) -> bool:
        return self.ending is not None


@table("claim")
class Claim(Row):
    """A member's reservation of the paths that one glob matches."""

    id: str
    holder: str  # a member's key
    glob: str  # with no wildcards but `*`, `?` and `**`
    repository: str
    task: str | None
    created_at: float
    machine: str
    tree: str | None  # the working tree, if it is on this machine
    head: str  # the glob before its first wildcard
    tail: str  # the glob after its last wildcard
    due: float | None  # when to see whether it has expired; none for another machine's claim


@table("spending", keys=3)
class SpendingRow(Row):
    """What one member has spent, as one machine has counted it."""

    task: str  # the request that it was spent on, or `IN_ALL`
    member: str
    ledger: str  # as in `Settings`
    tokens: int = 0
    cost: float = 0
    untold_since: float | None = None  # since when other machines have been behind on it


@table("machine")
class Machine(Row):
    """Another machine of the team."""

    id: str
    store: str  # the id of its store, as in `Settings`
    name: str
    reachable: bool = False
    changed_at: float = 0  # when `reachable` last changed
    family: str = ""  # as in `Settings`
    catch_up_until: float | None = None  # its mail is not delivered until we have caught up with it, or until then
    is_ours: bool = False  # it has said that it belongs to this machine's person
