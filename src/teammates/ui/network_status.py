"""`team net status` shows all that keeps mail from leaving this machine: the link's faults, and the AMQ bridge's."""

from teammates.bridges.amq import health as bridge_health
from teammates.commands import network
from teammates.commands.context import Context, Output
from teammates.net.status import Symptom


def status(ctx: Context) -> Output:
    faults = [symptom for symptom in bridge_health.symptoms(ctx.team, ctx.run) if symptom.level == "fault"]
    return network.status(ctx, [Symptom("fault", f"AMQ: {fault.text}", fault.fix or "") for fault in faults])
