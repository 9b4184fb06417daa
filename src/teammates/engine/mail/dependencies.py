"""A request that is sent with `--after` is deferred until the requests that it needs have been answered."""

from teammates.engine import moves
from teammates.engine.mail import endings, outbound
from teammates.engine.transaction import Tx
from teammates.guard import permissions
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import WORK
from teammates.protocol.messages import Message, Result
from teammates.protocol.names import HERE
from teammates.protocol.records import Target
from teammates.protocol.rows import Offer
from teammates.store import messages


def check_after(tx: Tx, after: tuple[str, ...]) -> None:
    """Refuse an `--after` that names the wrong messages, or too many."""
    if len(after) > limits.DEPENDENCIES:
        raise Refused("limit", f"A request may come after {limits.DEPENDENCIES} others at most.")
    for id in after:
        needed = tx.message(id)
        if needed.kind not in WORK or needed.origin != HERE:
            raise Refused("bad_dependency", f"--after takes requests that were sent from this machine; {id} is not.")
        if tx.db.value("count_dependents", id) >= limits.DEPENDENTS:
            raise Refused("limit", f"{limits.DEPENDENTS:,} requests come after {id} already, which is the limit.")


def launch(tx: Tx, message: Message, targets: list[Target]) -> None:
    """Send a message on its way, or defer it if it has yet to get the results that it waits for."""
    if not message.after or message.results:
        outbound.route(tx, message, targets)
        return
    for target in targets:
        outbound.place(tx, message, target, "defer")
    tx.db.run_each("add_dependency", [(id, message.id) for id in message.after if tx.find_message(id)])
    tx.to_reconsider.append(message.id)


def follow(tx: Tx, ended: str) -> None:
    """A request has ended, so reconsider those that wait for it. If it was waiting itself, clear that away."""
    tx.to_reconsider += tx.db.column("dependents", ended)
    if tx.message(ended).after:
        tx.to_reconsider.append(ended)


def reconsider(tx: Tx, id: str) -> None:
    """Release a deferred request if all that it waits for is answered, or cancel it if any ended otherwise."""
    message = tx.message(id)
    deferred = [offer for offer in tx.offers(message) if offer.lane == "after"]
    needed, lost = _prerequisites(tx, message) if deferred else ([], [])
    if not lost and any(offer.outcome is None for offer in needed):
        return
    tx.db.run("drop_dependencies", id)
    if lost:
        for offer in deferred:
            endings.end(tx, offer, "canceled", f"it was to come after {lost[0]}")
    elif deferred:
        results = tuple(_result(tx, message, offer, len(needed)) for offer in needed)
        message = tx.cache(message._replace(results=results))
        messages.save_results(tx.db, message)
        for offer in deferred:
            moves.apply(tx, offer, "launch")
        outbound.route(tx, message, [outbound.target_of(offer) for offer in deferred])


def _prerequisites(tx: Tx, message: Message) -> tuple[list[Offer], list[str]]:
    """The offers that a request waits for, and a description of each that can no longer be answered."""
    requests = [tx.find_message(id) for id in message.after]
    offers = [offer for request in requests if request for offer in tx.offers(request)]
    failed = [offer for offer in offers if offer.outcome not in (None, "answered")]
    lost = [f"{offer.id}, which ended as {offer.outcome}" for offer in failed]
    lost += [f"{id}, which has been pruned" for id, found in zip(message.after, requests, strict=True) if not found]
    return offers, lost


def _result(tx: Tx, dependent: Message, needed: Offer, among: int) -> Result:
    """One of `among` answers that `dependent` carries, shortened so that together they are no longer than a body."""
    answer = tx.message(needed.reply or "")
    sender = permissions.Actor(tx.member(dependent.author), dependent.by_human)
    if not permissions.may_pass_on(sender, tx.message(needed.id), answer):
        return Result(needed.id, answer.sender, "(answered; only its own asker may read the answer)", None)
    if (answer.id, among) not in tx.results:
        body = answer.body.encode()[: limits.BODY_BYTES // among].decode(errors="ignore")
        if len(body) < len(answer.body):
            body += f"\n(shortened; the whole is in message {answer.id})"
        body += "".join(f"\n(attached, on the asker's machine: {file.path})" for file in answer.attachments)
        tx.results[answer.id, among] = Result(needed.id, answer.sender, body, answer.where)
    return tx.results[answer.id, among]
