"""This module says in what form mail enters a Codex conversation, and works out when the model has read it."""

from typing import NamedTuple

from teammates.host.adapter import Injection
from teammates.host.headless import Json


def message(role: str, text: str) -> Json:
    return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}


def as_item(text: str) -> Json:
    """Codex's own form for untrusted context, which it does not take for its user's words. Any provider accepts it.

    A tool's output would not do. Azure and DeepSeek refuse one that answers no call, and DeepSeek also refuses a call
    that comes without the model's reasoning. Such an item stays in the history, and fails every later request too.
    """
    return message("user", f"<external_team_mail>\n{text}\n</external_team_mail>")


class _Sent(NamedTuple):
    injection: Injection
    after_steps: int  # it is in any step that begins once this many have ended


class Unread:
    """The mail that Codex has taken, and that no step is known to have had.

    Codex reports nothing of an injected item. During a turn it keeps the item back until the step under way has ended,
    and drops it at an interrupt. So the proof is the model's output in a later step.
    """

    def __init__(self) -> None:
        self._steps_heard = 0  # counted as each end is received, which may be well before it is observed
        self._steps_at_answer = 0  # how many had been heard when Codex last answered a call
        self._steps_observed = 0
        self._kept_back: list[_Sent] = []
        self._in_history: list[Injection] = []

    def step_end_heard(self) -> None:
        self._steps_heard += 1

    def answer_heard(self) -> None:
        self._steps_at_answer = self._steps_heard

    def add(self, injection: Injection, in_turn: bool) -> None:
        """Codex's last answer was that it has taken this."""
        if in_turn:
            self._kept_back.append(_Sent(injection, self._steps_at_answer + 1))
        else:
            self._in_history.append(injection)

    def is_empty(self) -> bool:
        return not (self._kept_back or self._in_history)

    def step_ended(self) -> None:
        self._steps_observed += 1

    def model_acted(self) -> list[Injection]:
        """Returns what it has read by now."""
        read = [sent.injection for sent in self._kept_back if sent.after_steps <= self._steps_observed]
        self._kept_back = self._kept_back[len(read) :]
        read += self._in_history
        self._in_history = []
        return read

    def compacted(self) -> list[Injection]:
        """Returns what has gone into the summary unread. What was kept back may miss the next step too."""
        self._kept_back = [_Sent(sent.injection, self._steps_observed + 1) for sent in self._kept_back]
        lost = self._in_history
        self._in_history = []
        return lost

    def turn_ended(self, is_complete: bool) -> tuple[list[Injection], list[Injection]]:
        """Returns what now counts as seen, and what came too late for this turn and needs another.

        After a complete turn it is all in the history. What only rides along has no number, and needs no turn.
        """
        read = self.model_acted()
        rest = [sent.injection for sent in self._kept_back]
        self._kept_back = []
        if not is_complete:
            return [], []
        return read + [it for it in rest if not it.number], [it for it in rest if it.number]
