"""Sending, replying and overruling, as entries of the catalog."""

from core.histories import inside
from core.histories.catalog import DAY, HOUR, MINUTE, entry
from core.histories.machine import LABEL
from teammates.protocol.kinds import CLOSING, PRIORITIES, VERDICTS, WORK
from teammates.protocol.names import PERMISSION_THREAD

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


@entry()
def ask_for_a_permission(turn):
    """Or, as a headless worker does that is started again, withdraw what was asked before."""
    agent = turn.agent()
    if turn.chance(0.3):
        asked = [it for it in turn.team.tasks(agent.name, ended=0) if it.thread == PERMISSION_THREAD]
        turn.call(agent.withdraw_permission_questions)
        for question in asked:
            turn.witness.called_off(agent, question.id)
    else:
        text = f"{turn.words(agent, 'body')} {len(turn.witness.sent)}"
        question = turn.call(agent.ask, "human", text, thread=PERMISSION_THREAD, deadline=2 * MINUTE)
        turn.witness.accepted(turn.machine, agent, question, text)


@entry(3)
def ask_with_a_limit(turn):
    pooled = {"to": f"@{LABEL}", "any": True} if turn.chance(0.4) else {}
    send(turn, limit=turn.pick(1, 15, 10 * MINUTE), **pooled)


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
        turn.witness.first_sends[turn.machine, member.name, key] = sent, inside.is_by_human(member)
    elif turn.chance(0.6):
        (message, method, values, options), by_human = first
        member = turn.machine.member(member.name) if member.name in turn.machine.names else member
        member = member.as_human() if by_human else member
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
def give_a_verdict(turn):
    """Mostly on a review, since it is refused for anything else."""
    reviews = [it for it in inside.rows(turn.team, "open_mail") if it[1] == "review" and it[2] in turn.machine.names]
    if reviews and turn.chance(0.9):
        id, _, name, _ = turn.pick(*reviews)
        member = turn.machine.member(name)
    else:
        member, id = turn.worker()
    reply(turn, member, id, turn.pick(*VERDICTS))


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


@entry()
def repeat_a_reply(turn):
    member, id = turn.worker()
    values, key = (turn.team.show(id).sender, turn.words(member, "update"), "update"), turn.witness.secret()
    first = turn.call(member.send, *values, id=key)
    turn.witness.accepted(turn.machine, member, first, values[1])
    again = turn.call(member.send, *values, id=key)
    turn.witness.expect(again.id == first.id, "reply_doubled", f"Repeating {first.id} has sent {again.id} too.")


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
def think_better_of_it(turn):
    member = turn.member()
    cancel(turn, member, send(turn, member)[0].id)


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
def cap_a_member(turn):
    turn.call(turn.team.budget, member=turn.name(), **caps(turn))


@entry()
def cap_the_team(turn):
    turn.call(turn.team.budget, **caps(turn))


def caps(turn):
    chosen = turn.pick({"cost": turn.pick(0, 1)}, {"tokens": turn.pick(100, 300)}, {"cost": -1, "tokens": -1})
    return chosen | {"from_now": turn.chance(0.3)}


@entry(2)
def prune(turn):
    before = turn.team.now() - turn.pick(0, 0, 5, 10 * MINUTE, 12 * HOUR, 30 * DAY)
    turn.witness.prune(turn.machine, before, really=turn.chance(0.9))
