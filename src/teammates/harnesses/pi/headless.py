"""This process drives Pi in RPC mode, with nobody at the screen.

The extension does all the team's work. This process prints what the model says, passes dialogs on to the human, and
begins a new session when the extension asks for one.
"""

import asyncio
import contextlib
import sys

from teammates.guard.permissions import is_yes
from teammates.host.assignment import Assignment
from teammates.host.headless import Driver, Json, say
from teammates.host.permissions import Permissions
from teammates.protocol.errors import TeamError

_DIALOGS = ("select", "confirm", "input", "editor")


class HeadlessPi(Driver):
    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self._permissions = Permissions(assignment)
        self._seat_is_lost = False

    async def drive(self) -> None:
        while not self._seat_is_lost:
            event = await self.receive()
            if event.get("type") == "extension_ui_request":
                self._on_ui_request(event)
            elif event.get("command") == "new_session" and (not event["success"] or event["data"]["cancelled"]):
                raise TeamError("no_session", "Pi would not begin a new conversation.")
            elif event.get("type") == "message_end" and event["message"]["role"] == "assistant":
                say(_words_of(event["message"]))

    def _on_ui_request(self, request: Json) -> None:
        method = request.get("method")
        if method in _DIALOGS:
            self.answer_later(request["id"], self._answer(request))
        elif method == "notify":
            say(request["message"])
        elif method == "setStatus" and request["statusKey"] == "team-start-over":
            self.send({"type": "new_session"})
        elif method == "setStatus" and request["statusKey"] == "team-stopped":
            self._close_dialogs()
        elif method == "setStatus" and request["statusKey"] == "team":
            self._on_badge(request.get("statusText"))

    async def _answer(self, dialog: Json) -> None:
        text = "\n".join(filter(None, (dialog.get("title"), dialog.get("message"))))
        answer: Json = {"cancelled": True}
        yes = _yes_to(dialog)
        if yes is None:
            self._permissions.refuse(text)
        else:
            seconds = dialog["timeout"] / 1000 if dialog.get("timeout") else None  # after which Pi goes on by itself
            with contextlib.suppress(TimeoutError):
                if await asyncio.wait_for(self._permissions.ask("a tool that an extension guards", text), seconds):
                    answer = yes
        self.send({"type": "extension_ui_response", "id": dialog["id"], **answer})

    def _close_dialogs(self) -> None:
        for id in list(self._answering):
            self.drop_request(id)
            self.send({"type": "extension_ui_response", "id": id, "cancelled": True})

    def _on_badge(self, badge: str | None) -> None:
        """The extension clears its badge when the member has left, or its seat was taken over."""
        if badge and not self.has_joined:
            self.note_joined()
        self._seat_is_lost = self.has_joined and not badge


def _yes_to(dialog: Json) -> Json | None:
    """The answer that allows what a dialog asks about, and no more. Not every dialog has one."""
    if dialog["method"] == "confirm":
        return {"confirmed": True}
    for option in dialog.get("options", ()):
        if is_yes(option.removesuffix(" once")):
            return {"value": option}
    return None


def _words_of(message: Json) -> str:
    said = [part["text"] for part in message["content"] if part["type"] == "text"]
    return message.get("errorMessage") or "\n".join(said)


if __name__ == "__main__":
    HeadlessPi(Assignment.parse(sys.argv[1])).main(sys.argv[2:])
