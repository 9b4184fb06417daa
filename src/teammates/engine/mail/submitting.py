"""Every draft enters the engine here."""

from teammates.engine.mail import sending
from teammates.engine.transaction import Tx
from teammates.guard.permissions import Actor
from teammates.protocol.drafts import Draft
from teammates.protocol.kinds import REPLIES
from teammates.protocol.messages import Message


def submit(tx: Tx, actor: Actor, draft: Draft) -> Message:
    """Send a draft of any kind, unless its key shows that it has been sent."""
    if draft.key is not None:
        from teammates.engine.mail import repeats

        if first := repeats.first_of(tx, actor.member, draft):
            return first
        repeats.remember(tx, actor.member, draft)
    if draft.kind in REPLIES:
        from teammates.engine.mail import replying

        return replying.reply(tx, actor, draft)
    return sending.send(tx, actor, draft)
