"""The end of a history: the faults stop, and everything must come right."""

from pathlib import Path

from core.histories import faults, inside, receiving
from core.histories.catalog import HOUR, Turn
from core.histories.good_work import work, work_as_the_guest
from core.histories.machine import AGENTS, GUEST, LABELS, NAMES, SCRIPT
from core.histories.world import HEARTBEAT
from teammates.protocol.kinds import REQUESTS

ENDINGS = ("crashes", "stops", "outage", "cooperation", "cooperation")
PATIENCE = 10  # heartbeats with no progress; more than it takes to find a machine again and catch up


def finish(world, ending):
    world.tell(f"The faults stop, and the end is: {ending}")
    stop_the_faults(world)
    if ending == "cooperation":
        cooperate(world)
    else:
        leave_it_to_the_timers(world, ending)
    come_to_rest(world)
    for machine in world.live:
        world.witness.look(machine)
    world.witness.check_agreement()
    check_that_mail_has_arrived(world)
    check_that_askers_know(world)


def stop_the_faults(world):
    world.loss = world.latency = 0
    world.timers_first = False
    for machine in world.live:
        machine.asleep_until = machine.cut_until = 0
        machine.full = False
        inside.limit_disk(machine.team, False)
        world.witness.troubled(machine)
    for machine in world.live:
        if machine.link is None and any(it.link for it in world.machines):
            with world.trying(machine):
                machine.start_link()
    come_to_rest(world)
    world.witness.look()
    for machine in world.live:
        with world.trying(machine):
            if machine.team.is_paused():
                world.call(machine.team.pause, False)
            team = machine.team.budget()["team"]
            if (team["cap"], team["token_cap"]) != (None, None):
                world.call(machine.team.budget, cost=-1, tokens=-1)


def on_the_way(world):
    """The pairs of machines that should be in step, and are not."""
    return [
        (machine, other)
        for machine in world.live
        if machine.link
        for busy in [inside.column(machine.team, "busy_with")]
        for other in world.live
        if other is not machine and machine.talks_to(other) and (other.id in busy or not machine.reaches(other))
    ]


def come_to_rest(world):
    world.tick(0)
    for _ in range(PATIENCE):
        if not on_the_way(world):
            return
        world.tick(HEARTBEAT)


def still(world, question):
    return [(machine, *row) for machine in world.live for row in inside.rows(machine.team, question)]


# Nobody helps


def leave_it_to_the_timers(world, ending):
    """Every process crashes or stops; or the agents stay, and every call of their models fails."""
    for machine in world.live:
        machine.kill("human")
        for name, member in list(machine.processes.items()):
            if ending == "outage" and name in AGENTS:
                with world.trying(machine):
                    wake_up(world, member)
                continue
            if ending == "stops":
                with world.trying(machine):
                    world.call(member.close)
            machine.kill(name)
    idle_days, left = 0, still(world, "open_requests")
    while left and idle_days < 6:  # A request from a label's queue has three attempts, and a clock was two days off.
        for machine in world.live:
            for agent in list(machine.processes.values()):
                with world.trying(machine):
                    fail_again(Turn(world, machine, world.random), agent)
        world.skip(25 * HOUR)
        world.witness.look()
        before, left = left, still(world, "open_requests")
        idle_days = 0 if len(left) < len(before) else idle_days + 1
    for machine, id, kind, recipient, lane in left:
        world.witness.breach("never_ends", f"On {machine}, the {kind} {id} to {recipient} stays open ({lane}).")


def fail_again(turn, agent):
    if deliveries := turn.call(agent.take_mail, injects_while_running=True).deliveries:
        receiving.hand(turn, agent, deliveries, confirm=True)
        turn.call(agent.run_failed, "no route to the provider", failure="outage")


def wake_up(world, agent):
    world.call(agent.team.budget, member=agent.name, cost=-1, tokens=-1)
    world.call(agent.auto, "on")
    world.call(agent.blocked, None)
    world.call(agent.run_started, by_human=True)
    world.call(agent.run_ended)


# Everyone helps


def cooperate(world):
    """Everyone answers all that comes. No timer helps here, so a deadlock shows."""
    part_for_good(world)
    for machine in world.live:
        for name in (*inside.column(machine.team, "person"), GUEST):
            with world.trying(machine):
                world.call(machine.team.budget, member=name, cost=-1, tokens=-1)
        for name in NAMES:
            with world.trying(machine):
                return_to_work(world, machine, name)
    idle, left = 0, still(world, "open_mail")
    for _ in range(300):
        if not left or idle == PATIENCE:
            break
        for machine in world.live:
            with world.trying(machine):
                if any(lane in ("held", "braked") for there, *_, lane in left if there is machine):
                    machine.kill("human")  # each command is a new process, and a copy may have taken the old one's name
                    world.call(machine.human.allow)
                work_as_the_guest(Turn(world, machine, world.random))
        addressed = [(machine, recipient) for machine, _, _, recipient, _ in left]
        for machine, name in dict.fromkeys(still(world, "members") if idle else addressed):
            with world.trying(machine):
                work(Turn(world, machine, world.random), name)
        world.tick(HEARTBEAT if idle else 0)
        before, left = left, still(world, "open_mail")
        idle = idle + 1 if left == before else 0
    for machine, id, kind, recipient, lane in left:
        rule = "deadlock" if kind in REQUESTS else "never_delivered"
        world.witness.breach(rule, f"On {machine}, the {kind} {id} to {recipient} stays open ({lane}).")


def part_for_good(world):
    """The humans remove each machine that is gone, and one that was removed anywhere is removed everywhere."""
    outcasts = {other for machine in world.live for other in machine.removed}
    for machine in world.live:
        for other in world.machines:
            if machine.knows(other) and (other.dead or outcasts & {machine, other}):
                with world.trying(machine):
                    faults.remove(world, machine, other)
    come_to_rest(world)


def return_to_work(world, machine, name):
    """A member starts where its name is; if it is nowhere, on the first machine that misses it."""
    if name not in inside.column(machine.team, "members"):
        machine.kill(name)
        if any(it.name == name and not it.local and not it.why for it in machine.team.roster()):
            return
        machine.start(name, takeover=True)
        world.tick(0)
    with world.trying(machine):
        world.call(machine.member(name).label, add=LABELS[name])  # An evicted process stops here.
    member = machine.member(name)
    if name == SCRIPT:
        world.call(machine.team.budget, member=name, cost=-1, tokens=-1)
        work(Turn(world, machine, world.random), name)
    else:
        wake_up(world, member)


# What must hold at last


def check_that_mail_has_arrived(world):
    witness, whole = world.witness, world.file.read_bytes()
    for machine, other in on_the_way(world):
        witness.breach("stuck", f"Mail between {machine} and {other} does not move.")
    for machine, id, there in still(world, "not_arrived"):
        hears_all = all(machine.talks_to(it) for it in world.machines)  # Else it may not know where a name has gone.
        if hears_all and any(it.id == there for it in world.live):
            witness.breach("never_arrives", f"{id} from {machine} stays `sent`.")
    for machine in world.live:
        for id in (witness.stored[machine].keys() & witness.sent.keys()) - witness.damaged:
            for file in machine.team.show(id).attachments if witness.sent[id].message.attachments else ():
                is_whole = not file.missing and Path(file.path).read_bytes() == whole
                # A restored sender's repeat brings no files if the first was pruned while they were on their way.
                may_miss = machine.was_full or (id, machine) in witness.pruned
                witness.expect(is_whole or (file.missing and may_miss), "file_differs", f"{file} is not whole.")
        check_order(world, machine)


def check_order(world, machine):
    """A sender's notes keep their order, as long as the name that they are for stays where it is."""
    last = {}
    for id, recipient in inside.rows(machine.team, "first_notes"):
        if sent := world.witness.sent.get(id):
            line, place = (sent.machine, sent.message.author, recipient), list(world.witness.sent).index(id)
            world.witness.expect(last.get(line, -1) < place, "out_of_order", f"{id} has come late to {machine}.")
            last[line] = place


def check_that_askers_know(world):
    """Wherever an asker's name now lives, it was handed a closing reply or notice, or one is waiting."""
    witness = world.witness
    knows = witness.learned | {(request, asker) for _, request, asker in still(world, "endings_waiting")}
    homes = still(world, "members")
    still_open = {id for _, id, *_ in still(world, "open_requests")}
    there = {machine.id for machine in world.live}
    unsent = [(machine, id) for machine, id, to in still(world, "not_arrived") if to not in there]
    on_its_way = {request for machine, id in unsent for request in inside.column(machine.team, "closes", id)}
    ended = {id for _, id, *_ in witness.outcomes}
    canceled = {id for (_, id, *_), (outcome, _) in witness.outcomes.items() if outcome == "canceled"}
    for id, (origin, request, _) in witness.sent.items():
        if request.kind not in REQUESTS or id in witness.excused | still_open or (id, request.author) in knows:
            continue
        if id in canceled and (request.parent or request.re):  # It ended with the asker's own work.
            continue
        home, *rivals = [machine for machine, key in homes if key == request.author] or [None]
        if home is None or rivals:  # Machines that have parted may each have a member of that name.
            continue
        if id in on_its_way and witness.disputes(request.author, home):
            continue
        worker_can_tell = any(id in witness.taken_on[it] and home.talks_to(it) for it in world.live)
        if home.talks_to(origin) or (origin.dead and id not in ended and worker_can_tell):
            witness.breach("asker_never_knows", f"{request.sender}, on {home}, never learns how {id} ended.")
