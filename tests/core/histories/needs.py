"""The human dismisses what needs them, and a notifier takes its turns."""

from core.histories.catalog import entry
from core.histories.machine import AGENTS
from teammates.api.needs import Needs
from teammates.ui.needs import all_needs, mail_about, unread_mail


@entry(2)
def dismiss(turn):
    found = all_needs(turn.team)
    chosen = found if found and turn.chance(0.2) else [turn.pick(*found)]
    mail = [it.id for messages in mail_about(chosen, unread_mail(turn.team)).values() for it in messages]
    name = turn.pick("human", "human", "human", *turn.machine.names[:1])
    turn.call(Needs(turn.team).dismiss, name, chosen, mail)
    assert name == "human"
    turn.witness.handed(turn.machine, turn.machine.human, mail)
    left = {(need.key, need.occurrence) for need in all_needs(turn.team)}
    assert not left & {(need.key, need.occurrence) for need in chosen}


@entry()
def announce(turn):
    store = Needs(turn.team)
    found, mail = turn.call(store.begin_round, all_needs)
    new = store.not_announced(found)
    assert turn.call(store.take_on, new, mail) == bool(new or mail)
    assert not turn.call(store.take_on, new, mail)
    turn.call(store.retire_notifier)


@entry()
def find_a_trust_dialog(turn):
    name = turn.pick(*(name for name in turn.machine.names if name in AGENTS))
    turn.call(Needs(turn.team).note_trust_dialog, name, turn.chance(0.7))
