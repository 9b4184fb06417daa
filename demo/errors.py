"""The one error that the demo raises."""


class DemoError(Exception):
    """A program is missing, has failed, or has kept us waiting for too long. The text is meant for a person."""
