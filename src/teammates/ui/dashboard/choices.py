"""A choice is what a row of the dashboard stands for. It knows what can be done with that."""

from typing import NamedTuple

from teammates.guard.permissions import asks_permission
from teammates.protocol.messages import Message
from teammates.protocol.needs import Need
from teammates.protocol.states import RETRYABLE
from teammates.protocol.views import Profile
from teammates.text import views


class Choice(NamedTuple):
    me: str | None  # the name of the person at the dashboard, once they have joined
    message: Message | None = None
    member: Profile | None = None
    need: Need | None = None
    in_hand: Message | None = None  # the request that the member works on

    # Its message

    def is_for_me(self) -> bool:
        return bool(self.message and self.me and views.is_open(self.message, self.me))

    def is_held(self) -> bool:
        return bool(self.message and views.has_state(self.message, "held"))

    def asks_permission(self) -> bool:
        return bool(self.message and asks_permission(self.message) and self.is_for_me() and not self.is_held())

    def can_reply(self) -> bool:
        """A request for a permission is answered only where all of it is shown."""
        if self.message is None or views.needs_verdict(self.message) or asks_permission(self.message):
            return False
        return self.is_for_me()

    def can_judge(self) -> bool:
        return bool(self.message and self.message.kind == "review" and self.is_for_me())

    def has_diff(self) -> bool:
        return bool(self.message and (self.message.change or views.needs_verdict(self.message)))

    def has_check_log(self) -> bool:
        if self.message and self.message.change:
            return self.message.change.check in ("passed", "failed") or self.message.change.returns > 0
        return self.has_diff()

    def can_retry(self) -> bool:
        return bool(self.message and views.has_state(self.message, *RETRYABLE))

    def can_cancel(self) -> bool:
        return bool(self.message and views.is_open(self.message)) or self.is_held()

    def to_steer(self) -> tuple[Message, list[str]] | None:
        """The request that is being worked on, and who works on it."""
        request = self.message or self.in_hand
        if request is None or not views.is_open(request):
            return None
        workers = [name for name in workers_of(request) if name != self.me]
        if self.member and not self.message:
            workers = [name for name in workers if name == self.member.name]
        return (request, workers) if workers else None

    # Its member

    def can_write(self) -> bool:
        return bool(self.member and self.member.name != self.me and not self.message)

    def can_go_to(self) -> bool:
        return bool(self.member and not self.member.human)

    def can_restart(self) -> bool:
        return bool(self.member and self.member.is_managed and self.member.harness and not self.member.guest)

    def can_stop(self) -> bool:
        """One that has crashed may have a keeper, which would start it again."""
        return bool(self.member and self.can_restart() and (self.member.status != "offline" or self.member.has_crashed))


def workers_of(request: Message) -> list[str]:
    """The members that have been given a request, and have yet to answer it."""
    return [name for name, receipt in request.receipts.items() if receipt.state in ("delivered", "seen")]
