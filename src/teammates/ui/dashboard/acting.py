"""This is what the dashboard's keys do to the team. Each asks what it must, and then runs a command of the table.

A key that opens a dialog waits for that, so that the keys which follow it go into the dialog.
"""

from functools import partial

from textual.screen import Screen

from teammates.protocol.errors import TeamError
from teammates.protocol.messages import Message
from teammates.protocol.needs import Need
from teammates.protocol.views import Profile
from teammates.text import people, tones, views
from teammates.text.escaping import line
from teammates.text.views import MessageView
from teammates.ui.dashboard import keys
from teammates.ui.dashboard.choices import Choice
from teammates.ui.dashboard.dialogs import Letter, NewTask, Notice, Permission, confirmation
from teammates.ui.dashboard.readers import CheckLog, Diff, DiffToJudge, WorkerLog
from teammates.ui.dashboard.shared import Dashboard

_QUOTED_CHARS = 10_000
_EFFECTS_OF_DISMISSING = {
    "permission": "A permission is refused.",
    "asks": "A request to you is rejected.",
    "held": "Held mail is rejected.",
    "review": "A change that waits for you does not land.",
}
_APPLIES = {key.action: key.applies for key in keys.ON_ROWS}


class TeamScreen(Screen[None]):
    """A screen that shows the team. Only the keys that apply to what is chosen are switched on."""

    def __init__(self, dashboard: Dashboard) -> None:
        super().__init__()
        self.dashboard = dashboard

    def chosen(self) -> Choice | None:
        raise NotImplementedError

    def paint(self) -> None:
        raise NotImplementedError

    def step_on(self) -> None:
        """The person has just acted, and the screen has been painted since."""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action not in _APPLIES:
            return True
        choice = self.chosen()
        if choice is None or not _APPLIES[action](choice):
            return False
        return not (action in ("stop", "restart") and self._member().name in self.dashboard.under_way)

    # `check_action` has switched off every key for which these would find nothing.

    def _choice(self) -> Choice:
        choice = self.chosen()
        assert choice
        return choice

    def _message(self) -> Message:
        message = self._choice().message
        assert message
        return message

    def _member(self) -> Profile:
        member = self._choice().member
        assert member
        return member

    # Writing

    async def action_give_task(self) -> None:
        def send(to: str, text: str) -> None:
            to_any = ["--any"] if to.startswith("@") else []
            self.dashboard.command(f"The task is sent to {to}.", "ask", "--kind=task", *to_any, "--", to, text)

        choice = self.chosen()
        await self.app.push_screen(NewTask(self.dashboard.board.addresses(choice.member if choice else None), send))

    async def action_write(self) -> None:
        """A plain note would lie unread until something else woke the member."""
        name = self._member().name

        def send(text: str) -> None:
            self.dashboard.command(f"Sent to {name}.", "tell", "--priority=urgent", "--", name, text)

        await self.app.push_screen(
            Letter(f"Write to {name}", send, placeholder="It needs no reply. For work, give a task.")
        )

    async def action_steer(self) -> None:
        """Only a request's asker can send an update of it. From anyone else, it takes a note that names it."""
        choice = self._choice()
        steered = choice.to_steer()
        assert steered
        request, workers = steered
        names = ", ".join(workers)

        def send(text: str) -> None:
            if request.sender == choice.me and len(request.receipts) == len(workers):
                words = ["reply", "--kind=update", "--", request.id]
            elif views.is_open(self.dashboard.team.show(request.id)):
                subject = f"--subject=About the {request.kind} {self.dashboard.team.shortened(request.id)}"
                words = ["tell", "--priority=urgent", subject, "--", ",".join(workers)]
            else:
                raise TeamError("not_pending", f"The {request.kind} has ended meanwhile.")
            self.dashboard.command(f"Sent to {names}.", *words, text)

        await self.app.push_screen(
            Letter(f"Steer {names}", send, self._quoted(request), "It reads this at its next step")
        )

    async def action_reply(self) -> None:
        request = self._message()

        def send(text: str) -> None:
            self.dashboard.command("Replied.", "reply", "--", request.id, text)

        await self.app.push_screen(Letter(f"Reply to {request.sender}", send, self._quoted(request)))

    # Deciding

    async def action_decide(self) -> None:
        request = self._message()

        def answer(done: str, *words: str) -> None:
            if not views.is_open(self.dashboard.team.show(request.id)):  # a late reply would be taken, to no effect
                raise TeamError("not_pending", f"{request.sender} no longer asks this, so nothing was allowed.")
            self.dashboard.command(done, *words)

        def allow() -> None:
            answer("Allowed, this once.", "allow", request.id)

        def refuse() -> None:
            answer("Refused.", "reply", request.id, "no")

        heading = f"{request.sender} asks for a permission"
        await self.app.push_screen(Permission(heading, views.titled_text(request), allow, refuse))

    async def action_approve(self) -> None:
        await self._approve(self._message())

    async def action_send_back(self) -> None:
        await self._send_back(self._message())

    async def _approve(self, review: Message) -> None:
        def send(text: str) -> None:
            words = ("reply", "--kind=approve", "--", review.id, text.strip() or "Approved.")
            self.dashboard.command("Approved.", *words)

        await self.app.push_screen(Letter("Approve this change?", send, self._about(review), "You may add a comment"))

    async def _send_back(self, review: Message) -> None:
        def send(text: str) -> None:
            self.dashboard.command("Sent back.", "reply", "--kind=changes", "--", review.id, text)

        await self.app.push_screen(Letter("Send this change back", send, self._about(review), "What must change"))

    def _quoted(self, message: Message) -> str:
        text = views.titled_text(message)
        rest = f"… `team show {message.id}` has the rest." if len(text) > _QUOTED_CHARS else ""
        return self.dashboard.team.shortened(tones.TonedText(views.as_written(message, text[:_QUOTED_CHARS]), rest))

    def _about(self, review: Message) -> str:
        """The review's own text may say why a person is asked, as when the change adds a key."""
        task = next((task for task in self.dashboard.board.tasks if task.id == review.parent), None)
        if task is None or not views.needs_verdict(review):
            return self._quoted(review)
        return tones.lines(people.dotted(*MessageView(task).work), self._quoted(review))

    def action_allow(self) -> None:
        self.dashboard.attempt("Allowed.", "allow", self._message().id)

    def action_retry(self) -> None:
        self.dashboard.attempt("Offered again.", "retry", self._message().id)

    async def action_cancel(self) -> None:
        message = self._message()

        def cancel() -> None:
            self.dashboard.command("Canceled.", "cancel", message.id)

        heading = f"Cancel the {message.kind} {MessageView(message).parties}?"
        await self.app.push_screen(confirmation(heading, MessageView(message).preview, cancel))

    async def action_dismiss_need(self) -> None:
        need = self._choice().need
        assert need
        await self.ask_to_dismiss([need], "Dismiss this?")

    async def ask_to_dismiss(self, needs: list[Need], heading: str) -> None:
        """A need that comes while the question is open is not among them."""

        def dismiss() -> None:
            if left := self.dashboard.board.still_listed(needs):
                self.dashboard.command("Dismissed.", "dismiss", "--", *(need.id for need in left))

        rows = [people.dotted(need.kind, need.who, need.what) for need in needs]
        effects = dict.fromkeys(_EFFECTS_OF_DISMISSING.get(need.kind) for need in needs)
        about = tones.lines(*effects, *(line(row, 500 if len(rows) == 1 else 72) for row in rows))
        await self.app.push_screen(confirmation(heading, about, dismiss))

    # Reading

    def action_diff(self) -> None:
        message = self._message()
        screen = Diff(self.dashboard.processes, message.id)
        if self._choice().can_judge():
            verdicts = partial(self._approve, message), partial(self._send_back, message)
            screen = DiffToJudge(self.dashboard.processes, message.id, *verdicts)
        self.app.push_screen(screen)

    def action_check_log(self) -> None:
        self.app.push_screen(CheckLog(self.dashboard.processes, self._message().id))

    def action_go_to(self) -> None:
        self.run_worker(self._go_to(self._member().name), group="go to", exclusive=True)

    async def _go_to(self, name: str) -> None:
        processes = self.dashboard.processes
        try:
            found = await processes.value_of("open", "--", name)
            if not self.is_active:  # the person has gone on to something else
                return
            if found["place"] == "log":
                self.app.push_screen(WorkerLog(processes, name))
            elif found["place"] == "pane":
                self._go_to_pane(name)
            else:
                self.app.push_screen(Notice(f"Where {name} is", found["text"]))
        except TeamError as error:
            self.dashboard.complain(error)

    def _go_to_pane(self, name: str) -> None:
        with self.app.suspend():
            complaint = self.dashboard.processes.run_in_terminal("open", "--", name)
        if complaint:
            raise TeamError("command", complaint)

    # Stopping and starting

    async def action_stop(self) -> None:
        await self._confirm_slow("down", "Stop", "stopping", "It stays stopped until you restart it.")

    async def action_restart(self) -> None:
        await self._confirm_slow("restart", "Restart", "restarting", "It is started again, in its own conversation.")

    async def _confirm_slow(self, command: str, verb: str, doing: str, effect: str) -> None:
        member = self._member()
        in_hand = self.dashboard.board.in_hand.get(member.name)
        where = "" if member.local else f" on {member.machine}"
        about = tones.lines(in_hand and f"It is working on: {MessageView(in_hand).preview}", effect)

        def begin() -> None:
            self.dashboard.begin(member.name, doing, command, "--", member.name)

        await self.app.push_screen(confirmation(f"{verb} {member.name}{where}?", about, begin))
