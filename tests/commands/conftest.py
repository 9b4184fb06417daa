import pytest

from core.conftest import clean_environment as clean_environment
from teammates import pi_host
from teammates.harnesses.pi.host import PiHost


@pytest.fixture
def pi(clean_environment, tmp_path):
    """The Python half of a Pi that is on no team yet, with the bindings that its entry point gives it."""
    host = PiHost(str(tmp_path))
    host.loop.bindings = pi_host.BINDINGS
    yield host
    host.loop.close()
