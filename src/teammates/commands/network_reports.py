"""This module words what the network commands print: the link's state, its problems, and the invite."""

from collections.abc import Sequence
from typing import Any

from teammates.commands.context import Context, Output
from teammates.net import health, machines, owner
from teammates.net.addresses import Address
from teammates.net.connecting import Connected
from teammates.net.machines import MachineView
from teammates.net.owner import OwnerView
from teammates.net.settings import NetworkSettings, write_invite
from teammates.net.status import LinkStatus, Symptom, name_with_id
from teammates.text import people
from teammates.text.escaping import line

_PROBLEMS_SHOWN = 5
_ADD_MINE = "Add --mine on a machine of your own: its questions then come here, and you can stop and start its members."
_INVITE_WARNING = (
    "Whoever holds this invite can join, give work to every agent and read the team's decisions. "
    "Send it as you would a password."
)


def summary(ctx: Context, settings: NetworkSettings | None, link: LinkStatus | None) -> str:
    """The mode and the state, in a few words."""
    state = _state(ctx, settings, link, machines.views(ctx.team, link))
    return f"{settings.mode}, {state}" if settings else state


def lines_for_join(ctx: Context, connected: Connected) -> list[str]:
    state = summary(ctx, connected.settings, connected.status)
    symptoms = health.findings_in(connected.status, connected.settings, ctx.team, ctx.run)
    problems = [f"{label}: {text}" for label, text in _problem_fields(symptoms, state)]
    return [f"network: {state}", *lines_on_owner(ctx), *problems, *connected.hints]


def lines_on_owner(ctx: Context) -> list[str]:
    found = owner.view(ctx.team)
    return [f"belongs to: {_owner_line(found)}"] if found else []


def full(
    ctx: Context, settings: NetworkSettings | None, link: LinkStatus | None, found: Sequence[Symptom] = ()
) -> Output:
    """The output of `team net status`. `found` holds the symptoms that the link's status cannot show."""
    others = machines.views(ctx.team, link)
    state = _state(ctx, settings, link, others)
    symptoms = []
    if settings and link:
        symptoms = health.findings_in(link, settings, ctx.team, ctx.run)
    elif settings and state == "off":
        symptoms = health.findings_while_off(ctx.team, ctx.run)
    symptoms = [*found, *symptoms]
    belongs_to = owner.view(ctx.team)
    value: dict[str, Any] = {
        "mode": settings.mode if settings else None,
        "state": state,
        "machines": [machine._asdict() for machine in others],
        "owner": belongs_to and belongs_to._asdict(),
        "problems": [symptom.text for symptom in symptoms],
    }
    for field in ("machine", "name", "seed", "ports", "pid"):
        value[field] = getattr(link, field) if link else None
    text = people.fields(
        ("mode", value["mode"]),
        ("link", state),
        ("this machine", name_with_id(link.name, link.machine) if link else None),
        ("belongs to", belongs_to and _owner_line(belongs_to)),
        ("listening on", value["ports"]),
        ("broker" if value["mode"] == "broker" else "seed to hand out", value["seed"]),
        *(("machine", _machine_line(machine)) for machine in others),
        *_problem_fields(symptoms, state),
    )
    if state == "off" and (settings or not found):  # Starting a network does not mend a bridge.
        text = people.with_step(text, f"{ctx.run} net start")
    return Output(value, text)


def invitation(ctx: Context, settings: NetworkSettings, link: LinkStatus) -> Output:
    """The output of `team invite`."""
    invite = write_invite(settings, [link.seed], owner.as_inviter(ctx.team))
    lines = ["On each other machine, run:", f"  team join --invite {invite}", _ADD_MINE, _INVITE_WARNING]
    if settings.mode != "broker":
        lines.append(
            f"They must be able to reach {link.seed}. One side of a pair is enough: "
            "if only the other machine can be reached, make the invite there. "
            "If neither can, add --seeds with the seed of a machine that both reach."
        )
        if link.lost_address:
            lines.append(f"{link.lost_address.message}; `team net start --listen :0` makes an invite that works.")
        elif Address.parse(link.seed).is_loopback:
            lines.append("That address works on this machine only; --listen HOST:PORT chooses another.")
    return Output({"invite": invite}, "\n".join(lines))


def with_invite(ctx: Context, connected: Connected) -> Output:
    """The full status, the hints and the invite, for a command that has started the link."""
    report = full(ctx, connected.settings, connected.status)
    invite = invitation(ctx, connected.settings, connected.status)
    value = report.value | invite.value | {"remarks": connected.hints}
    return Output(value, "\n".join([str(report.text), *connected.hints, str(invite.text)]))


def _state(ctx: Context, settings: NetworkSettings | None, link: LinkStatus | None, others: list[MachineView]) -> str:
    if settings is None:
        return "off"
    if link is None:
        return "starting, or not answering" if ctx.team.is_networked() else "off"
    reachable = sum(machine.reachable for machine in others)
    if reachable:
        everyone = {machine.id for machine in others} | link.mismatches.keys()
        everyone |= {id for id, other in link.unconnected.items() if other.reached_by_others}
        noun = "machine" if len(everyone) == 1 else "machines"
        return f"connected to {reachable} of {len(everyone)} other {noun}"
    trouble = link.fault or link.why_alone(settings)
    if trouble:
        return f"{trouble.message}; still trying"
    if link.removed_by:
        return "removed from the team"
    if settings.mode == "broker" and not link.online:
        return "connecting"
    return "waiting for someone to connect"


def _problem_fields(symptoms: list[Symptom], state: str) -> list[tuple[str, str]]:
    """Labels and texts for the first few symptoms. One that the state has told gets only its fix."""
    untold = [symptom for symptom in symptoms if symptom.text not in state]
    fields = [("fix", line(it.fix, 1000)) for it in symptoms if it.text in state and it.level == "fault"]
    for symptom in untold[:_PROBLEMS_SHOWN]:
        fields.append(("problem", line(symptom.text, 1000)))
        if symptom.level == "fault":
            fields.append(("fix", line(symptom.fix, 1000)))
    if len(untold) > _PROBLEMS_SHOWN:
        fields.append(("problem", f"{len(untold) - _PROBLEMS_SHOWN} more; `team doctor` lists them all"))
    return fields


def _machine_line(machine: MachineView) -> str:
    reach = f"round trip {machine.round_trip_ms} ms" if machine.reachable else "unreachable"
    whose = ", yours" if machine.mine else ""
    via = f", via {machine.via}" if machine.via else ""
    return f"{name_with_id(machine.name, machine.id)}{whose}{via}, {reach}, backlog {machine.backlog}"


def _owner_line(found: OwnerView) -> str:
    where = name_with_id(found.machine_name or "the machine of the invite", found.machine)
    if found.person is None:
        return f"the person at {where}, who has not been heard yet; until then `human` is the person here"
    return f"{found.person}, at {where}"
