from contextlib import ExitStack, closing

import pytest

from rig.night import Night


@pytest.fixture
def night_of(model):
    """Makes a night with so many items in its backlog."""
    with ExitStack() as stack:
        yield lambda items: stack.enter_context(closing(Night(model, items)))
