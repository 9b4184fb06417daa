"""A team of real Pi agents, and a teammate that the test plays."""

import pytest

from rig.pi import AgentTeam


@pytest.fixture
def agents(sandbox, model):
    agents = AgentTeam(sandbox, model)
    yield agents
    agents.close()


@pytest.fixture
def ana(agents):
    """A teammate that the test plays."""
    return agents.member("ana", about="Plans the work")
