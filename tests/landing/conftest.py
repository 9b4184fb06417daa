"""Fixtures for landing: a repository, a team that is tied to it, and members with and without worktrees."""

import os

import pytest

from rig.project import CHECK, Project


@pytest.fixture
def project(monkeypatch):
    """This process takes the sandbox's environment, since its members run git and start the landing queue."""
    project = Project()
    for name in list(os.environ):
        if not name.startswith("PYTEST"):
            monkeypatch.delenv(name)
    for name, value in project.machine.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(project.machine.root)
    yield project
    try:
        with project.open() as team:
            assert [breach.problem for breach in team.breaches()] == []
        assert "Traceback" not in project.log()
    finally:
        project.close()


@pytest.fixture
def tied(project):
    project.tie("--check", CHECK)
    return project


@pytest.fixture
def ana(tied):
    """She only asks."""
    return tied.member("ana")


@pytest.fixture
def bo(tied):
    return tied.worker("bo")


@pytest.fixture
def cy(tied):
    return tied.worker("cy")
