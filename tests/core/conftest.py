"""Fixtures for the core: a team on a clock that the test turns, with scripts and hosted agents on it."""

import os

import pytest

from core.crew import Crew


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("TEAM_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TEAM_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LOGNAME", "user")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def crew(tmp_path):
    crew = Crew(tmp_path / "home")
    yield crew
    crew.close()


@pytest.fixture
def ana(crew):
    return crew.member("ana")


@pytest.fixture
def bo(crew):
    return crew.member("bo")


@pytest.fixture
def cy(crew):
    return crew.member("cy")
