"""Steps that many tests of worktrees take."""

from rig.project import SOON


def begin(asker, worker, text="Do it", **options):
    task = asker.ask(worker.name, text, "task", **options)
    worker.take(task)
    return task


def finish(asker, worker, task, files=None):
    """Answer a task, and return its change once that has landed."""
    worker.answer(task, files)
    change = asker.wait(task.id, SOON).change
    assert change.landed, change
    return change


def land(asker, worker, files):
    return finish(asker, worker, begin(asker, worker), files)


def paths_ever_committed(project):
    """On any branch."""
    return set(project.git("log", "--branches", "--format=", "--name-only").split())


def kept(project, path):
    """The file's text on each of the branches that keep stray work."""
    return [project.landed(path, branch) for branch in project.branches() if "/kept-" in branch]
