"""`team net status` shows all that keeps mail from leaving this machine: the link's faults, and the AMQ bridge's."""

from collections.abc import Iterator

from teammates.bridges.amq import health as bridge_health
from teammates.commands import network
from teammates.commands.context import Context, Output
from teammates.net.status import Symptom
from teammates.ui.needs import all_needs


def status(ctx: Context) -> Output:
    faults = [symptom for symptom in bridge_health.symptoms(ctx.team, ctx.run) if symptom.level == "fault"]
    found = [Symptom("fault", f"AMQ: {fault.text}", fault.fix or "") for fault in faults]
    return network.status(ctx, [*found, *_dead_letters_to_guests(ctx)])


def _dead_letters_to_guests(ctx: Context) -> Iterator[Symptom]:
    """The doctor lists these with all other dead letters."""
    guests = {member.name for member in ctx.team.roster() if member.guest}
    for need in all_needs(ctx.team) if guests else []:
        receipts = need.message.receipts if need.kind == "dead" and need.message else {}
        for guest in sorted(guests & receipts.keys()):
            if receipts[guest].state == "dead":
                yield Symptom("fault", f"AMQ: a message for {guest} is a dead letter: {need.what}", need.cure(ctx.run))
