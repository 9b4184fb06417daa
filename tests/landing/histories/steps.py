"""All that may happen in a step of a history."""

import contextlib
import re

from core.local import DAY, HOUR, MINUTE
from landing.accidents import Killed, before_git, killed_as_branch_moves
from landing.histories.ledger import checkout_of, lines_in
from landing.histories.world import SHARED, NothingToDo
from rig.project import write
from teammates import TeamError
from teammates.api.codebase import Codebase
from teammates.protocol.repository import Planned
from teammates.protocol.states import RETRYABLE

STEPS = {}  # for each, its weight, whether every history has it, and how many machines it needs


def step(weight=1, basic=False, machines=1):
    def add(play):
        STEPS[play] = weight, basic, machines
        return play

    return add


# Asking


def send(world, asker=None, to=None, **options):
    asker = asker or world.ana
    to = to or world.pick(*world.workers, "@dev")
    task = asker.ask(to, f"Task {len(world.ledger.tasks)}", "task", any=to == "@dev", **options)
    note_task(world, task, world.homes.get(asker.name, world.first))


def at_work(world, name=None):
    """A worker who is in a run, with an open task in its folder. If it has none, it is sent one."""
    worker = world.workers[name] if name else world.worker()
    if not worker.member.pending():
        send(world, to=worker.name)
        world.carry()
    if not (worker.name in world.running and world.open_task_of(worker)):
        take(world, worker)
    if not world.open_task_of(worker):
        raise NothingToDo
    return worker


def note_task(world, task, project):
    world.ledger.tasks[task.id] = project
    world.story.append(f"  {task.id} from {task.sender} to {task.to}")


@step(3, basic=True)
def ask(world):
    send(world, priority=world.pick("normal", "normal", "high"))


@step(2)
def ask_after(world):
    send(world, after=[world.task()[0].id])


@step(2)
def ask_with_a_deadline(world):
    send(world, deadline=world.pick(30, 5 * MINUTE, 2 * HOUR))


@step(4)
def ask_for_a_part(world):
    """It may be for a task that has been proposed, or come after an earlier part."""
    worker = at_work(world) if world.chance(0.8) else world.worker()
    _, request = world.holds(worker)
    to = world.pick(*sorted(world.workers.keys() - {worker.name}), "@dev")
    earlier = [it.id for it in worker.member.team.tasks() if it.parent == request and it.sender == worker.name]
    with world.as_worker(worker):
        send(world, worker.member, to, parent=request, after=earlier[-1:] if world.chance(0.5) else [])


@step(2)
def send_an_item_of_a_plan(world):
    code = world.first.code
    earlier = [item.task for item in code.planned("plan.md") if item.state is None][-1:]
    item = Planned("plan.md", len(earlier) + 1, "An item", world.pick((), (SHARED,)))
    task = code.send_planned("human", "@dev", item, item.text, earlier if world.chance(0.3) else [], None)
    note_task(world, task, world.first)
    assert code.items_among([task.id]) == {task.id}
    for old, new in (("plan.md", "moved.md"), ("moved.md", "plan.md")):
        code.rename_plan(old, new)
        assert code.plans() == [new]


@step(2)
def cancel(world):
    task, project = world.task()
    project.human.cancel(task.id)
    world.story.append(f"  {task.id}, which has come to {project.code.change_of(task.id)}")
    note_call_off(world, task, project)


@step()
def supersede(world):
    task, project = world.task()
    send(world, supersedes=task.id)
    if project.state(task) == "superseded":
        note_call_off(world, task, project)


def note_call_off(world, task, project):
    (worker,) = project.team.show(task.id).receipts
    if world.homes.get(worker, project) is project and not world.was_parted:
        world.ledger.called_off.add(task.id)


@step(2)
def retry(world):
    if world.chance(0.3):
        world.later(DAY + HOUR)
    project = world.pick(*world.projects)
    tasks = [it for it in project.team.tasks() if it.receipts and project.state(it) in RETRYABLE]
    project.human.retry(world.pick(*tasks).id)


# Working


@step(5, basic=True)
def take(world, worker=None):
    free = [it for it in world.workers.values() if it.member.pending() and not world.open_task_of(it)]
    worker = worker or world.pick(*(free if free and world.chance(0.7) else world.workers.values()))
    world.running.discard(worker.name)
    with world.as_worker(worker):
        delivery = worker.member.recv(0)
    if delivery is None:
        raise NothingToDo
    world.running.add(worker.name)
    message = delivery.message
    world.story.append(f"  {worker.name} gets the {message.kind} {message.id}")
    if message.kind in ("task", "review"):
        assert world.holds(worker) == (message.kind, message.id)
    if message.kind == "task" and world.has_faults and world.chance(0.9):
        edit(world, worker)


@step(3, basic=True)
def edit(world, worker=None):
    """In a run, a worker edits whatever its folder holds. At other times a person may edit its own branch."""
    worker = worker or world.worker()
    purpose, _ = world.holds(worker)
    if worker.name not in world.running and not (purpose == "own" and world.chance(0.5)):
        raise NothingToDo
    task = world.open_task_of(worker)
    line = world.ledger.new_line(task and task.id)
    name = SHARED if world.chance(0.5) else f"{line}.txt"
    write(worker.folder, {name: f"{worker.read(name) or ''}{line}\n"})
    world.story.append(f"  {worker.name} writes {line} in {name}, for {task and task.id}")
    if world.chance(0.2):
        assert f"{line}.txt" not in Codebase(worker.member.team).being_edited(worker.name)  # it is not tracked


def add_file(world, name, text):
    worker = at_work(world)
    write(worker.folder, {name: text})
    propose(world, worker)


@step(3)
def fail_the_check(world):
    add_file(world, "bad.txt", "BAD\n")


@step()
def add_a_key(world):
    add_file(world, f"key-{len(world.story)}.p12", "secret\n")


@step()
def do_the_same_as_another(world):
    """Two tasks make one change, so the second finds that it is there."""
    for worker in world.workers.values():
        send(world, to=worker.name, priority="urgent")
    for worker in list(world.workers.values()):
        if worker.member.recv(0):
            world.running.add(worker.name)
            write(worker.folder, {"same.md": f"{len(world.ledger.tasks)}\n"})
            world.attempt(propose, worker)


def mend(worker):
    """Resolve conflicts by keeping both sides, and make the check pass."""
    (worker.folder / "bad.txt").unlink(missing_ok=True)
    for name in (SHARED, "same.md"):
        lines = (worker.read(name) or "").splitlines(keepends=True)
        if any(re.match("[<=>]{7}", line) for line in lines):
            write(worker.folder, {name: "".join(dict.fromkeys(it for it in lines if not re.match("[<=>]{7}", it)))})


def propose(world, worker):
    """It may be a second answer, or a late one."""
    purpose, task = world.holds(worker)
    if purpose != "task":
        raise NothingToDo
    lines = world.ledger.lines_of(task) & set(lines_in(worker.folder))
    with world.as_worker(worker):
        proposal = worker.member.reply("Done.", task)
    world.ledger.proposed[proposal.id] = lines
    world.story.append(f"  {worker.name} answers {task}")


@step(7, basic=True)
def answer(world, worker=None):
    worker = worker or world.worker()
    if worker.name in world.running and world.chance(0.8):
        mend(worker)
    propose(world, worker)


def reply(world, worker, *kinds):
    request = world.pick(*worker.member.pending())
    with world.as_worker(worker):
        worker.member.reply("Here.", request.id, world.pick(*kinds))
    world.story.append(f"  {worker.name} replies to {request.id}")


@step()
def answer_out_of_turn(world):
    """The task may never have been in the folder."""
    worker = world.worker()
    send(world, to=worker.name)
    world.carry()
    reply(world, worker, "answer")


@step(2)
def turn_down(world):
    reply(world, world.worker(), "reject", "fail")


@step(2)
def ask_the_human(world):
    worker = at_work(world)
    worker.member.ask("human", "Which?")
    world.attempt(take, worker)


@step(6, basic=True)
def give_a_verdict(world):
    members = [*(it.member for it in world.workers.values()), *(project.human for project in world.projects)]
    member, review = world.pick(*((it, asked) for it in members for asked in it.pending() if asked.kind == "review"))
    member.reply("Seen.", review.id, world.pick("approve", "approve", "approve", "changes", "reject"))


@step(2, basic=True)
def reply_as_the_human(world):
    human = world.pick(*world.projects).human
    human.reply("That one.", world.pick(*(it for it in human.pending() if it.kind == "question")).id)


@step(2)
def land(world):
    worker = world.worker()
    world.attempt(edit, worker)
    if not world.open_task_of(worker):  # it may take up what an ended task has left
        world.ledger.task_of |= dict.fromkeys(lines_in(worker.folder))
    with world.as_worker(worker):
        proposal = worker.member.land(world.pick("Edits", f"Edits, with those of {' '.join(world.ledger.tasks)}"))
    note_task(world, worker.member.show(proposal.re), world.homes[worker.name])


@step()
def set_aside(world):
    worker = world.worker()
    with world.as_worker(worker):
        worker.member.set_aside()


# The queue


def busy_queue(world):
    """A project whose queue has work. If none has, some workers make it."""
    if not any(project.code.waiting() for project in world.projects):
        for name in world.dice.sample(list(world.workers), world.pick(1, 2, 3)):
            with contextlib.suppress(NothingToDo):
                world.attempt(answer, at_work(world, name))
    return world.pick(*(project for project in world.projects if project.code.waiting()))


@step(7, basic=True)
def run_the_queue(world):
    project = busy_queue(world)
    with world.mortal(project.restart_queue, share=0.4, points=70):
        project.round()


@step(3, basic=True)
def get_in_the_queues_way(world):
    """Something happens while the check runs, or just before the branch moves."""
    project = busy_queue(world)
    others = [it for it in world.projects if it is not project]

    def meanwhile():
        world.attempt(world.pick(cancel, cancel, supersede, answer, take, leave_and_rejoin, turn_the_clock))
        world.carry()
        for other in others:
            other.round()

    with before_git(world.pick("read-tree", "push" if world.pair else "update-ref"), meanwhile):
        project.round()


@step(3, basic=True)
def kill_the_queue_as_it_lands(world):
    project = busy_queue(world)
    with contextlib.suppress(Killed), killed_as_branch_moves(has_moved=world.chance(0.5)):
        project.round()
    project.restart_queue()


@step()
def let_the_queue_end(world):
    project = world.pick(*world.projects)
    bell = project.code.register_queue()
    project.queue.tidy()
    project.code.retire_queue()
    bell.close()
    project.restart_queue()


@step()
def make_the_check_flaky(world):
    world.flake.touch()
    world.is_disturbed = True


@step()
def break_every_check_for_a_while(world):
    world.is_disturbed = True
    world.outage.touch()
    try:
        run_the_queue(world)
    finally:
        world.outage.unlink()


# The team


@step()
def restart_a_worker(world):
    world.restart(world.worker())


@step()
def leave_and_rejoin(world, has_queue_worked=False):
    worker = world.worker()
    worker.member.leave()
    if has_queue_worked:
        world.homes[worker.name].round()
    world.restart(worker)


@step()
def leave_while_the_queue_works(world):
    leave_and_rejoin(world, has_queue_worked=True)


@step()
def pause_or_resume(world):
    team = world.first.team
    team.pause(not team.is_paused() and world.chance(0.3))


@step(2)
def turn_the_clock(world):
    world.later(world.pick(40, 3 * MINUTE, 11 * MINUTE, 25 * MINUTE, DAY + HOUR))


@step()
def prune(world):
    project = world.pick(*world.projects)
    world.ledger.look(project)
    list(project.team.prune(project.team.now(), really=True))


@step(2)
def commit_as_the_user(world):
    project = world.pick(*world.projects)
    assert checkout_of(project) == world.ledger.checkouts[project]
    name, text = world.pick(("user.txt", "good"), ("user.txt", "good"), ("user.txt", "BAD"), (SHARED, "mine"))
    write(project.root, {name: f"first\n{text}-{len(world.story)}\n"})
    project.git("add", name)
    project.git("commit", "-q", "-m", "The user's work", "--", name)
    world.ledger.checkouts[project] = checkout_of(project)
    project.tie(**world.settings)


@step()
def set_another_reviewer(world):
    """Only the machine that tied the team may, so the others are given none."""
    review = world.pick("", "@review", "human", "cy")
    world.settings.pop("review", None)
    world.projects[0].tie(**world.settings, review=review)


@step()
def change_a_setting_of_git(world):
    project = world.pick(*world.projects)
    assert checkout_of(project) == world.ledger.checkouts[project]
    project.git("config", "alias.last", f"log -{len(world.story)}")
    world.ledger.checkouts[project] = checkout_of(project)
    project.queue.tidy()


# Several machines


@step(2, machines=2)
def part_or_meet(world):
    world.is_parted = not world.is_parted
    world.was_parted = True
    if world.is_parted:
        world.pair.wire.part("a")
    else:
        world.pair.wire.join("a", "b")


@step(3, machines=2)
def lose_the_remote(world):
    world.is_disturbed = True
    with world.pair.without_remote(), contextlib.suppress(TeamError):
        world.pick(run_the_queue, take, answer, turn_down)(world)


@step(3, machines=2)
def reject_a_push(world):
    world.is_disturbed = True
    project = busy_queue(world)
    world.pair.reject_pushes()
    try:
        project.round()
    finally:
        world.pair.reject_pushes(False)
