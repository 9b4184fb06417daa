"""These rules say who may read what, and who may overrule whom. Commands, tools and the API all ask here."""

from typing import TYPE_CHECKING, NamedTuple

from teammates.protocol.errors import Refused
from teammates.protocol.kinds import CLOSING, REQUESTS
from teammates.protocol.messages import Message
from teammates.protocol.names import GUARD, HERE, PERMISSION_THREAD
from teammates.protocol.rows import Claim, MemberRow, Offer
from teammates.protocol.states import PENDING, RIDING

if TYPE_CHECKING:
    from teammates.protocol.drafts import Draft

YES = ("yes", "y", "ok", "allow", "approve")


class Actor(NamedTuple):
    """Who does something."""

    member: MemberRow
    by_human: bool = False  # a person speaks through this agent's name

    @property
    def key(self) -> str:
        return self.member.key

    @property
    def is_person(self) -> bool:
        return self.by_human or bool(self.member.human)


def may_read(reader: MemberRow, message: Message, offer: Offer | None, for_its_human: bool) -> bool:
    """A member may read what it sent, decisions, and what was let through to it by its `offer` of the message."""
    if message.author == reader.key or message.kind == "decision":
        return True
    if offer is None or for_its_human:
        return False
    return offer.seen_at is not None or offer.lane in (*PENDING, *RIDING, "handed", "early")


def may_pass_on(sender: Actor, request: Message, answer: Message) -> bool:
    """Whether a request that comes after `request` may carry its answer, which only its two parties may read."""
    if sender.is_person or answer.author == sender.key:
        return True
    return request.author == sender.key and not request.by_human


def may_take_over(offer: Offer, question: Message, workers: set[str]) -> bool:
    """Whether a request that comes again brings this question and its answer. `workers` are all who have had it.

    In a pool, a taker follows those before it. What a worker's human has asked through it is for no model.
    """
    if question.by_human:
        return False
    return question.author in workers if offer.pool else question.author == offer.recipient


def check_may_wait(actor: Actor, request: Message) -> None:
    if request.kind not in REQUESTS or not (request.origin == HERE or request.author == actor.key):
        raise Refused("not_a_request", f"{request.id} is not a request sent from here, so no answer to it will come.")
    if request.author != actor.key and not actor.is_person:
        raise Refused("not_yours", f"Only {request.sender}, who sent {request.id}, or the human may wait for it.")


def check_may_overrule(actor: Actor, message: Message, author: MemberRow | None, verb: str) -> None:
    """Only its sender or a person may cancel, supersede or retry a message. `verb` says which of these is meant."""
    author_is_here = author is not None and author.machine == HERE
    may_after_moving = author_is_here and message.kind in REQUESTS and verb != "retry"
    if message.origin != HERE and not may_after_moving:
        raise Refused("not_yours", f"{message.id} was sent from another machine. Only there can anyone {verb} it.")
    if message.author != actor.key and not actor.is_person:
        raise Refused("not_yours", f"Only {message.sender}, who sent {message.id}, or the human may {verb} it.")
    if message.typed and verb == "retry" and not actor.is_person:
        raise Refused("not_yours", f"A person typed {message.id}, so only a person may send it again.")


def check_may_withdraw(message: Message) -> None:
    """A message that tells how a request ended cannot be taken back, because the asker must learn that."""
    if message.kind in CLOSING or (message.author == GUARD and message.kind == "notice" and message.re):
        problem = f"{message.id} tells how {message.re} ended, and cannot be taken back."
        raise Refused("bad_cancel", f"{problem} To correct it, send a note: with priority urgent, it wakes its reader.")


def check_may_allow(actor: Actor) -> None:
    if actor.member.hosted and not actor.by_human:
        raise Refused("not_yours", "Only a human may allow held mail: with /team allow, or in their own shell.")


def asks_permission(message: Message) -> bool:
    """Whether this is a headless worker's question whether it may use a tool."""
    return message.kind == "question" and message.thread == PERMISSION_THREAD


def is_yes(text: str) -> bool:
    """The word must stand alone, since "yes, but not that file" allows something else than was asked."""
    return text.strip().rstrip(".!").casefold() in YES


def _says_yes(reply: "Message | Draft") -> bool:
    return reply.kind == "answer" and is_yes(reply.body)


def check_may_grant(actor: Actor, request: Message, reply: "Draft") -> None:
    if asks_permission(request) and _says_yes(reply) and not (reply.typed and actor.is_person):
        problem = "Only a person can give a permission, and this yes was not typed by one, so it is still open."
        raise Refused("needs_human", f"{problem} Use `team top`, or type at a terminal: team allow {request.id}")


def grants(reply: Message) -> bool:
    """Whether a reply to a request for a permission gives it. One from another person's machine is not `typed`."""
    return _says_yes(reply) and reply.typed and not reply.late


def check_may_dismiss(actor: Actor) -> None:
    if not actor.is_person:
        raise Refused("needs_human", "Only a person may dismiss what needs them: in `team top`, or in their own shell.")


def check_may_mark_read(actor: Actor, has_seat: bool) -> None:
    if actor.member.hosted and not has_seat:
        raise Refused("not_yours", f"The agent {actor.member.name} is running, and only it can mark its mail as read.")


def is_reader(actor: Actor, offer: Offer) -> bool:
    """Of a running agent's mail, the cards are its human's to read, and all the rest is its model's."""
    return not actor.member.hosted or actor.by_human == (offer.lane == "card")


def may_close(actor: Actor, offer: Offer) -> bool:
    """A person may deal with a model's mail, but not a model with a person's."""
    return actor.by_human or is_reader(actor, offer)


def check_may_close(actor: Actor, offer: Offer) -> None:
    if not may_close(actor, offer):
        raise Refused("not_yours", f"{offer.id} is for the user of {actor.member.name}, who will deal with it.")


def may_release(actor: Actor, claim: Claim) -> bool:
    return claim.holder == actor.key or actor.is_person
