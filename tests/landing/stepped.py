"""A project whose landing queue runs in this process, a round at a time, on a clock that a test turns.

Git, the store and the check are as real as in `project.py`. Several of these share a bare repository and a `Wire`.
"""

import contextlib
import os
from functools import partial
from unittest.mock import patch

from core.local import LocalTeam, Wire, breaches
from rig.project import CHECK, FILES, Project
from teammates import Team
from teammates.api.codebase import Codebase
from teammates.repo import checking, settings, tying
from teammates.repo.queue import Queue
from teammates.repo.settings import Settings


class Stepped(Project):
    def __init__(self, files=FILES):
        super().__init__(files=files)
        self.local = LocalTeam(self.machine.team_home)
        self.local.set_engines(starts_queue=False, starts_link=False)
        self.team = self.local.team
        self.code = Codebase(self.team)
        self.human = self.member("human")
        self.checks = []  # the tree of each run of the check, and whether it passed
        self.during_checks = []  # what happens while each of the next checks runs
        self.restart_queue()

    def open(self):
        return self.local.open()

    def close(self):
        super().close()
        self.local.close()

    def tie(self, check=CHECK, **given):
        """What `team repo` does."""
        on_our_clock = partial(Team, clock=lambda: self.local.now, start_link=False)
        checkout = settings.checkout_at(str(self.root))
        with patch.object(tying, "Team", on_our_clock), self._watching_checks():
            return tying.tie("t", str(self.local.home), checkout, Settings(check, **given), lambda _: None, False)

    # The queue

    def restart_queue(self):
        self.queue = Queue(self.code)

    def round(self):
        """One round. False if the queue would now sleep."""
        proposals = self.code.waiting()
        with self._watching_checks():
            return bool(proposals) and self.queue.work(proposals) == 0

    def drain(self):
        for _ in range(100):
            if not self.round():
                return
        raise AssertionError(f"The queue never rests: {self.code.waiting()}")

    @contextlib.contextmanager
    def _watching_checks(self):
        def check(folder, commit, *more):
            result = _CHECK(folder, commit, *more)
            self.checks.append((folder.branches.tree_of(commit), result.passed))
            if self.during_checks:
                self.during_checks.pop(0)()
            return result

        with patch.object(checking, "check", check):
            yield

    # What a test looks at

    def later(self, seconds):
        self.local.now += seconds
        self.team.roster()  # timers fire

    def state(self, request, name=None):
        return self.local.state(request, name)

    def change(self, task):
        return self.code.change_of(task.id)

    def commits_of(self, task):
        """The commits on the team's branch that name a task."""
        return self.git("log", "--format=%H", f"--grep=^Team-Task: {task.id}$", self.branch).split()

    def kept(self, task, path):
        """A file's text on a task's own branch."""
        return self.landed(path, f"team/t/task-{task.id}")

    def answers_to(self, task):
        """The answers that have been sent to a task's asker."""
        return [it for it in self.team.thread(task.id) if it.kind == "answer" and it.re == task.id and it.receipts]

    def faults(self):
        """The invariants that the store breaks, and the timers and records that the engine has passed over."""
        return breaches(self.local) + [it.detail for it in self.team.events() if it.event in ("fault", "dropped")]


_CHECK = checking.check


@contextlib.contextmanager
def stepped(files=FILES):
    """This process takes the sandbox's environment meanwhile, since its members run git."""
    with contextlib.closing(Stepped(files)) as project:
        ours = {name: value for name, value in os.environ.items() if name.startswith("PYTEST")}
        with patch.dict(os.environ, ours | project.machine.env, clear=True), contextlib.chdir(project.machine.root):
            yield project
            assert project.faults() == []


def clone(first, second):
    """Give two projects one repository, through a bare one on the disk, and return the path of that."""
    remote = first.machine.root / "remote.git"
    first.git("clone", "-q", "--bare", "-c", "core.logAllRefUpdates=true", ".", remote)
    first.git("remote", "add", "origin", remote)
    second.git("clone", "-q", remote, ".")
    return remote


class Pair:
    """Two machines of one team, `a` and `b`. Neither has been tied."""

    def __init__(self, a, b):
        self.a, self.b = a, b
        self.remote = clone(a, b)
        self.wire = Wire(a.local, b.local)

    def tie(self, **given):
        for project in (self.a, self.b):
            project.tie(remote="origin", **given)
            self.wire.flush()

    def git(self, *words, **options):
        """Git in the remote."""
        return self.a.git(*words, cwd=self.remote, **options)

    def reject_pushes(self, really=True):
        hook = self.remote / "hooks/pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text("#!/bin/sh\necho The branch is protected. >&2\nexit 1\n" if really else "#!/bin/sh\n")
        hook.chmod(0o755)

    @contextlib.contextmanager
    def without_remote(self):
        away = self.remote.rename(self.remote.with_name("away"))
        try:
            yield
        finally:
            away.rename(self.remote)


@contextlib.contextmanager
def pair(files=FILES):
    with stepped(files) as a, contextlib.closing(Stepped(files=None)) as b:
        yield Pair(a, b)
        assert b.faults() == []


@contextlib.contextmanager
def small_team():
    """A project that is tied, on which `ana` asks and `bo` has a worktree."""
    with stepped() as project:
        project.tie()
        project.ana, project.bo = project.member("ana"), project.worker("bo")
        project.checks.clear()
        yield project


def propose(project, files, worker=None, **options):
    """ana sends a task, and its worker answers with these files."""
    worker = worker or project.bo
    task = project.ana.ask(worker.name, f"Write {', '.join(files)}", "task", **options)
    worker.do(task, files)
    return task


def assert_landed_once(project, task, path):
    (commit,) = project.commits_of(task)
    (answer,) = project.answers_to(task)
    assert (project.state(task), answer.change.landed, answer.change.commit) == ("answered", True, commit)
    assert project.landed(path, commit) and project.change(task).returns == 0
