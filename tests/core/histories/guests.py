"""What a bridge does for a guest, as entries of the catalog. The guest's mailbox is on the first machine."""

from core.histories import inside
from core.histories.catalog import NothingToDo, entry
from core.histories.machine import GUEST, NAMES
from teammates.protocol.kinds import REPLIES


def bridge(turn):
    if turn.machine.number != 0:
        raise NothingToDo
    guests = turn.machine.guests
    turn.pick(*filter(None, [turn.call(guests.admit, f"/mail/{GUEST}", turn.team.now())]))
    return guests


def mail(turn):
    return turn.pick(*(id for id, _, recipient, _ in inside.rows(turn.team, "open_mail") if recipient == GUEST))


@entry(2)
def write_to_the_guest(turn):
    bridge(turn)
    member = turn.member()
    text = turn.words(member, "body")
    turn.witness.accepted(turn.machine, member, turn.call(member.send, GUEST, text, turn.pick("task", "note")), text)


@entry(2)
def guest_takes_mail(turn):
    guests = bridge(turn)
    id = turn.pick(*guests.untaken(GUEST))
    turn.witness.read.add((id, GUEST))
    turn.call(guests.taken, GUEST, id, proven=turn.chance(0.5))


@entry()
def guest_loses_mail(turn):
    guests = bridge(turn)
    turn.call(guests.lost, GUEST, mail(turn), "its mailbox is broken")
    turn.call(guests.log, "amq", "a letter was lost")


@entry()
def guest_is_called_off(turn):
    guests = bridge(turn)
    ended = [id for id, recipient, *_ in inside.rows(turn.team, "outcomes") if recipient == GUEST]
    turn.call(guests.call_off, GUEST, turn.pick(*ended))


@entry(2)
def guest_speaks(turn):
    guests, now = bridge(turn), turn.team.now()
    if turn.chance(0.5):
        draft = inside.draft(now, turn.pick(*NAMES), turn.pick("question", "note"), f"words-of-{GUEST}-body")
    else:
        draft = inside.draft(now, None, turn.pick(*REPLIES), f"words-of-{GUEST}-body", re=mail(turn))
        turn.witness.read.add((draft.re, GUEST))
    turn.call(guests.say, GUEST, draft, turn.pick(None, None, ("context.json", b"{}")))
