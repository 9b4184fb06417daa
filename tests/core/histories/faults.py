"""What befalls machines, and the passing of time, as entries of the catalog."""

import os
import shutil

from core.histories import inside
from core.histories.catalog import CATALOG, DAY, HOUR, MINUTE, NothingToDo, entry
from core.histories.machine import Machine


def others(turn):
    return [machine for machine in turn.world.machines if machine is not turn.machine]


def befalls(turn, what):
    turn.world.tell(f"{turn.machine} {what}")
    turn.witness.troubled(turn.machine)


# Time


@entry(2)
def wait_a_little(turn):
    turn.world.tell("12 s pass")
    for _ in range(4):
        turn.world.tick(3)


@entry(2)
def wait_long(turn):
    turn.world.skip(turn.pick(3 * MINUTE, 11 * MINUTE, 21 * MINUTE, 31 * MINUTE, 13 * HOUR, 25 * HOUR))


@entry()
def sleep(turn):
    seconds = turn.pick(35, 60, HOUR, 30 * HOUR)
    befalls(turn, f"sleeps for {seconds} s")
    turn.machine.asleep_until = turn.world.now + seconds


@entry(2)
def act_with_a_wrong_clock(turn):
    machine, name = turn.machine, turn.pick("tell", "tell", "ask", "answer", "deliver", "end_a_run", "claim")
    machine.clock_error = turn.pick(1000 - machine.clock(), -40 * DAY, -HOUR, HOUR, 2 * DAY)
    befalls(turn, f"has its clock off by {machine.clock_error:.0f} s, for one operation")
    turn.witness.clocks_were_right = False
    try:
        CATALOG[name].play(turn)
    finally:
        machine.clock_error = 0


# Processes


@entry(2)
def crash(turn):
    name = turn.pick(*turn.machine.processes)
    turn.world.tell(f"{turn.machine} {name} crashes")
    turn.machine.kill(name)


@entry()
def note_a_crash(turn):
    """As a keeper does. By then the member may be running again, or may have left."""
    turn.call(turn.team.note_crash, turn.name(), turn.pick(None, "It keeps dying."))


@entry()
def crash_while_attaching(turn):
    turn.world.tell(f"{turn.machine} has a sender killed as it copies a file")
    inside.leave_copy(turn.team, turn.world.file)


@entry(2, machines=2)
def start_the_link(turn):
    """Again, or for the first time on a machine that joins late."""
    befalls(turn, "starts its link")
    turn.machine.start_link()
    turn.witness.came_back(turn.machine, knows=True)


# Disks


@entry(2)
def cut_the_power(turn):
    befalls(turn, "loses power")
    inside.cut_power(turn.team, turn.machine.synced)
    turn.machine.boot()
    turn.machine.synced = inside.log_length(turn.machine.team)
    turn.witness.came_back(turn.machine, knows=True)


@entry()
def fill_or_free_the_disk(turn):
    turn.machine.full = not turn.machine.full
    turn.machine.was_full = True
    befalls(turn, "has a full disk" if turn.machine.full else "has room again")
    inside.limit_disk(turn.team, turn.machine.full)


@entry()
def damage_an_attachment(turn):
    message = turn.team.show(turn.pick(*(id for id in inside.folders(turn.team) if turn.witness.has(turn.machine, id))))
    path = turn.pick(*(it.path for it in message.attachments if os.path.exists(it.path)))
    turn.witness.damaged.add(message.id)
    if turn.chance(0.6):
        turn.world.tell(f"{turn.machine} has the file of {message.id} shortened")
        os.chmod(path, 0o600)
        os.truncate(path, 1)
    else:
        turn.world.tell(f"{turn.machine} has the file of {message.id} deleted")
        os.unlink(path)


# The network


@entry(2, machines=2)
def partition(turn):
    seconds = turn.pick(5, 15, 30, 40 * MINUTE, 30 * HOUR)
    befalls(turn, f"is cut off for {seconds} s")
    turn.machine.cut_until = turn.world.now + seconds


@entry(2, basic=True, machines=2)
def come_back(turn):
    machine = turn.pick(*(it for it in turn.world.live if it.link and not it.online))
    turn.world.tell(f"{machine} comes back")
    was_long_asleep = not machine.running and machine.slept > 0
    machine.cut_until = 0
    machine.asleep_until = min(machine.asleep_until, turn.world.now + 35 * was_long_asleep)
    if machine.online:
        turn.witness.came_back(machine, knows=False)


@entry(machines=2)
def never_return(turn):
    if len(turn.world.live) < len(turn.world.machines) or turn.chance(0.5):
        raise NothingToDo
    befalls(turn, "is gone for good")
    turn.machine.dead = True
    turn.team.close()


@entry(machines=2)
def remove_a_machine(turn):
    """Mostly one that is gone. One that is not goes on running, unheard."""
    gone = [it for it in others(turn) if it.dead or turn.chance(0.15)]
    remove(turn.world, turn.machine, turn.pick(*filter(turn.machine.knows, gone)))


def remove(world, machine, other):
    world.tell(f"{machine} removes {other}")
    world.witness.troubled(machine)
    inside.forget(machine.team, other.id)
    machine.removed.add(other)
    machine.link.remotes.pop(other.id, None)  # In case its link cannot start again.
    machine.removed_credentials.add((other.id, other.link.credential.store))
    world.witness.look(machine)
    machine.start_link()


@entry()
def start_anew(turn):
    """The team's data is archived, and the machine joins again with an empty store."""
    old, world = turn.machine, turn.world
    if len(world.live) < len(world.machines) or old.full or turn.chance(0.6):
        raise NothingToDo
    for name in list(old.processes):
        old.kill(name)
    inside.kill(old.human)
    inside.silence(old.team, old.bell)
    keys = inside.column(old.team, "members")
    turn.call(old.team.archive)
    for key in keys:
        turn.witness.left(key)
    old.dead = True
    new = Machine(world, old.number, old.names, old.runs)
    new.id, new.family = old.id, old.family
    world.machines.append(new)
    new.boot()
    if old.link:
        new.start_link()


@entry()
def come_back_from_an_archive(turn):
    turn.call(turn.team.note_restored)


# Copies of a team's folder


@entry(2, machines=2)
def back_up(turn):
    machine = turn.machine
    if machine.full or not machine.link:
        raise NothingToDo
    turn.world.tell(f"{machine} is backed up")
    inside.back_up(turn.team, machine.home / "backup")


def copy_of(turn):
    old, world = turn.machine, turn.world
    if len(world.machines) > len(world.live) or len(world.machines) > 3 or not (old.home / "backup").exists():
        raise NothingToDo
    new = Machine(world, len(world.machines), old.names)
    new.family, new.removed = old.family, set(old.removed)
    shutil.copytree(old.home / "backup", new.home / "forex")
    world.machines.append(new)
    for machine in world.machines:
        if old in machine.removed:
            machine.removed.add(new)
    return new


@entry(2, machines=2)
def restore_a_backup(turn):
    """Its link knows a copy by its files. It cannot know a snapshot of the disk, and starts under the old key."""
    old, new = turn.machine, copy_of(turn)
    befalls(turn, f"is restored, as {new}")
    old.dead = True
    old.team.close()
    if turn.chance(0.5):
        new.id, new.runs, new.original = old.id, old.runs, old
        old.id = "none"
    new.boot()
    new.start_link()


@entry(machines=2)
def clone_a_backup(turn):
    new = copy_of(turn)
    turn.world.tell(f"{turn.machine} is cloned, as {new}")
    new.names = []
    new.boot()
    new.start_link()
