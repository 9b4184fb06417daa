"""Every test can ask for these fixtures."""

import pytest

from demo.model import Model
from rig.sandbox import CheckedSandbox

pytest_plugins = ["rig.isolation", "rig.long_runs"]


@pytest.fixture
def model():
    """A scripted model. The test fails if a script runs out or raises, or if a request is malformed."""
    model = Model()
    yield model
    model.close()
    model.check()


@pytest.fixture
def sandbox(request):
    if "model" in request.fixturenames:
        request.getfixturevalue("model")  # so that it outlives the programs that call it
    sandbox = CheckedSandbox()
    yield sandbox
    sandbox.close()
