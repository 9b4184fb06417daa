"""The old name of `PipeHost`, which only `tests/core/test_host_loop.py` still imports."""

from teammates.host.pipe import PipeHost


class Relay(PipeHost):
    def __init__(self, folder: str) -> None:
        super().__init__("test", folder)
