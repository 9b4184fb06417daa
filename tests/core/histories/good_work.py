"""What a member does who does everything right."""

from core.histories import inside, receiving, sending
from core.histories.catalog import entry
from core.histories.machine import AGENTS, GUEST, NAMES
from teammates.protocol.kinds import REQUESTS


@entry(4, basic=True)
def do_good_work(turn):
    work(turn, turn.pick(*turn.machine.names))


def work(turn, name):
    """One run of a good member: it answers each request that it has seen, unless that waits for another."""
    machine = turn.machine
    if name == GUEST or name not in inside.column(turn.team, "members"):
        return
    member = machine.member(name) if name in NAMES else machine.human
    if name in AGENTS:
        receiving.hand(turn, member, turn.call(member.take_mail, injects_while_running=True).deliveries, confirm=True)
        ids, text = turn.call(member.riders, new_run=True)
        ids += turn.call(member.unread_cards, 1000)
        turn.witness.handed(machine, member, ids, text)
        turn.call(member.mark_seen, ids)
        turn.call(member.as_human().mark_seen, ids)
    else:
        delivery = turn.call(member.recv, 0, notes=True)
        receiving.hand(turn, member, [delivery] if delivery else [], confirm=False)
    for id, kind, recipient, lane in inside.rows(turn.team, "open_mail"):
        if recipient == name and lane in ("active", "remind", "card"):
            actor = member.as_human() if lane == "card" else member
            with turn.world.trying(machine):  # Answering one may have ended another.
                if kind not in REQUESTS:
                    turn.witness.acts_on(actor, id)
                    turn.call(actor.resolve, id, "read")
                elif not inside.rows(turn.team, "awaits", id, name):
                    sending.reply(turn, actor, id, "answer")
    if name in AGENTS:
        turn.call(member.run_ended)


def work_as_the_guest(turn):
    guests, mail = turn.machine.guests, inside.rows(turn.team, "unproven", GUEST)
    if mail and GUEST not in inside.column(turn.team, "members"):
        turn.call(guests.admit, f"/mail/{GUEST}", turn.team.now())
    for id, kind in mail:
        turn.witness.read.add((id, GUEST))
        turn.call(guests.taken, GUEST, id, proven=True)
        if kind in REQUESTS:
            answer = inside.draft(turn.team.now(), None, "answer", "done", re=id)
            with turn.world.trying(turn.machine):
                turn.call(guests.say, GUEST, answer)
