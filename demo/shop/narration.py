"""This module tells, from a team's log, how each task goes: taken, proposed, come back, reviewed and landed."""

import textwrap

from demo.errors import stop_at_trouble
from teammates.text.escaping import line

_TITLE_CHARS = 36
_WORDS_CHARS = 200
_RETURNED = "returned: "  # the log's detail begins so when a task comes back
_REPLIES = {"answer": "proposes", "approve": "approves", "changes": "asks for changes"}


class Narrator:
    """It tells of what happens from the moment at which it is made."""

    def __init__(self, team):
        self._team = team
        self._last_event = team.last_event()

    def catch_up(self):
        """Print a line for each step that a task has taken since the last call."""
        for event in self._team.events(self._last_event):
            self._last_event = event.number
            stop_at_trouble(event)
            if step := self._step(event):
                print(f"    {self._title(event.id):<{_TITLE_CHARS}}  {line(step, _WORDS_CHARS)}", flush=True)

    def _step(self, event):
        if event.event == "delivered" and event.kind == "task":
            return f"{event.member} works on it"
        if event.event == "reply":
            return f"{event.member} {_REPLIES.get(event.kind, 'says')}: {self._team.show(event.id).body}"
        if event.event == "in_review":
            return "the check passes, so it goes to review"
        if event.event == "queued" and (event.detail or "").startswith(_RETURNED):
            return f"COMES BACK: {event.detail.removeprefix(_RETURNED).rstrip(':')}"
        if event.event == "landed":
            return f"LANDS as {event.detail[:12]}"
        return None

    def _title(self, id):
        """The first words of the item that a task, a review or a reply is about."""
        message = self._team.show(id)
        if above := message.re or message.parent:
            return self._title(above)
        return textwrap.shorten(line(message.body.partition("\n")[0]), _TITLE_CHARS, placeholder="…")
