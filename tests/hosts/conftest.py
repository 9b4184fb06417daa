"""A team to which a test adds agents on any harness."""

import pytest

from rig.pi import AgentTeam


@pytest.fixture
def agents(sandbox, model):
    agents = AgentTeam(sandbox, model)
    yield agents
    agents.close()
