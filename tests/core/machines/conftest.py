"""Three machines on a wire that the test works by hand, with ana on the first and bo on the second."""

import pytest

from core.local import Wire


@pytest.fixture
def wire(tmp_path):
    with Wire.of(tmp_path, 3) as wire:
        yield wire


@pytest.fixture
def ana(wire):
    return wire.a.member("ana")


@pytest.fixture
def bo(wire, ana):
    bo = wire.b.member("bo")
    wire.flush()
    return bo
