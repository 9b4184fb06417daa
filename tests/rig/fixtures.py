"""The fixtures that every test can ask for."""

import pytest

from demo.model import Model
from demo.sandbox import Sandbox, leave_network


@pytest.fixture(scope="session", autouse=True)
def outside():
    """Every test runs with loopback alone. `outside.submit(function, ...)` runs one on the machine's own network."""
    with leave_network() as executor:
        yield executor


@pytest.fixture
def model():
    model = Model()
    yield model
    model.close()
    assert not model.faults, "\n".join(model.faults)


@pytest.fixture
def sandbox(request):
    if "model" in request.fixturenames:
        request.getfixturevalue("model")  # so that it outlives the programs that call it
    sandbox = Sandbox()
    yield sandbox
    sandbox.close()
