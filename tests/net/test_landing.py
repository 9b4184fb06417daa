"""Work lands between machines that reach each other only through a forwarder."""

import contextlib

import pytest

from demo.sandbox import until
from demo.script import WAIT_SECONDS as SOON
from landing.stepped import clone
from rig.machines import Cluster
from rig.project import CHECK, Project, write


@pytest.mark.long
def test_a_task_lands_through_a_forwarder_that_is_away_when_it_is_answered(network):
    with Cluster("mesh", network) as cluster:
        (server,) = cluster.add(1)
        here = cluster.enter_context(contextlib.closing(Project(cluster.machine())))
        there = cluster.enter_context(contextlib.closing(Project(cluster.machine(), files=None)))
        remote = clone(here, there)
        for project in (here, there):
            project.machine.refuse_callers()
            cluster.join(project.machine)
            project.tie("--check", CHECK, "--remote", "origin")
        here.run("join", "--as", "ana")
        folder = there.run("join", "--as", "bo", "--worktree")["folder"]
        here.machine.knows("bo")
        assert any(it["via"] for it in here.run("net", "status")["machines"])

        task = here.run("ask", "bo", "Write it", "--kind", "task", "--as", "ana")["id"]
        there.run("recv", "--as", "bo", "--timeout", SOON)
        server.team("net", "stop")
        write(folder, {"bo.txt": "bo"})
        there.run("reply", "Done.", "--as", "bo")
        until(lambda: here.git("show", f"{here.branch}:bo.txt", cwd=remote, status=None), there.log)
        until(lambda: "1 message waits" in str(there.machine.problems()), there.machine.problems)

        server.team("net", "start")
        change = here.run("wait", task, "--as", "ana", "--timeout", SOON)["change"]
        assert (change["landed"], change["check"], change["files"]) == (True, "passed", ["bo.txt"])
        assert here.git("log", "--format=%H", f"--grep={task}", here.branch, cwd=remote) == change["commit"]
        until(lambda: here.machine.findings() == there.machine.findings() == [], here.machine.findings)
