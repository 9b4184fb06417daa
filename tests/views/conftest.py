"""A team whose history a test writes, for the dashboard, the report and the exports."""

import pytest

from views.scenes import Scene


@pytest.fixture(autouse=True)
def login(monkeypatch):
    monkeypatch.setenv("LOGNAME", "user")
    for name in ("TEAM_NAME", "TEAM_CHANNEL", "TEAM_NOTIFY", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def scene(sandbox):
    """An empty team `t` in the sandbox. Set `scene.ahead` below zero to play in the past."""
    scene = Scene(sandbox.team_home, "t")
    yield scene
    scene.team.close()
