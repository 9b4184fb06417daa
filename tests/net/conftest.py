import pytest

from rig.hosts import Cluster
from teammates.net.settings import MODES


@pytest.fixture(params=MODES)
def cluster(request):
    with Cluster(request.param) as cluster:
        yield cluster
