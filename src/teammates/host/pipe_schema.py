"""The schema of the pipe: every call that an adapter can make, its result, and every push that the host sends.

The host checks each call against these types when it arrives. `scripts/pipe-schema` writes the TypeScript
declarations and the tables in `docs/pipe.md` from this file, docstrings included.
"""

from typing import Any, Literal, Protocol, TypedDict

from teammates.protocol.states import Failure

# Values that calls and pushes carry


class MemberName(TypedDict):
    """A member of a team."""

    team: str
    name: str


class JoinOptions(TypedDict):
    """What the person asked for when they started the harness. `new` archives the team and starts it afresh."""

    team: str | None
    name: str | None
    new: bool


class Tool(TypedDict):
    """A tool to offer the model. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: dict[str, Any]


class ModelChoice(TypedDict):
    """The model and the thinking level that the persona asks for."""

    provider: str | None
    id: str | None
    thinking: str | None


class Membership(TypedDict):
    """Who the agent is, and what the harness should give its model. Outside a team, `member` is null, `brief` is empty
    and the only tool is `team_join`. `environment` is for the agent's shell, and null there removes a variable."""

    member: MemberName | None
    brief: str
    tools: list[Tool]
    environment: dict[str, str | None]
    model: ModelChoice


class Mail(TypedDict):
    """Text for the model, with the `ids` of the messages in it and the paths of their attached `files`. `number` rises
    from 1 in each host process, and is 0 if all of the text only rides along."""

    number: int
    ids: list[str]
    text: str
    files: list[str]


class ToolCall(TypedDict):
    """A call of any of the model's tools. Of its `arguments`, the host reads only the start of those that are text."""

    name: str
    arguments: dict[str, Any]


class ToolResult(TypedDict):
    """What the model should read, and whether it is an error. If the `sequel` of a step's call is `ends`, and that of
    every other is `ends` or `may_end`, end the run without another model call, and report `run_ended` as `ok`."""

    text: str
    failed: bool
    sequel: Literal["goes_on", "may_end", "ends"]


class EditCheck(TypedDict):
    """With `warn`, add `text` to the result of the edit. With `stop`, refuse the edit and give `text` as the reason."""

    verdict: Literal["free", "warn", "stop"]
    text: str


# Calls, from the adapter to the host


class Calls(Protocol):
    """Each method is one call, and its parameters are the call's fields. A field with `= ...` may be left out."""

    def join(self, session: str | None, options: JoinOptions | None = ..., previous: MemberName | None = ...) -> None:
        """Take a seat for this `session`, which is the harness's id for the conversation. The host joins as `options`
        and its environment say, if `options` is given; otherwise as the `previous` member; otherwise as the member
        that `team run` named. Only `options` can take a seat over."""

    def membership(self) -> Membership:
        """Ask for the brief and the tools. The tools name the present teammates, so ask just before a session's first
        step, while changing them does not yet void the provider's prompt cache."""

    def ready(self, ready: bool = ...) -> None:
        """The tools will be in the next step, so the host may send `inject`. Say so after each `join`. With `ready`
        false, no mail is sent until further notice."""

    def run_started(self, by_human: bool) -> None:
        """A run has begun, or the person has typed into one that is under way."""

    def step(self, new_run: bool, by_human: bool = ...) -> Mail | None:
        """Ask for the mail that should join the step that is about to begin. `new_run` says that it is the first step
        of a run that mail did not start. `by_human` also reports `run_started` for a person's prompt."""

    def seen(self, ids: list[str]) -> None:
        """These messages are in a request to the model. Mail that is never reported as seen comes again."""

    def tool(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        """Run one of the team's tools for the model."""

    def check_edit(self, path: str) -> EditCheck:
        """Ask whether a teammate has claimed a file that the model is about to write."""

    def subagent_step(self, run: str) -> bool:
        """Ask whether a subagent may make its next model call. `run` is any id that lasts for this run of it. If not,
        stop it: a cap has been reached, or the request for which it was started is no longer with the member."""

    def is_attachment(self, path: str) -> bool:
        """Ask whether a file is attached to a message that the member may read, so that it needs no permission."""

    def tool_started(self, id: str, tool: ToolCall) -> None:
        """The model has called a tool, which people are shown as what the member is doing. `id` is any text that tells
        this call from others under way."""

    def tool_ended(self, id: str) -> None:
        """That call is over, however it went. The end of a run ends all its calls."""

    def said(self, text: str) -> None:
        """The model has written this prose, whose end people are shown as the member's last words."""

    def run_ended(
        self,
        outcome: Literal["ok", "aborted"] = ...,
        text: str = ...,
        received: int | None = ...,
        background: bool = ...,
    ) -> None:
        """The run is over, with `text` as the model's last words. `received` is the `number` of the last mail that had
        reached the harness; later mail is still on its way, and will start the next run. `background` says that the
        harness still runs a job whose end will wake the model."""

    def run_failed(
        self,
        text: str,
        failure: Failure | None = ...,
        status: int | None = ...,
        retryable: bool = ...,
        received: int | None = ...,
    ) -> None:
        """The run has ended because a model call failed, with the error `text`. Give `failure` if the harness knows
        it. Otherwise the host works it out from `text`, the HTTP `status` and whether the harness holds the error to
        be `retryable`. `received` is as for `run_ended`."""

    def blocked(self, why: str | None, tool: ToolCall | None = ..., title: str | None = ...) -> None:
        """The agent waits for its human, as at a permission dialog. With null, it no longer does. Teammates' models
        may read `why`. Only people are shown the `tool` call that the dialog is about, and its `title`."""

    def usage(self, tokens: int | None = ..., cost: float | None = ...) -> None:
        """The model has spent this much since the last report. `cost` is in dollars."""

    def jobs_stopped(self) -> None:
        """The answer to `stop_jobs`. The host then ends whatever is left of them."""

    def compacted(self) -> None:
        """The session has been compacted, so the model must be told of the team again."""

    def new_session(self, session: str | None, remembers: bool = ...) -> None:
        """Another session has the seat. Open requests come again, unless it `remembers` them as a fork does."""

    def quit(self) -> None:
        """The harness is stopping cleanly. The host gives the seat back and exits."""


# Pushes, from the host to the adapter


class Inject(Mail):
    """Start a run with this mail. It is sent only while the agent is idle."""

    type: Literal["inject"]


class Stop(TypedDict):
    """The request that the run serves was called off. Abort the run, and report `run_ended` as usual."""

    type: Literal["stop"]


class MembershipPush(Membership):
    """Offer the brief and the tools anew. `seat_changed` is true if the host has taken or lost a seat, and false after
    a compaction."""

    type: Literal["membership"]
    seat_changed: bool


class Notify(TypedDict):
    """Show this line to the person, and not to the model."""

    type: Literal["notify"]
    text: str


class StartOver(TypedDict):
    """Begin a new session, then report it and `ready`. Only a headless agent is sent this: when its context is full,
    and before a task that has nothing to do with its last."""

    type: Literal["start_over"]


class StopJobs(TypedDict):
    """Stop the shell commands that the harness runs in the background, if it has any, then report `jobs_stopped`. Only
    a headless agent is sent this, between runs. No mail comes meanwhile."""

    type: Literal["stop_jobs"]


PUSHES = (Inject, Stop, StopJobs, MembershipPush, Notify, StartOver)
