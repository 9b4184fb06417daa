"""This module says what is wrong with a team's link, and what to do. The doctor and `team net status` show it."""

from collections.abc import Iterator

from teammates.api.team import Team
from teammates.engine.machines import streams
from teammates.net.control import Control
from teammates.net.envelopes import VERSION
from teammates.net.known import Known
from teammates.net.settings import NetworkSettings
from teammates.net.status import LinkStatus, Symptom, Unconnected, name_with_id
from teammates.protocol.errors import TeamError

STALLED_SECONDS = 20  # For a machine or a link that gives no cause, so that it too is reported within 30 s.


def findings(team: Team, run: str = "team") -> list[Symptom]:
    """Faults come first. There are none if all is well. `run` is how fixes spell the command."""
    control = Control(team)
    try:
        if not control.is_on():
            return findings_while_off(team, run)
        settings = control.saved()
        if settings is None:
            return [Symptom("fault", f"{control.folder.settings} is missing", "join again, with an invite")]
        return findings_in(control.started(STALLED_SECONDS), settings, team, run)
    except TeamError as error:
        return [of_missing_status(error, control, run)]


def of_missing_status(error: TeamError, control: Control, run: str) -> Symptom:
    """The fault of a link that has not said how it is."""
    if error.code == "no_network":
        return Symptom("fault", error.message, f"run `{run} net start` outside the sandbox")
    return Symptom("fault", error.message, f"see {control.folder.log}")


def findings_while_off(team: Team, run: str) -> list[Symptom]:
    """A network that is off is no fault, until a message waits for another machine."""
    control = Control(team)
    found = []
    for machine in control.engine.read(lambda tx: tx.machines()):
        if waiting := _waiting_for(machine.id, control):
            text = f"the network is off; {waiting} for {name_with_id(machine.name, machine.id)}"
            found.append(Symptom("fault", text, f"run `{run} net start`; {_if_gone(machine.id, run)}"))
    return found


def findings_in(status: LinkStatus, settings: NetworkSettings, team: Team, run: str) -> list[Symptom]:
    """As `findings`, from a status that is already at hand."""
    control = Control(team)
    symptoms = [
        *_of_this_link(status, settings, control, run),
        *_removals(status, run),
        *_other_versions(status, run),
        *_stalled_mail(status, run),
        *_reached_only_by_others(status, control, run),
        *_unreachable(status, settings, control, run),
    ]
    return sorted(symptoms, key=lambda symptom: symptom.level != "fault")


def _of_this_link(status: LinkStatus, settings: NetworkSettings, control: Control, run: str) -> Iterator[Symptom]:
    trouble = status.fault or status.why_alone(settings)
    if trouble and trouble.code == "wrong_token":
        yield Symptom("fault", trouble.message, _after_rotating(settings, run))
    elif trouble and not (trouble.code == "other_version" and status.mismatches):  # Those are listed one by one.
        yield Symptom("fault", trouble.message, f"`{run} net start` tries anew; `{run} net stop` works without it")
    yield from (symptom for symptom in status.symptoms if not (trouble and trouble.message in symptom.text))
    if status.lost_address:
        yield Symptom("fault", status.lost_address.message, f"`{run} net start --listen :0` follows the address")
    if status.failing:
        text = f"mail is not moving, because the link keeps failing: {status.failing}"
        yield Symptom("fault", text, f"mend the cause, and the link goes on by itself; see {control.folder.log}")


def _removals(status: LinkStatus, run: str) -> Iterator[Symptom]:
    if status.removed_by:
        removers = ", ".join(name_with_id(name, machine) for machine, name in status.removed_by.items())
        text = f"this machine was removed from the team on {removers}, so no mail passes to or from there"
        fix = (
            f"run `{run} net stop`; then, to return, `{run} join --new --invite INVITE`, "
            "which archives the team's data on this machine"
        )
        yield Symptom("fault", text, fix)


def _other_versions(status: LinkStatus, run: str) -> Iterator[Symptom]:
    for machine, text in status.upgrades().items():
        yield Symptom("fault", text, f"mail waits until then; {_if_gone(machine, run)}")


def _stalled_mail(status: LinkStatus, run: str) -> Iterator[Symptom]:
    for machine, contact in status.contacts.items():
        if contact.stalled_seconds >= STALLED_SECONDS:
            text = (
                f"mail to {name_with_id(contact.name, machine)} is not moving: "
                f"it answers, but has acknowledged nothing for {contact.stalled_seconds:.0f} s"
            )
            yield Symptom("fault", text, f"run `{run} doctor` on {contact.name}")


def _reached_only_by_others(status: LinkStatus, control: Control, run: str) -> Iterator[Symptom]:
    unreachable = {machine.id for machine in control.engine.read(lambda tx: tx.machines()) if not machine.reachable}
    fix = f"no machine forwards between the two; let one reach the other, or have all use `{run} mode broker`"
    for machine, other in status.unconnected.items():
        if not other.reached_by_others or machine in status.mismatches:
            continue
        text = f"{name_with_id(other.name or 'a machine', machine)} is reached by other machines, but not by this one"
        if other.trouble:
            yield Symptom("fault", f"{text}: {other.trouble.message}", fix)
        elif machine not in unreachable:  # Those are listed with the mail that waits for them.
            yield Symptom("remark", f"{text}: {other.address} has not answered yet", fix)


def _unreachable(status: LinkStatus, settings: NetworkSettings, control: Control, run: str) -> Iterator[Symptom]:
    """The machines that cannot be reached, apart from those that another symptom explains.

    One that is only switched off is no fault, until a message waits for it.
    """
    known = Known(control.folder.known, control.engine.read(streams.settings).store)
    for machine in control.engine.read(lambda tx: tx.machines()):
        if machine.reachable or machine.id in status.mismatches or machine.id in status.removed_by:
            continue
        dialed = status.unconnected.get(machine.id)
        if dialed and dialed.reached_by_others and dialed.trouble:
            continue
        cause, cure = _cause(dialed), "wait for it"
        if machine.id in status.contacts and status.contacts[machine.id].connected:
            cause = ": there is a connection, but its link does not answer"
            cure = f"run `{run} doctor` on {machine.name}"
        elif dialed and dialed.trouble and dialed.trouble.code == "wrong_token":
            cure = _after_rotating(settings, run)
        text = f"{name_with_id(machine.name, machine.id)} is unreachable{cause}"
        if known.version_of(machine.id) < VERSION:
            text += f"; when last heard it had an older release: upgrade teammates on {machine.name}"
        waiting = _waiting_for(machine.id, control)
        if waiting:
            text += f"; {waiting} for it"
        yield Symptom("fault" if waiting else "remark", text, f"{cure}; {_if_gone(machine.id, run)}")


def _waiting_for(machine: str, control: Control) -> str:
    """How many messages have not arrived there, in words, or nothing. A backlog would count changes of status too."""
    count = control.engine.read(lambda tx: tx.db.column("not_arrived", machine)[0])
    return f"{count:,} {'message waits' if count == 1 else 'messages wait'}" if count else ""


def _cause(dialed: Unconnected | None) -> str:
    if dialed is None or dialed.trouble is None:
        return ""
    if dialed.trouble.cause:
        return f" at {dialed.address}: {dialed.trouble.cause}"
    return f": {dialed.trouble.message}"


def _after_rotating(settings: NetworkSettings, run: str) -> str:
    """Each side sees only that the other has another token, so this must be right on both."""
    fix = (
        f"run `{run} invite` on the machine that has the new token (the one that ran `net rotate`), "
        f"and `{run} join --invite INVITE` on each of the others"
    )
    if settings.mode == "broker":
        fix += f"; `{run} broker` must be started again with the new token"
    return fix


def _if_gone(machine: str, run: str) -> str:
    return f"if it is gone for good, `{run} net remove {machine[:8]}`"
