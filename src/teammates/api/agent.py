"""`Agent`: a member whose seat is held by a host, which reports what the model does."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from teammates.api import deliveries
from teammates.api.deliveries import Delivery
from teammates.api.member import Member
from teammates.api.team import Team
from teammates.api.waiting import UNTIL_RUNG
from teammates.engine.mail import delivering, purposes, riding, serving
from teammates.engine.members import glimpses, joining, runs, sessions
from teammates.engine.settling import settle
from teammates.engine.transaction import Tx
from teammates.guard import scheduling
from teammates.protocol.messages import Message, path_as_text
from teammates.protocol.names import PERMISSION_THREAD, key_of
from teammates.protocol.rows import MemberRow
from teammates.protocol.states import BEGUN, QUEUES, Failure
from teammates.system.bells import Bell


class TakenMail(NamedTuple):
    deliveries: list[Delivery]
    stop: bool  # a request that this run serves was called off or has passed its limit, or a cap was reached
    sleep_seconds: float  # until mail must be taken again, unless the bell rings
    held_task: str | None = None  # the task that is next, and that the caller has asked to hold back
    in_hand: str | None = None  # the request that the run is at work on


class Agent(Member):
    """The host loop calls these methods, and `engine/members/sessions.py` carries most of them out."""

    def __init__(self, name: str, team: Team, folder: str) -> None:
        super().__init__(name, team, join=False, hints=True)
        self.folder = os.path.realpath(folder)
        # These two are as they were at the start, since the brief must not change.
        self.has_code = team.has_code()
        self.has_worktree = self.has_code and any(
            it.worktree and it.local for it in team.roster() if key_of(it.name) == key_of(name)
        )
        self.is_resumed = False  # whether it took its seat in the conversation that it had before

    @property
    def bell(self) -> Bell:
        """It rings when there may be mail to take."""
        return self._me.bell

    def take_seat(
        self,
        harness: str,
        *,
        wakes: bool,
        session: str | None,
        about: str | None,
        labels: Sequence[str] | None,
        when_busy: str | None,
        takeover: bool,
        numbered: bool,
        everyone_is_peer: bool = True,
    ) -> None:
        """Join and take the seat. A `numbered` name gets `-2` if another folder uses it."""
        with self.team.engine as tx:
            if numbered:
                self._me.name = joining.name_for(tx, self.name, path_as_text(self.folder))
            me = sessions.enter(tx, self.name, takeover, not numbered, everyone_is_peer)
            self._me.take_seat(tx, me, takeover)
            self._me.join(tx, about, labels, when_busy, takeover=True, guest=False)
            self.has_worktree = bool(me.worktree)  # it may have got another name than it asked for
            self.is_resumed = session is not None and session == me.session
            sessions.begin(tx, me, harness, wakes, session)

    def take_mail(
        self,
        injects_while_running: bool,
        deliver: bool = True,
        holds_back: Callable[[str], bool] | None = None,
        switch: bool = False,
    ) -> TakenMail:
        """Take all that should reach the model now. None of it counts as seen until `mark_seen` is called.

        `injects_while_running` says that mail can be put into a run that is under way. `holds_back` is asked about a
        task that could begin a new conversation, and is given its id. With `switch`, its worktree is switched even
        if nothing is to be delivered.
        """
        self.bell.drain()
        with self.team.engine as tx:
            me = self._me.row(tx)
            is_at_rest = self._receiver.may_deliver(tx, me)
            may_deliver = is_at_rest and deliver
            may_switch = is_at_rest and (deliver or switch)
            if may_deliver and holds_back and (task := deliveries.fresh_task(tx, me)) and holds_back(task):
                return TakenMail([], False, self._waits.seconds_to_sleep(tx, me.key), task)
            taken = deliveries.take_all(tx, me) if may_deliver and (injects_while_running or not me.run) else []
            seconds = self._receiver.after_delivering(tx, me) if may_switch else UNTIL_RUNG
            if seconds == UNTIL_RUNG:  # a host has timers to mind meanwhile
                seconds = self._waits.seconds_to_sleep(tx, me.key)
            return TakenMail(taken, bool(me.stopping), seconds, in_hand=serving.in_hand(tx, me))

    def riders(self, new_run: bool) -> tuple[list[str], str]:
        """The ids and text of what may ride along with a model call that is about to happen anyway."""
        return self._me.write(deliveries.take_riders, new_run)

    def count_due(self) -> int:
        """How many messages are due once the run under way has ended. Mail that must wait longer is left out."""
        return self._me.read(delivering.count_due)

    def unread_cards(self, limit: int) -> list[str]:
        """The ids of the newest unread mail for this member's human alone, oldest first."""
        return self._me.read(sessions.unread_cards, limit)

    def last_served(self) -> str | None:
        """The id of the request that the run under way is for, or that the last run was for."""
        return self._me.read(lambda tx, me: serving.in_hand(tx, me) if me.run else me.served)

    def may_work_on(self, id: str | None) -> bool:
        """Whether no cap has been reached, and work that the model has set going for this request is still wanted."""

        def look(tx: Tx, me: MemberRow) -> bool:
            if tx.settings.capped or scheduling.own_cap(me):
                return False
            request = tx.find_message(id)
            task = request and tx.find_message(request.task)  # what is done for a clarify is its task's
            offer = task and tx.offer_to(task, me.key)
            if offer is None or offer.lane in ("handed", *BEGUN):
                return True
            if offer.lane in QUEUES and me.failures:  # its model goes on with it after the backoff
                return not me.worktree or (me.holds or "").startswith(offer.id)
            return offer.outcome == "answered" and not me.worktree  # the request may have been to start a job

        return self._me.read(look)

    def is_leaving_task(self) -> bool:
        """Whether its worktree is about to be switched away from the task that it holds."""

        def look(tx: Tx, me: MemberRow) -> bool:
            if not me.worktree:
                return False
            from teammates.engine.code import folders

            settle(tx)
            contents = folders.wanted(tx, me)
            held = folders.task_in_folder(tx, me)
            return contents is not None and (held is None or contents.request != held.id)

        return self._me.write(look)

    def is_folder_in_doubt(self) -> bool:
        """Whether its worktree has yet to be switched, and nothing is known to prevent that."""
        return self._me.read(lambda _, me: bool(me.worktree and not me.holds and not me.unready))

    def has_served_run(self, asked_back: str | None = None) -> bool:
        """Whether the run has done all that it began for. `asked_back` is a request that has just had a clarify."""
        return self._me.read(purposes.is_served, asked_back)

    def has_note_since(self, request: Message) -> bool:
        """Whether a request's asker has sent a note after it, which the model has yet to read."""
        return bool(self._me.read(lambda tx, me: riding.crossing_notes(tx, me.key, request)))

    def is_stopping(self) -> bool:
        """Whether its host is to stop the run under way, and has not yet reported its end."""
        return self._me.read(lambda _, me: bool(me.stopping))

    def withdraw_permission_questions(self) -> None:
        """Those of a process that was killed. A yes would allow nothing, and the model would be told to await it."""
        with self.team.transaction():
            for request in self.team.tasks(self.name, ended=0):
                if request.sender == self.name and request.thread == PERMISSION_THREAD:
                    self.cancel(request.id, "its harness no longer asks")

    # Facts

    def run_started(self, by_human: bool, human_has_job: bool = False) -> None:
        """The model has begun to run; or its human has typed into a run that is under way.

        `human_has_job` says that a run which the harness begins by itself may be for them.
        """
        self._me.write(sessions.run_started, by_human, human_has_job)

    def run_ended(
        self, in_flight: Iterable[str] = (), text: str | None = None, background: bool = False, is_private: bool = False
    ) -> None:
        """The run has ended well, with `text` as the model's last words.

        `in_flight` are the ids that were handed over too late for it. `background` says that the harness still runs
        a job for the model, and will wake it with the result. No asker is given the words if it `is_private`.
        """
        self._me.write(sessions.run_ended, in_flight, text, background, is_private)

    def run_aborted(self) -> None:
        """Its human has stopped the run."""
        self._me.write(runs.abort)

    def run_failed(
        self, error: str, woken_by: Iterable[str] = (), failure: Failure = "other", starts_over: bool = False
    ) -> None:
        """A model call has failed. `starts_over` says that the harness meets an overflow with a new conversation."""
        self._me.write(sessions.run_failed, error, woken_by, failure, starts_over)

    def blocked(self, why: str | None, asks_for: str | None = None, is_private: bool = False) -> None:
        """The agent waits for its human, as at a permission dialog; or, with None, no longer does.

        Teammates' models may read `why`. Only people read `asks_for`, and only on this machine if it `is_private`.
        """
        self._me.write(sessions.blocked, why, asks_for, is_private)

    def doing(self, call: str | None, is_private: bool = False) -> None:
        """The tool call under way, in a few words. The end of the run clears it."""
        self._me.write(glimpses.doing, call, is_private)

    def said(self, words: str, is_private: bool = False) -> None:
        """The end of the model's latest prose. If it `is_private`, it leaves this machine only with `share` on."""
        self._me.write(glimpses.said, words, is_private)

    def listening(self, is_listening: bool) -> None:
        """For a harness that cannot be woken. While it waits for mail it can, and so takes work from pools."""
        self._me.write(sessions.listening, is_listening)

    def compacted(self) -> None:
        """The conversation has been summarised, so the model must be told of the team again."""
        self._me.write(sessions.compacted)

    def new_session(self, session: str | None, remembers: bool = False) -> None:
        """Another conversation has the seat. Open requests come again, unless it `remembers` them as a fork does."""
        self._me.write(sessions.new_session, session, remembers)

    def usage(self, tokens: int | None, cost: float | None) -> None:
        """What the model has spent since the last report."""
        self._me.write(sessions.usage, tokens, cost)
