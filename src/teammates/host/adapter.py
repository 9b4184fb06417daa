"""This module says what the host loop needs of a harness's adapter."""

from typing import NamedTuple, Protocol

from teammates.protocol.messages import Message


class Injection(NamedTuple):
    """Mail for the model, as one text, since a harness may make a model call for each text that it is given."""

    number: int  # rises from 1; 0 for what only rides along
    messages: list[Message]
    text: str

    @property
    def ids(self) -> list[str]:
        return [message.id for message in self.messages]


class Adapter(Protocol):
    """None of these may block or raise."""

    harness: str
    wakes: bool  # an idle model can be given a run
    injects_while_running: bool  # a running model can be reached at its next step
    is_headless: bool  # nobody is there to prompt the model, or to make room in its context

    def inject(self, injection: Injection) -> None:
        """Start a run with this text, or add it to the next step. Report `seen` once it is in the model's context."""

    def stop_run(self) -> None:
        """End the run under way, and report `run_ended` as usual."""

    def stop_jobs(self) -> None:
        """Stop the commands that the harness runs in the background, then report `jobs_stopped`. Headless only."""

    def start_over(self) -> None:
        """Begin a new conversation, then report `new_session` and `ready`. Only a headless adapter is asked to."""

    def seat_changed(self) -> None:
        """The agent has joined or left, or was compacted: offer `tools()`, `brief()` and `environment()` anew."""

    def tell_human(self, text: str) -> None:
        """Show a line to the person, and not to the model."""
