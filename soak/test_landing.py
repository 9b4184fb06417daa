"""Eight workers on two machines land many tasks, while they and the queues are killed. `TASKS` sets how many."""

import contextlib
import os
import random
import sys
import time
from collections import Counter

import psutil
import pytest

from demo.sandbox import ROOT, command_of, until
from landing.histories.ledger import WORK, checkout_of, commits_by_task, leave_unfinished_work, lines_at
from landing.stepped import clone
from rig.machines import Cluster
from rig.project import CHECK, FILES, Project
from teammates import Refused

pytestmark = pytest.mark.network

TASKS = int(os.environ.get("TASKS", 500))
WORKERS = 8
AT_ONCE = 16  # open tasks
STALL_SECONDS = 600  # in which some task must end
# What a task does, as `landing_worker.py` reads it.
SORTS = ["plain"] * 14 + ["conflicts"] * 3 + ["fails-once"] * 2 + ["fails-always"]


def test_each_task_lands_once_or_keeps_its_branch():
    dice = random.Random(0)
    with Cluster("mesh") as cluster, contextlib.ExitStack() as stack:
        first, second = Project(cluster.machine(), FILES), Project(cluster.machine(), files=None)
        projects = [stack.enter_context(contextlib.closing(project)) for project in (first, second)]
        remote = clone(first, second)
        passed = first.machine.root / "passed"  # the tree of each check that has passed
        checkouts = {}
        for project in projects:
            leave_unfinished_work(project)
            checkouts[project] = checkout_of(project)
            cluster.join(project.machine)
        ana = first.member("ana")
        check = f"{CHECK} && git rev-parse 'HEAD^{{tree}}' >> {passed}"
        first.tie("--check", check, "--remote", "origin")
        until(second.open().has_code, "the second machine to hear of the repository")
        second.tie("--check", check, "--remote", "origin")
        homes = {f"w{number}": projects[number % 2] for number in range(WORKERS)}
        workers = {name: start(name, project) for name, project in homes.items()}
        first.machine.knows(*workers)

        tasks, canceled, kills = {}, set(), 0
        began = moved_at = time.monotonic()
        ended = 0
        while ended < TASKS:
            waiting = ana.team.tasks(ended=0)
            if len(tasks) - len(waiting) > ended:
                ended, moved_at = len(tasks) - len(waiting), time.monotonic()
            assert time.monotonic() - moved_at < STALL_SECONDS, (waiting, ana.roster(), first.told_human())
            for _ in range(min(AT_ONCE - len(waiting), TASKS - len(tasks))):
                line = f"{WORK}{len(tasks)}"
                to = dice.choice([*workers, *["@dev"] * WORKERS])
                tasks[ana.ask(to, f"{line} {dice.choice(SORTS)}", "task", any=to == "@dev").id] = line
            name = dice.choice(list(workers))
            assert workers[name].poll() is None, f"{name} has died by itself"
            match dice.choice(["worker", "worker", "queue", "cancel", *["nothing"] * 2]):
                case "worker":
                    workers[name].kill()
                    workers[name].wait()
                    workers[name] = start(name, homes[name])
                    kills += 1
                case "queue":
                    kills += kill_queue(homes[name])
                case "cancel" if waiting and dice.random() < 0.3:
                    cancel(ana, dice.choice(waiting), homes, first, canceled)
            time.sleep(dice.uniform(0, 0.6))  # The faults must come at any moment.

        for project in projects:
            project.until_queue_ends()
        until(lambda: not any(it["backlog"] for it in second.run("net", "status")["machines"]), "the last records")
        for worker in workers.values():
            worker.kill()
            worker.wait()
        first.git("fetch", "-q", "--no-write-fetch-head", "--refmap=", "origin", f"{first.branch}:{first.branch}")
        states = check_tasks(ana, tasks, canceled, projects)
        tips = first.git("log", "--walk-reflogs", "--format=%T", first.branch, cwd=remote).split()
        assert tips and set(tips) <= set(passed.read_text().split())
        assert first.git("grep", "-E", "BAD|^[<=>]{7}", first.branch, status=None) == ""
        for project in projects:
            assert checkout_of(project) == checkouts[project]
            assert project.open().breaches() == []
            assert "Traceback" not in project.log()
        assert states["answered"] > TASKS / 2
        print(f"\n{dict(states)} with {kills} kills, on {len(tips)} tips, in {time.monotonic() - began:.0f} s")


def start(name, project):
    return project.machine.spawn([sys.executable, ROOT / "soak/landing_worker.py", name])


def kill_queue(project):
    """Its shell starts it again. Returns how many were killed."""
    queues = [it for it in project.queue_processes() if "/bin/sh" not in command_of(it)]
    for queue in queues:
        with contextlib.suppress(psutil.NoSuchProcess):
            queue.kill()
    return len(queues)


def cancel(ana, task, homes, first, canceled):
    """On the other machine a cancel may cross the landing, so only those that cannot are noted."""
    with contextlib.suppress(Refused):
        (worker,) = ana.cancel(task.id).receipts
        if homes.get(worker, first) is first:
            canceled.add(task.id)


def check_tasks(ana, tasks, canceled, projects):
    """Returns how many have ended in each way."""
    first = projects[0]
    commits = commits_by_task(first)
    on_branch = Counter(lines_at(first, first.branch))
    kept = {line for project in projects for line in lines_at(project, *project.branches())}
    states = Counter()
    for id, line in tasks.items():
        task = ana.show(id)
        (receipt,) = task.receipts.values()
        states[receipt.state] += 1
        answers = [it for it in ana.team.thread(id) if it.kind == "answer" and it.receipts and it.change]
        if id in commits:
            assert id not in canceled and on_branch[line] == 1, task
            assert [it.change.commit for it in answers if it.change.landed] == commits[id] == [task.change.commit], task
            assert receipt.state == "answered" or answers[0].late, task
        else:
            assert receipt.state != "answered" and line not in on_branch, task
            assert not (task.change and task.change.landed), task
            assert line in kept or not (task.change and task.change.proposal), task
    return states
