"""The faults stop and everyone does good work, until every request has ended. Then the promises must have been kept."""

from core.local import HOUR, MINUTE
from landing.histories import steps
from landing.histories.ledger import checkout_of, commits_by_task, lines_at, lines_in

_IDLE_SECONDS = (3 * MINUTE, 11 * MINUTE, *[25 * MINUTE] * 3, *[25 * HOUR] * 9)  # members may wait for each other


def drain(world):
    world.has_faults = False
    world.flake.unlink(missing_ok=True)
    if world.is_parted:
        world.pair.wire.join("a", "b")
    for project in world.projects:
        project.team.pause(False)
        project.restart_queue()
    for worker in list(world.workers.values()):
        if world.homes[worker.name].team.profile(worker.name).status == "blocked":
            world.restart(worker)  # or it would pause before it tried its folder again
    for seconds in _IDLE_SECONDS:
        for _ in range(100):
            if not _all_work(world):
                break
        if not _open_requests(world):
            assert not any(project.code.can_move(kept=()) for project in world.projects if _is_quiet(project))
            return
        world.story.append(f"idle for {seconds} s")
        world.later(seconds)
    raise AssertionError(f"These never end: {_open_requests(world)}")


def _open_requests(world):
    return [task for project in world.projects for task in project.team.tasks(ended=0)]


def _is_quiet(project):
    return all(member.status != "working" for member in project.team.roster())


def _all_work(world):
    """True if anything has happened."""
    before = [project.team.last_event() for project in world.projects]
    for worker in world.workers.values():
        _work(world, worker)
        world.carry()
    for project in world.projects:
        for request in project.human.pending():
            project.human.reply("Yes.", request.id, "approve" if request.kind == "review" else "answer")
        project.drain()
        assert project.code.waiting() == [], project.code.trouble()
        world.carry()
    return before != [project.team.last_event() for project in world.projects]


def _work(world, worker):
    world.attempt(steps.take, worker)
    purpose, request = world.holds(worker)
    if purpose == "own":
        worker.member.set_aside()
    elif request in [it.id for it in worker.member.pending()] and worker.name in world.running:
        if purpose == "review":
            worker.member.reply("Good.", request, "approve")
        else:
            steps.mend(worker)
            world.attempt(steps.propose, worker)


def check(world):
    for project in world.projects:
        project.code.branches().tip()  # with a remote, this fetches it
        project.queue.tidy()
        world.ledger.look(project)
        assert checkout_of(project) == world.ledger.checkouts[project]
    _check_tips(world)
    _check_tasks(world)
    _check_nothing_is_lost(world)


def _check_tips(world):
    git = world.pair.git if world.pair else world.first.git
    tips = git("log", "--walk-reflogs", "--format=%T", world.first.branch).split()
    passed = {tree for project in world.projects for tree, has_passed in project.checks if has_passed}
    assert tips and set(tips) <= passed
    assert git("grep", "-E", "BAD|^[<=>]{7}", *tips, status=None) == ""


def _check_tasks(world):
    ledger, project = world.ledger, world.first
    commits = commits_by_task(project)
    on_branch = set(lines_at(project, project.branch))
    assert not ledger.called_off & commits.keys()
    for id, (task, answers) in ledger.last_seen.items():
        (receipt,) = task.receipts.values()
        change = task.change
        in_time = [it for it in answers if not it.late]
        assert len(in_time) == (receipt.state == "answered" and task.sender != "guard"), task
        if change and change.landed:
            assert ledger.proposed.get(change.proposal, set()) <= set(lines_at(project, change.commit)), task
            assert change.into_parent or change.commit in commits[id], task
        if receipt.state == "answered" and not change.into_parent:
            assert change.landed or change.is_empty, task
            assert ledger.proposed.get(change.proposal, set()) <= on_branch, task
        if world.was_parted:  # a task may then have had a worker on each machine
            continue
        assert len(commits.get(id, [])) <= 1, task
        if id in commits:
            assert any(it.id == task.change.proposal for it in answers) or task.sender in ("guard", *world.workers), (
                task
            )
        elif not (change and change.into_parent and receipt.state == "answered"):
            assert not ledger.lines_of(id) & on_branch, task


def _check_nothing_is_lost(world):
    kept = {line for project in world.projects for line in lines_at(project, *project.branches())}
    kept.update(line for worker in world.workers.values() for line in lines_in(worker.folder))
    assert world.ledger.task_of.keys() - kept == set()
