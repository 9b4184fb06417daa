"""Receiving mail, and what a harness reports of its runs, as entries of the catalog."""

import asyncio
from typing import get_args

from core.histories.catalog import entry
from teammates.protocol.states import Failure

# Receiving


def hand(turn, member, deliveries, confirm):
    for delivery in deliveries:
        turn.witness.delivered(turn.machine, member, delivery)
    ids = turn.machine.unconfirmed.setdefault(member.name, [])
    ids += [id for delivery in deliveries for id in delivery.ids]
    if confirm and ids:
        turn.call(member.mark_seen, ids.copy())
        ids.clear()


def look(turn, agent):
    hand(
        turn,
        agent,
        turn.call(agent.take_mail, injects_while_running=turn.chance(0.8)).deliveries,
        confirm=turn.chance(0.8),
    )


@entry(8, basic=True)
def deliver(turn):
    look(turn, turn.agent())


@entry(2, basic=True)
def receive(turn):
    member, notes, confirmed = turn.script(), turn.chance(0.5), turn.chance(0.7)
    if turn.chance(0.05):
        delivery = asyncio.run(turn.call(member.arecv, 0, notes))
    else:
        delivery = turn.call(member.recv, 0, notes, mark_seen=confirmed)
    hand(turn, member, [delivery] if delivery else [], confirm=turn.chance(0.5))


@entry(2)
def ride(turn):
    agent = turn.agent()
    ids, text = turn.call(agent.riders, new_run=turn.chance(0.5))
    turn.witness.handed(turn.machine, agent, ids, text)
    turn.machine.unconfirmed[agent.name] += ids


@entry()
def read_cards(turn):
    agent = turn.agent()
    ids = turn.call(agent.unread_cards, 30)
    turn.witness.handed(turn.machine, agent, ids)
    if turn.chance(0.8):
        turn.call(agent.as_human().mark_seen, ids)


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
        turn.call(agent.run_ended, in_flight, turn.pick(None, turn.words(agent, "last")), background)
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
    woken_by = turn.witness.last_handed.get(agent, [])
    turn.call(agent.run_failed, turn.pick("it broke", "messages.401.content"), woken_by, failure, turn.chance(0.5))
    turn.machine.unconfirmed[agent.name] = []
    if failure != "overflow":
        status = turn.team.profile(agent.name).status
        turn.witness.expect(status == "blocked", "no_pause", f"{agent.name} is {status} after a failure ({failure}).")


@entry()
def block_or_unblock(turn):
    turn.call(
        turn.agent().blocked, turn.pick("needs a permission", None), turn.pick("bash: ls", None), turn.chance(0.3)
    )


@entry()
def call_a_tool_or_speak(turn):
    agent = turn.agent()
    turn.call(agent.doing, turn.pick("bash: ls", None), is_private=turn.chance(0.3))
    turn.call(agent.said, turn.words(agent, "prose"), is_private=turn.chance(0.3))


@entry()
def wait_for_mail_or_stop(turn):
    agent = turn.agent()
    turn.call(agent.listening, False)
    turn.call(agent.listening, True)


@entry()
def compact(turn):
    turn.call(turn.agent().compacted)


@entry()
def begin_a_conversation(turn):
    agent = turn.agent()
    turn.call(agent.new_session, turn.pick("first", "second", None), remembers=turn.chance(0.3))
    turn.machine.unconfirmed[agent.name] = []


@entry(3)
def spend(turn):
    turn.call(turn.agent().usage, 100, turn.pick(None, 0.6))
