"""What is left after `team down`, an upgrade or an uninstall."""

import os
import shutil
import subprocess
import time
from contextlib import closing
from importlib import metadata
from pathlib import Path

import psutil
import pytest

import teammates
from demo.sandbox import alive, command_of, until
from hosts.wrens import wait_for_end
from hosts.wrens import wrens as wrens
from rig.project import Project, write


def install_anew(sandbox):
    """From now on the package is imported from a place of the test's own. Deleting that path uninstalls it."""
    package = sandbox.folder("site") / "teammates"
    package.symlink_to(Path(teammates.__file__).parent)
    sandbox.env["PYTHONPATH"] = str(package.parent)
    return package


def start_link(sandbox):
    sandbox.team("net", "start", "--mode", "mesh", "--listen", "127.0.0.1:0")
    [link] = [it for it in psutil.process_iter() if f"{sandbox.team_home}/default" in command_of(it)]
    return link


@pytest.mark.network
def test_down_names_what_is_still_running_and_those_commands_stop_it(wrens):
    sandbox = wrens.sandbox
    wrens.up("bo", "--headless")
    link = start_link(sandbox)
    wrens.run("amq", "start", "--root", sandbox.root / "amq")
    own = sandbox.spawn(["team", "run", "wren"], cwd=sandbox.folder("cy"))
    wrens.wait_for_start("cy", 1)
    done = wrens.run("down")
    left = {entry["what"]: entry["stop"] for entry in done["running"]}
    assert done["stopped"] == ["bo"]
    assert list(left) == ["cy, which `team up` did not start", "the link", "the AMQ bridge"]
    assert (alive(link), own.poll()) == (True, None)
    assert "Still running: cy, which" in sandbox.run(["team", "down", "cy"]).stdout
    for what in ("the link", "the AMQ bridge"):
        assert sandbox.run(left[what].split()).returncode == 0
    own.terminate()
    own.wait(60)
    assert wrens.run("down")["running"] == []
    until(lambda: not wrens.processes(), "everything to end")


def test_down_leaves_the_landing_queue_that_a_worker_started_and_names_it():
    with closing(Project()) as project:
        held = project.machine.root / "held"
        os.mkfifo(held)
        project.tie("--check", f"test ! -e new.txt || cat {held}")
        bo = project.worker("bo")
        task = project.member("lead").ask("bo", "Add a file.", "task")
        project.run("recv", "--as", "bo")
        write(bo.folder, {"new.txt": "new"})
        marked = {"TEAM_UP": project.open().root, "TEAM_NAME": "bo"}
        project.machine.team("reply", task.id, "Done.", env=marked, cwd=bo.folder)
        with held.open("w"):
            queue = project.queue_processes()
            [left] = [entry for entry in project.run("down")["running"] if "landing queue" in entry["what"]]
            assert queue and all(map(alive, queue))
            subprocess.run(left["stop"].split(), env=project.machine.env, check=True, capture_output=True)
            wait_for_end(*queue)


@pytest.mark.network
def test_after_an_uninstall_the_link_stops_and_a_dead_worker_stays_dead(wrens):
    package = install_anew(wrens.sandbox)
    wrens.up("bo", "--headless")
    link, keeper, worker = start_link(wrens.sandbox), wrens.keeper("bo"), wrens.worker("bo")
    wrens.team.engine.starts_link = False
    package.unlink()
    worker.kill()
    wait_for_end(keeper, link)
    assert wrens.log("bo").endswith("bo is not started again, since teammates has been uninstalled.\n")
    wrens.run("net", "stop")


def test_the_doctor_names_the_processes_from_before_an_upgrade(wrens):
    def older():
        return [(it["text"], it["fix"]) for it in wrens.run("doctor")["findings"] if it["check"] == "version"]

    wrens.up("bo", "--headless")
    pids = sorted([wrens.keeper("bo").pid, wrens.worker("bo").pid])
    wrens.team.close()  # or this process would be named too
    assert older() == []
    [record] = [path.locate() for path in metadata.files("teammates") if path.name == "RECORD"]
    newer = shutil.copytree(record.parent, wrens.sandbox.folder("site") / record.parent.name)
    os.utime(newer / "RECORD", (time.time() + 60,) * 2)
    text = f"bo (process {pids[0]}, {pids[1]}) began before this version was installed, so it runs an older one"
    assert older() == [(text, "team --team default down; team --team default up")]
