"""Every operation that changes a store, as an entry of the catalog."""

import asyncio
from typing import get_args

from core.histories import inside
from core.histories.catalog import entry
from core.histories.machine import GUEST, LABEL, NAMES
from teammates.protocol.kinds import CLOSING, PRIORITIES, WORK
from teammates.protocol.states import Failure

MINUTE, HOUR, DAY = 60, 3600, 86400
GLOBS = ("src/**", "src/*.py", "src/a.py", "**/a.*", "docs", "docs/a.md")

# Sending


def address(turn):
    return turn.pick(turn.name(), turn.name(), turn.name(), turn.pick(f"@{LABEL}", "*", "bo,cy", None))


def send(turn, member=None, kind=None, to=None, **options):
    member, kind = member or turn.member(), kind or turn.pick(*WORK)
    text = f"{turn.words(member, 'body')} {len(turn.witness.sent)} " + "x" * turn.pick(0, 0, 0, 1500)
    method = member.send if turn.chance(0.1) else member.ask if kind in WORK else member.tell
    if turn.chance(0.2):
        options["priority"] = turn.pick(*PRIORITIES)
    if turn.chance(0.05):
        options |= {"subject": turn.words(member, "subject"), "thread": "plans", "if_online": turn.chance(0.5)}
    values = to or address(turn), text, kind
    options["yes"] = turn.chance(0.9)
    message = turn.call(method, *values, **options)
    turn.witness.accepted(turn.machine, member, message, text)
    if "supersedes" in options:
        turn.witness.called_off(member, options["supersedes"])
    return message, method, values, options


@entry(8, basic=True)
def ask(turn):
    send(turn)


@entry(2, basic=True)
def tell(turn):
    send(turn, kind=turn.pick("note", "note", "fyi"))


@entry(2)
def ask_with_a_deadline(turn):
    send(turn, deadline=turn.pick(5, 15, 10 * MINUTE, 2 * DAY))


@entry(3)
def ask_anyone(turn):
    send(turn, to=f"@{LABEL}", any=True, deadline=turn.pick(None, None, 10 * MINUTE))


@entry(3)
def ask_after(turn):
    needed = [turn.message(WORK) for _ in range(turn.pick(1, 1, 2))]
    pooled = {"to": f"@{LABEL}", "any": True} if turn.chance(0.2) else {}
    member = turn.pick(turn.owner(needed[0]), turn.member())
    send(turn, member, after=[it.id for it in needed], deadline=turn.pick(None, None, 15), **pooled)


@entry(2)
def ask_under_a_parent(turn):
    member, parent = turn.worker()
    turn.witness.acts_on(member, parent)
    send(turn, member, parent=parent)


@entry(2)
def attach_a_file(turn):
    send(turn, kind=turn.pick("task", "note"), attach=[turn.world.file])


@entry(2)
def supersede(turn):
    old = turn.message()
    send(turn, turn.owner(old), turn.pick("task", "note"), supersedes=old.id)


@entry(2)
def decide(turn):
    send(turn, kind="decision", to=turn.pick("*", turn.name()))


@entry(2)
def decide_anew(turn):
    if not any(it.message.kind == "decision" for it in turn.witness.sent.values()):
        decide(turn)
        turn.witness.look(turn.machine)
    send(turn, kind="decision", to=turn.pick("*", turn.name()), supersedes=turn.message(["decision"]).id)


@entry(2)
def send_with_an_id(turn):
    """A first use of the id, a repeat of that send, or another message under the same id."""
    member, key = turn.member(), turn.pick("one", "two")
    first = turn.witness.first_sends.get((turn.machine, member.name, key))
    if first is None:
        sent = send(turn, member, turn.pick("task", "note"), id=key)
        turn.witness.first_sends[turn.machine, member.name, key] = sent, member.by_human
    elif turn.chance(0.6):
        (message, method, values, options), member.by_human = first
        again = turn.call(getattr(member, method.__name__), *values, **options)
        turn.witness.accepted(turn.machine, member, again, message.body)
        turn.witness.expect(again.id == message.id, "doubled", f"Repeating {message.id} has sent {again.id} too.")
    else:
        send(turn, member, id=key)


# Replies


def reply(turn, member, id, kind, **options):
    text = turn.witness.secret() if kind == "answer" else turn.words(member, kind)
    turn.witness.acts_on(member, id)
    message = turn.call(member.reply, text, id, kind, **options)
    turn.witness.accepted(turn.machine, member, message, text)


@entry(5, basic=True)
def answer(turn):
    reply(turn, *turn.worker(), "answer", attach=[turn.world.file] * turn.chance(0.05))


@entry(2)
def turn_down(turn):
    reply(turn, *turn.worker(), turn.pick("reject", "reject", "fail"))


@entry(2)
def report_progress(turn):
    reply(turn, *turn.worker(), "update")


@entry(2)
def ask_back(turn):
    reply(turn, *turn.worker(), "clarify")


@entry()
def reply_without_an_id(turn):
    reply(turn, turn.member(), None, turn.pick(*CLOSING), to=turn.pick(None, turn.name()))


@entry(2)
def update_the_worker(turn):
    request = turn.request()
    reply(turn, turn.owner(request), request.id, "update")


@entry(2)
def resolve(turn):
    member, id = turn.worker() if turn.chance(0.8) else (turn.member(), turn.any_id())
    turn.witness.acts_on(member, id)
    turn.call(member.resolve, id, turn.words(member, "reason"))


# Overruling


def cancel(turn, member, id):
    turn.call(member.cancel, id, turn.pick(None, turn.words(member, "reason")))
    turn.witness.called_off(member, id)


@entry(3)
def cancel_a_request(turn):
    request = turn.request()
    cancel(turn, turn.owner(request), request.id)


@entry(2)
def cancel_anything(turn):
    message = turn.team.show(turn.any_id())
    cancel(turn, turn.owner(message), message.id)


@entry(2)
def retry(turn):
    request = turn.request()
    revived = turn.call(turn.owner(request).retry, turn.pick(request.id, request.id, None))
    turn.witness.revived(it.id for it in revived)
    turn.pick(*revived)


@entry(2)
def allow(turn):
    held = turn.pick(*turn.team.held())
    turn.call(turn.pick(turn.machine.human, turn.member()).allow, turn.pick(held.id, None))


@entry(2)
def pause_or_resume(turn):
    turn.call(turn.team.pause, turn.chance(0.4))


@entry()
def set_the_brake(turn):
    turn.call(turn.team.budget, wakes=turn.pick(0, 1, 1, 100))


@entry()
def cap_the_cost(turn):
    turn.call(turn.team.budget, member=turn.name(), cost=turn.pick(0, 1, -1))


@entry(2)
def prune(turn):
    before = turn.team.now() - turn.pick(0, 0, 5, 10 * MINUTE, 12 * HOUR, 30 * DAY)
    turn.witness.prune(turn.machine, before, really=turn.chance(0.9))


# Receiving


def hand(turn, member, deliveries, confirm):
    for delivery in deliveries:
        turn.witness.delivered(turn.machine, member, delivery)
    ids = turn.machine.unconfirmed.setdefault(member.name, [])
    ids += [id for delivery in deliveries for id in delivery.ids]
    if confirm and ids:
        turn.call(member.confirm, ids.copy())
        ids.clear()


@entry(8, basic=True)
def deliver(turn):
    agent = turn.agent()
    hand(turn, agent, turn.call(agent.look, steers=turn.chance(0.8)).deliveries, confirm=turn.chance(0.8))


@entry(2, basic=True)
def receive(turn):
    member, notes, confirmed = turn.script(), turn.chance(0.5), turn.chance(0.7)
    if turn.chance(0.05):
        delivery = asyncio.run(turn.call(member.arecv, 0, notes))
    else:
        delivery = turn.call(member.recv, 0, notes, confirmed=confirmed)
    hand(turn, member, [delivery] if delivery else [], confirm=turn.chance(0.5))


@entry(2)
def ride(turn):
    agent = turn.agent()
    ids, text = turn.call(agent.ride, new_run=turn.chance(0.5))
    turn.witness.handed(turn.machine, agent, ids, text)
    turn.machine.unconfirmed[agent.name] += ids


@entry()
def take_cards(turn):
    agent = turn.agent()
    turn.witness.handed(turn.machine, agent, turn.call(agent.take_cards, read=turn.chance(0.8)))


@entry()
def wait(turn):
    request = turn.request()
    member = turn.machine.member(turn.pick(*{request.sender} & {*turn.machine.names}))
    turn.witness.shown(turn.machine, member, [turn.call(member.wait, request.id, 0)])


@entry(2)
def read(turn):
    member = turn.member()
    turn.witness.shown(turn.machine, member, [turn.call(member.read, turn.any_id())])


@entry()
def list_the_inbox(turn):
    member = turn.member()
    found = turn.call(member.inbox, all=turn.chance(0.3), limit=turn.pick(None, 2), mark_read=turn.chance(0.5))
    turn.witness.shown(turn.machine, member, found)


@entry()
def listen(turn):
    turn.call(turn.team.listen)


# What a harness reports


@entry(5, basic=True)
def end_a_run(turn):
    agent = turn.agent()
    in_flight = turn.machine.unconfirmed[agent.name][-1:] if turn.chance(0.2) else []
    background = turn.chance(0.15)
    with turn.witness.ending_a_run(turn.machine, agent, background):
        turn.call(agent.run_ended, in_flight, turn.pick(None, "That is all."), background)
    turn.machine.unconfirmed[agent.name] = in_flight


@entry(2)
def start_a_run(turn):
    turn.call(turn.agent().run_started, by_human=turn.chance(0.7))


@entry()
def abort_a_run(turn):
    agent = turn.agent()
    turn.call(agent.run_aborted)
    turn.machine.unconfirmed[agent.name] = []


@entry(3)
def fail_a_run(turn):
    agent, failure = turn.agent(), turn.pick(*get_args(Failure))
    woken_by = turn.witness.last_handed.get(agent.name, [])
    turn.call(agent.run_failed, turn.pick("it broke", "messages.401.content"), woken_by, failure, turn.chance(0.5))
    turn.machine.unconfirmed[agent.name] = []
    if failure != "overflow":
        status = turn.team.profile(agent.name).status
        turn.witness.expect(status == "blocked", "no_pause", f"{agent.name} is {status} after a failure ({failure}).")


@entry()
def block_or_unblock(turn):
    turn.call(turn.agent().set_blocked, turn.pick("needs a permission", None))


@entry()
def compact(turn):
    turn.call(turn.agent().compacted)


@entry()
def begin_a_conversation(turn):
    agent = turn.agent()
    turn.call(agent.new_session, turn.pick("first", "second", None), remembers=turn.chance(0.3))
    turn.machine.unconfirmed[agent.name] = []


@entry()
def spend(turn):
    turn.call(turn.agent().spent, 100, turn.pick(None, 0.6))


# Claims


@entry(2)
def claim(turn):
    turn.call(turn.member().claim, turn.pick(*GLOBS))


@entry()
def release(turn):
    turn.call(turn.member().release, *turn.pick([], [turn.pick(*GLOBS)]))


@entry()
def edit_a_file(turn):
    turn.call(turn.member().check_edit, "src/a.py")


# Members


@entry()
def relabel(turn):
    member = turn.machine.member(turn.pick(*(name for name in turn.machine.names if name != "ana")))
    turn.call(member.label, **{turn.pick("add", "remove"): [LABEL]})


@entry()
def describe(turn):
    member = turn.member()
    turn.call(member.join, about=turn.words(member, "about"), when_busy=turn.pick("queue", "reject"))


@entry()
def set_auto(turn):
    turn.call(turn.agent().auto, turn.pick("on", "digest", "off"))


@entry()
def share_or_watch(turn):
    member = turn.member()
    turn.call(member.share, turn.chance(0.7))
    turn.call(member.watch, **{turn.pick("add", "remove"): turn.name()})


@entry(2)
def change_peers(turn):
    member = turn.member()
    turn.call(turn.pick(member.attach, member.add_peer, member.remove_peer, member.remove_peer), turn.name())


@entry()
def shut_the_door(turn):
    turn.call(turn.member().remove_peer)


@entry()
def leave(turn):
    member = turn.member()
    turn.call(member.leave)
    turn.witness.left(inside.key_of(member))
    turn.machine.kill(member.name)


@entry()
def remove(turn):
    name = turn.pick(*NAMES, GUEST)
    turn.call(turn.team.remove, name)
    turn.witness.left(name)


@entry()
def stop(turn):
    member = turn.machine.member(turn.pick(*turn.machine.names))
    try:
        turn.call(member.close, working=turn.chance(0.3))
    finally:
        turn.machine.kill(member.name)


@entry()
def resume_a_conversation(turn):
    name = turn.agent().name
    turn.machine.kill(name)
    turn.machine.start(name, session=turn.pick("first", "second", ""))


@entry(2)
def take_a_name_over(turn):
    """From another machine, or from a process on this one."""
    name = turn.pick(*NAMES)
    if name == "eve":
        turn.machine.kill(name)  # A script never takes a live seat.
    turn.machine.start(name, takeover=True)
