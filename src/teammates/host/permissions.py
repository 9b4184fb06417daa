"""When a headless agent's harness asks for a permission, this module asks the human.

The question is the member's own, in a thread whose replies the guard keeps from every model. The member is blocked
meanwhile. Nothing here needs the seat, so it works beside the host as well as in it.
"""

import asyncio
import time
from contextlib import closing, suppress

from teammates.api.agent import Agent
from teammates.api.codebase import Codebase
from teammates.api.team import Team
from teammates.guard.permissions import grants
from teammates.guard.scheduling import ASKING_REASON
from teammates.host.assignment import Assignment
from teammates.host.headless import say
from teammates.protocol import limits
from teammates.protocol.errors import TeamError
from teammates.protocol.messages import Message
from teammates.protocol.names import HUMAN, PERMISSION_THREAD
from teammates.protocol.states import ENDINGS
from teammates.protocol.times import in_words
from teammates.text.escaping import line, quoted
from teammates.text.glimpses import ToolCall, of_call

REFUSED = "Your user has not allowed this. Do not try it again: find another way, or say in your reply what you need."
_SPARE_SECONDS = 10  # after which the question ends by itself, if this process was killed and could not withdraw it


def check_of(assignment: Assignment) -> str | None:
    """The team's check, if the member may run it unasked."""
    if not assignment.worktree or assignment.persona().decides_what_is_asked:
        return None
    with Team(assignment.team, assignment.home) as team:
        repo = Codebase(team).repo()
    return repo.check.strip() if repo and repo.check else None


class Permissions:
    """The questions of one member. They are put one at a time."""

    def __init__(self, assignment: Assignment, seconds: int = limits.PERMISSION_SECONDS) -> None:
        self._assignment = assignment
        self._seconds = seconds
        self._turn = asyncio.Lock()

    def is_check(self, command: object) -> bool:
        """Whether this is the team's check, word for word."""
        with suppress(TeamError):
            return isinstance(command, str) and command.strip() == check_of(self._assignment)
        return False

    async def ask(self, tool: str, action: str, call: ToolCall | None = None) -> bool:
        """Whether the human allows this one action. They are shown all of it. Canceling this withdraws the question.

        The member's status names the `call`, if the action has more in it than a command or a path.
        """
        asks_for = of_call(call or ToolCall(tool, {"command": action}), self._assignment.folder)
        what = f"{line(tool)}: {line(action, 500)}"
        async with self._turn:
            say(f"team: Asking the human about {what}")
            try:
                agent = self._assignment.open_without_seat()
                with closing(agent.team):
                    is_allowed = await self._ask(agent, tool, action, asks_for)
            except TeamError as error:
                say(f"team: The human could not be asked: {error.message}")
                is_allowed = False
        say(f"team: {'Allowed' if is_allowed else 'Refused'} {what}")
        return is_allowed

    def refuse(self, what: str) -> None:
        """Tell the human of a dialog that a yes could not answer."""
        text = f"Refused, since nobody is here to answer: {line(what, 500)}"
        say(f"team: {text}")
        self.tell_human(text)

    def tell_human(self, text: str) -> None:
        """Send as a note what the harness would have put on a screen."""
        with suppress(TeamError):
            agent = self._assignment.open_without_seat()
            with closing(agent.team):
                agent.tell(HUMAN, text)

    async def _ask(self, agent: Agent, tool: str, action: str, asks_for: str) -> bool:
        advice = f"Reply yes to allow it once. Any other reply refuses it, as does none in {in_words(self._seconds)}."
        text = f"May I use {line(tool)}?\n{quoted(action)}\n{advice}"
        with agent.team.transaction():
            question = agent.ask(HUMAN, text, thread=PERMISSION_THREAD, deadline=self._seconds + _SPARE_SECONDS)
            agent.blocked(ASKING_REASON, asks_for)
        why = "its harness no longer asks"
        try:
            reply = await self._reply_to(agent.team, question)
            why = "only a yes allows it" if reply else f"no answer came in {in_words(self._seconds)}"
            if reply is None:
                await self._until_run_has_stopped(agent)
        finally:
            _end(agent, question, why)
        return reply is not None and grants(reply)

    async def _until_run_has_stopped(self, agent: Agent) -> None:
        """A refusal before that would cost a model call. Mostly the harness ends this wait, by no longer asking."""
        ends_at = time.monotonic() + self._seconds
        bell = agent.team.listen()
        while True:
            bell.drain()
            if not agent.is_stopping() or time.monotonic() >= ends_at:
                return
            await bell.sleep_in_event_loop(ends_at - time.monotonic())

    async def _reply_to(self, team: Team, question: Message) -> Message | None:
        """The first reply of the person who was asked. None if the time is up, or the question has ended otherwise."""
        ends_at = time.monotonic() + self._seconds
        bell = team.listen()
        while True:
            bell.drain()
            is_open = _is_open(team, question)
            for reply in _replies(team, question):
                if reply.sender in question.to:
                    return reply
            if not is_open or time.monotonic() >= ends_at:
                return None
            await bell.sleep_in_event_loop(ends_at - time.monotonic())


def _end(agent: Agent, question: Message, why: str) -> None:
    """Leave nothing of the question open or unread, and let the member go on."""
    with suppress(TeamError), agent.team.transaction():  # the member may have left
        if _is_open(agent.team, question):
            agent.cancel(question.id, why)
        agent.as_human().mark_seen(reply.id for reply in _replies(agent.team, question))  # they are cards
        agent.blocked(None)


def _is_open(team: Team, question: Message) -> bool:
    return any(receipt.state not in ENDINGS for receipt in team.show(question.id).receipts.values())


def _replies(team: Team, question: Message) -> list[Message]:
    return [message for message in team.thread(question.id) if message.re == question.id]
