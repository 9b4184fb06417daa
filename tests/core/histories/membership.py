"""Claims, settings, and coming and going, as entries of the catalog."""

from core.histories import inside
from core.histories.catalog import entry
from core.histories.machine import GUEST, LABEL, NAMES

GLOBS = ("src/**", "src/*.py", "src/a.py", "**/a.*", "docs", "docs/a.md")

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
    cap = turn.team.budget()["members"].get(member.name, {}).get("cap")
    turn.call(member.leave)
    turn.witness.left(inside.key_of(member))
    turn.machine.kill(member.name)
    if member.name in NAMES and turn.chance(0.5):
        turn.machine.start(member.name)
        kept = turn.team.budget()["members"].get(member.name, {}).get("cap")
        turn.witness.expect(kept == cap, "cap_lifted", f"By leaving, {member.name} has changed its own budget.")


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
