"""Machines that join one team, and a network to put them on."""

import pytest

from rig.machines import Cluster, Network
from rig.released import released  # noqa: F401
from teammates.net.settings import MODES


@pytest.fixture(params=MODES)
def cluster(request):
    with Cluster(request.param) as cluster:
        yield cluster


@pytest.fixture
def network():
    with Network() as network:
        yield network
