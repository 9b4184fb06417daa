"""This module has the errors of the demo, and says which events of a team are one."""


class DemoError(Exception):
    """A program is missing, has failed, or has kept us waiting for too long. The text is meant for a person."""


class Malformed(Exception):
    """A real provider would refuse this request to a model, for the reason in the text."""


def stop_at_trouble(event):
    """Stop the story at an event of the team's log that it cannot get past."""
    has_crashed = event.event == "offline" and event.detail != "stopped"
    if has_crashed or event.event in ("error", "held"):
        raise DemoError(f"{event.member}: {event.event}: {event.detail}")
