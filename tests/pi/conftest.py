"""A team of real Pi agents, and a teammate that the test plays."""

import pytest

from rig.pi import Crew


@pytest.fixture
def crew(sandbox, model):
    crew = Crew(sandbox, model)
    yield crew
    crew.close()


@pytest.fixture
def ana(crew):
    """A teammate that the test plays."""
    return crew.member("ana", about="Plans the work")
