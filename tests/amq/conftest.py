"""A team with an AMQ bridge, for the bridge's tests."""

import pytest

from amq.scene import Scene


@pytest.fixture
def scene(tmp_path):
    scene = Scene(tmp_path)
    yield scene
    scene.close()
