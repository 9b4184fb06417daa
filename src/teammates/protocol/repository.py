"""The values that pass between the engine and the code that works with git."""

from typing import Literal, NamedTuple

from teammates.protocol import limits
from teammates.protocol.changes import Change
from teammates.protocol.rows import Row, table


class Repo(NamedTuple):
    """The repository that a team is tied to on this machine, and what its human has set for it."""

    root: str  # the top of the user's checkout
    git: str  # the git folder that all the repository's worktrees share
    branch: str  # the team's branch
    prefix: str  # what the names of the team's other branches begin with
    check: str | None = None  # the command that must pass before work lands
    red: bool = False  # whether the check fails on the team's branch, and mending that is the job
    setup: str | None = None  # the command that prepares a worktree
    copy: tuple[str, ...] = ()  # the patterns of the files that each worktree needs from the user's checkout
    review: str | None = None  # who reviews each change: a name, a `@label` or `human`
    remote: str | None = None  # the git remote through which several machines land
    check_seconds: float = limits.CHECK_SECONDS  # the limit on one run of the check or of the setup
    env: dict[str, str] = {}  # all the variables that those two get  # noqa: RUF012
    start: str | None = None  # the user's commit at which the team's branch was last begun
    followed: str | None = None  # the user's last commit that the team's branch has taken in
    # Its tips with landed work that it has left behind, as after a squash, each with the user's commit of that time.
    left_behind: dict[str, str] = {}  # noqa: RUF012
    config: dict[str, int] = {}  # a checksum of each of git's own settings, to notice a change  # noqa: RUF012
    tied_at: float = 0  # when `team repo` last ran; a check from before then proves nothing


class Contents(NamedTuple):
    """What a member's worktree is to hold."""

    label: str  # differs whenever the folder must be switched, and begins with the request's id if there is one
    purpose: Literal["own", "task", "review"]
    request: str | None = None
    start: tuple[str, str] | None = None  # the branch and commit of a snapshot to begin at, and not the team's branch
    base: str | None = None  # of a task that has been begun
    merges: tuple[tuple[str, str], ...] = ()  # the id and commit of each sub-task whose work it must hold
    is_returned: bool = False  # so the team's code is merged into it
    has_moved: bool = False  # an earlier worker may have left work for it on another machine
    keeps_late_edits: bool = False  # edits since the last proposal may be a human's, so they stay in the folder


class LateEdits(NamedTuple):
    """What a folder had gained since its last proposal, when it was switched away from that task."""

    task: str
    branch: str  # which keeps them
    files: str  # as a list for a sentence


class Switched(NamedTuple):
    """How a worktree stands after a switch."""

    branch: str
    base: str
    conflicts: tuple[str, ...] = ()
    has_edits: bool = False  # it is on its member's own branch, with edits that no task has asked for
    late_edits: LateEdits | None = None


class Snapshot(NamedTuple):
    """A worktree as it was committed when its member answered."""

    branch: str
    base: str
    commit: str | None  # None if nothing has changed
    files: tuple[str, ...] = ()
    file_count: int = 0
    added: int = 0
    removed: int = 0
    tests: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    flaw: str | None = None  # why it must go back to its worker at once


class Proposal(NamedTuple):
    """A change that waits for the landing queue."""

    task: str
    id: str  # of the answer
    worker: str  # its name
    title: str  # the start of the task's text
    answer: str
    base: str
    commit: str
    branch: str
    approved_by: Literal["nobody", "member", "human"]
    passed: str | None  # names the tree and the settings with which it last passed the check
    is_landing: bool  # the team's branch was about to move for it, and may have


class Planned(NamedTuple):
    """An item of a plan, as it is remembered beside its task."""

    plan: str  # the path of the plan's file
    place: int  # in that file, from 1
    text: str  # the item's own text
    files: tuple[str, ...] = ()  # the tracked files that this text names
    task: str | None = None  # the id of its task, once that has been sent
    state: str | None = None  # how that task has ended, or None while it is open
    heading: str = ""  # the nearest one above the item
    lane: str | None = None  # where its task is now, or None once that has been pruned
    label: str | None = None  # whose pool its task was sent to, likewise


@table("repository")
class RepositoryRow(Row):
    """The one row about the team's code."""

    id: int = 1
    repo: str | None = None  # a `Repo` as JSON; none if the team has been tied only on another machine
    tied: str | None = None  # the `Tied` record that holds for the whole team, as JSON
    tip: str = ""  # of the team's branch, as last known
    trouble: str | None = None  # why nothing can land at present
    alert: str | None = None  # the notice that told the human of that


@table("change")
class ChangeRow(Row):
    """One task's change. The columns after `shown` are used only on its worker's machine."""

    task: str
    worker: str  # a member's key
    shown: str  # a `Change` as JSON
    proposed: str | None = None  # the commit on its own branch that was last proposed
    waiting_since: float = 0  # for the landing queue
    passed: str | None = None  # as in `Proposal`
    review: str | None = None  # the id of the guard's open review of it
    approved_by: Literal["nobody", "member", "human"] = "nobody"
    landing: bool = False  # from just before the team's branch moves until the result is recorded
    cleared: bool = False  # its branch has been deleted, or has been found to hold work that never landed


class EndedTask(NamedTuple):
    """A task whose branch may no longer be needed."""

    task: str
    change: Change
    proposed: str | None
