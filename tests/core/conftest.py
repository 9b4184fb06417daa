"""Fixtures for the core: a team on a clock that the test turns, with scripts and hosted agents on it."""

import os

import pytest

from core.local import LocalTeam, deliver


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("TEAM_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TEAM_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LOGNAME", "user")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def local(tmp_path):
    local = LocalTeam(tmp_path / "home")
    yield local
    local.close()


@pytest.fixture
def ana(local):
    return local.member("ana")


@pytest.fixture
def bo(local):
    return local.member("bo")


@pytest.fixture
def cy(local):
    return local.member("cy")


@pytest.fixture
def task(ana, worker):
    """A task from ana, which the `worker` of the test's own file has seen."""
    task = ana.ask(worker.name, "Build it", "task")
    deliver(worker)
    return task
