"""The ledger knows what was really done, whatever the store says. Each piece of work is a line of its own in a file."""

import hashlib
from collections import defaultdict

from rig.project import write
from teammates.protocol.names import HERE

WORK = "work-"  # what such a line begins with


class Ledger:
    def __init__(self):
        self.task_of = {}  # for each line, the task that it was written for; None if any may land it
        self.tasks = {}  # by id, the machine that accepted each
        self.proposed = {}  # by the answer's id, the lines of its task that were in the folder
        self.called_off = set()  # before their own machine began to land them
        self.last_seen = {}  # each task and its answers, since they may be pruned
        self.checkouts = {}

    def new_line(self, task):
        line = f"{WORK}{len(self.task_of)}"
        self.task_of[line] = task
        return line

    def lines_of(self, task):
        return {line for line, its_task in self.task_of.items() if its_task == task}

    def look(self, project):
        for task in project.team.messages():
            if task.kind == "task" and task.origin == HERE:
                self.last_seen[task.id] = project.team.show(task.id), project.answers_to(task)


def lines_in(folder):
    return [line for path in folder.glob("*.txt") for line in path.read_text().split() if line.startswith(WORK)]


def lines_at(project, *commits):
    return project.git("grep", "-h", f"^{WORK}", *commits, status=None).split() if commits else []


def commits_by_task(project):
    found = defaultdict(list)
    listing = "--format=%H %(trailers:key=Team-Task,valueonly,separator=%x20)"
    for line in project.git("log", listing, project.branch).splitlines():
        commit, *tasks = line.split()
        for task in tasks:
            found[task].append(commit)
    return dict(found)


def leave_unfinished_work(project):
    write(project.root, {"b.txt": "stashed\n"})
    project.git("stash", "-q")
    write(project.root, {"a.txt": "staged\n"})
    project.git("add", "a.txt")
    write(project.root, {"b.txt": "not staged\n", "untracked.md": "mine\n"})


def checkout_of(project):
    """A digest of each of the user's files, and of their index, HEAD, branch, stash and settings."""
    files = [path for path in project.root.rglob("*") if path.is_file() and ".git" not in path.parts]
    own = ("index", "HEAD", "config", "refs/heads/main", "refs/stash", "logs/refs/stash", "logs/HEAD")
    files += [project.root / ".git" / name for name in own]
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
