"""The feed is what a member's person is shown as the team changes. None of it reaches the model.

The host tells Pi once that something has changed, and Pi asks for the changes when it is ready to draw. So a burst of
traffic is read only once. Nobody may be looking, so drawing a card marks nothing as seen.
"""

import select
from contextlib import suppress
from typing import Any

from teammates.api.agent import Agent
from teammates.api.member import Member
from teammates.harnesses.pi import cards
from teammates.harnesses.pi.cards import Card
from teammates.protocol.errors import TeamError
from teammates.protocol.messages import Message
from teammates.protocol.names import HUMAN
from teammates.protocol.views import LogEntry
from teammates.text import people, views
from teammates.text.hints import WarningHint

_CARDS = 30  # One refresh has about this many at most. The inbox has the rest.
_FOR_YOU = "For you, not for the model."
_BAD_ENDINGS = {"unanswered": "was left unanswered", "dead": "was given up after three attempts"}


class Feed:
    def __init__(self, agent: Agent, shown: list[str]) -> None:
        """`shown` has the ids of the cards that Pi has already."""
        self.agent = agent
        self.team = agent.team
        self.bell = self.team.listen()
        self.is_announced = False  # Whether Pi has been told of a change that it has not asked about yet.
        self._shown = set(shown)
        self._to_recheck = set(shown[-_CARDS:])  # These cards' receipts may change with no event of their own.
        self._last_event = self.team.last_event()
        self._is_first_refresh = True

    def should_announce(self) -> bool:
        """Whether Pi should now be told that something has changed. It is told once, until it asks for the changes."""
        if self.is_announced:
            return False
        self.is_announced = self._is_first_refresh or self._bell_has_rung()
        return self.is_announced

    def _bell_has_rung(self) -> bool:
        readable, _, _ = select.select([self.bell], [], [], 0)
        return bool(readable)

    def card(self, message: Message, *hints: str) -> Card:
        """The card of a message, whose receipt the feed keeps up to date from now on."""
        self._shown.add(message.id)
        self._to_recheck.add(message.id)
        return cards.of_message(message, self.agent.name, hints, self.team.shortened)

    def events(self) -> list[LogEntry]:
        """What has happened since the last refresh. There may be much, so it is read apart from the rest."""
        self.bell.drain()
        self.is_announced = False
        return list(self.team.events(self._last_event))

    def news(self, events: list[LogEntry]) -> dict[str, Any]:
        """What Pi should draw after these events: the badge, new cards, and the receipts of earlier cards."""
        is_first_refresh = self._is_first_refresh
        self._is_first_refresh = False
        if events:
            self._last_event = events[-1].number
        human = next((member.name for member in self.team.roster() if member.human and member.local), None)
        drawn = self._cards_of_new_mail()
        if is_first_refresh:
            drawn += self._cards_of_waiting_mail(human)
        watched = self.agent.watch() if any(event.event == "shared" for event in events) else []
        for event in events:
            if len(drawn) >= _CARDS:
                break
            card = self._card_of_event(event, watched, human) or self._card_of_message_in(event, human)
            if card:
                drawn.append(card)
        changed = self._shown & {event.id for event in events}
        receipts = self._receipts(self._to_recheck | changed)
        return {"badge": cards.badge(self.agent.status()), "cards": drawn, "receipts": receipts}

    def _cards_of_new_mail(self) -> list[Card]:
        """The mail to this member that is for its person alone."""
        ids = self.agent.unread_cards(_CARDS)
        return [self._for_person(self.team.show(id)) for id in ids if id not in self._shown]

    def _cards_of_waiting_mail(self, human: str | None) -> list[Card]:
        """What came for the person while no Pi was there to show it."""
        mail = Member(HUMAN, self.team, join=False).inbox(limit=_CARDS) if human else []
        held = [message for message in self.team.held() if self.agent.name in (message.sender, *message.to)]
        waiting = [*mail, *held[-_CARDS:]]
        return [self._for_person(message, human) for message in waiting if message.id not in self._shown]

    def _card_of_event(self, event: LogEntry, watched: list[str], human: str | None) -> Card | None:
        """The card that tells of an event, if it is one that the person should know of."""
        me = self.agent.name
        who = event.member
        match event.event:
            case "join" if who not in (me, human):
                return cards.plain(f"{who} joined the team")
            case "leave" if who not in (me, human):
                return cards.plain(f"{who} {event.detail or 'left'}")
            case "offline" if event.detail == "crashed":
                return cards.warning(f"{who} has crashed; its mail is kept")
            case "shared" if who in watched:
                return cards.plain(f"{who} said", event.detail, folds=True)
            case ending if ending in _BAD_ENDINGS and who == me:
                what = f"The {event.kind} {event.id} from {event.sender} {_BAD_ENDINGS[ending]}"
                return cards.warning(self.team.shortened(what))
        return None

    def _card_of_message_in(self, event: LogEntry, human: str | None) -> Card | None:
        """The card of the message that an event is about, if the person should see it and has not yet."""
        if event.id is None or event.id in self._shown:
            return None
        me = self.agent.name
        if event.event in ("send", "reply") and event.member == me:
            return self._card_of_sent(self.team.show(event.id), human)
        if (event.event, event.member) in (("held", me), ("queued", human)):
            return self._for_person(self.team.show(event.id), human)
        return None

    def _card_of_sent(self, message: Message, human: str | None) -> Card:
        if human in message.receipts and not message.by_human:
            return self._for_person(message, human)
        hints: list[str] = [hint for hint in self.team.hints_on(message) if isinstance(hint, WarningHint)]
        if views.has_state(message, "held"):
            hints.append(people.next_step(message, people.SLASH, None))
        return self.card(message, *hints)

    def _for_person(self, message: Message, human: str | None = None) -> Card:
        """The card of a message that the model has not been given."""
        if views.has_state(message, "held"):
            return self.card(message, f"Held; the model has not seen it. To let it through: /team allow {message.id}")
        if views.is_open(message) and views.needs_verdict(message):
            return self.card(message, _FOR_YOU, *people.verdict_steps(message, people.SLASH).splitlines())
        if views.is_open(message):
            return self.card(message, f"{_FOR_YOU} Reply: /team reply {message.id} TEXT")
        how = f"resolve {message.id} read" if human in message.receipts else "inbox --mark-read"
        return self.card(message, f"{_FOR_YOU} Once read: /team {how}")

    def _receipts(self, ids: set[str]) -> dict[str, str]:
        """The receipts of these cards. A place in a queue changes with no event, so those are read again next time."""
        messages = []
        for id in ids:
            with suppress(TeamError):  # A resumed conversation may have cards of a team that has started anew.
                messages.append(self.team.show(id))
        queued = [message.id for message in messages if views.is_in_a_queue(message)]
        self._to_recheck = set(queued[:_CARDS])
        return {message.id: self.team.shortened(cards.receipt(message)) for message in messages}
