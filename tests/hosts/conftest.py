"""A team to which a test adds agents on any harness."""

import pytest

from rig.pi import Crew


@pytest.fixture
def crew(sandbox, model):
    crew = Crew(sandbox, model)
    yield crew
    crew.close()
