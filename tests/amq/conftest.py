"""A team with an AMQ bridge, for the bridge's tests."""

import psutil
import pytest

from amq.scene import Scene
from demo.sandbox import alive


@pytest.fixture
def scene(tmp_path):
    scene = Scene(tmp_path)
    yield scene
    scene.close()


@pytest.fixture
def start(sandbox):
    started = []

    def start(*words, **options):
        value = sandbox.team("amq", "start", *words, **options)
        started.append(psutil.Process(value["pid"]))
        return value | {"process": started[-1]}

    yield start
    for process in filter(alive, started):
        process.kill()
