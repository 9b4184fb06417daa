"""What one member's person is shown of the team as it changes. None of it reaches the model.

The room says once that something has stirred, and Pi then asks for the news when it is ready to draw. So a burst of
traffic costs one look, and a Pi that is suspended marks nothing as shown.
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
from teammates.text import people

_CARDS = 30  # from one look; the inbox has the rest
_FOR_YOU = "For you, not for the model."
_ALARMS = {"unanswered": "was left unanswered", "dead": "was given up after three attempts"}


class Room:
    def __init__(self, agent: Agent, shown: list[str], attended: bool) -> None:
        """Only if a person is there, as in the terminal UI, does a card count as read."""
        self.agent, self.team, self._attended = agent, agent.team, attended
        self.bell = self.team.listen()
        self.stirred = False
        self.shown = set(shown)
        self._unsettled = set(shown[-_CARDS:])  # cards whose receipt may change with no event of their own
        self._last = self.team.last_event()
        self._is_new = True

    def stir(self) -> bool:
        """Whether Pi should now be told that there is news."""
        if self.stirred or not (self._is_new or select.select([self.bell], [], [], 0)[0]):
            return False
        self.stirred = True
        return True

    def card(self, message: Message, *hints: str) -> Card:
        self.shown.add(message.id)
        self._unsettled.add(message.id)
        return cards.of_message(message, self.agent.name, hints)

    def events(self) -> list[LogEntry]:
        """What has happened since the last news. There may be much, so it is read apart from the rest."""
        self.bell.drain()
        self.stirred = False
        return list(self.team.events(self._last))

    def news(self, events: list[LogEntry]) -> dict[str, Any]:
        is_new, self._is_new = self._is_new, False
        self._last = events[-1].number if events else self._last
        human = next((it.name for it in self.team.roster() if it.human and it.local), None)
        fresh = self.agent.take_cards(read=self._attended)
        drawn = [self._for_person(self.team.show(id)) for id in fresh if self._attended or id not in self.shown]
        if is_new:
            drawn += self._waiting(human)
        watched = self.agent.watch() if any(event.event == "shared" for event in events) else []
        for event in events:
            if len(drawn) < _CARDS and (card := self._of_event(event, human, watched)):
                drawn.append(card)
        receipts = self._receipts(self._unsettled | (self.shown & {event.id for event in events}))
        return {"badge": cards.badge(self.agent.status()), "cards": drawn, "receipts": receipts}

    def _waiting(self, human: str | None) -> list[Card]:
        """What came for the person while no Pi was there to show it."""
        mail = Member(HUMAN, self.team, join=False).inbox(limit=_CARDS) if human else []
        held = [it for it in self.team.held() if self.agent.name in (it.sender, *it.to)][-_CARDS:]
        return [self._for_person(it, human) for it in (*mail, *held) if it.id not in self.shown]

    def _of_event(self, event: LogEntry, human: str | None, watched: list[str]) -> Card | None:
        me, who = self.agent.name, event.member
        if event.event in ("join", "leave") and who not in (me, human):
            return cards.plain(f"{who} {'joined the team' if event.event == 'join' else event.detail or 'left'}")
        if (event.event, event.detail) == ("offline", "crashed"):
            return cards.plain(f"{who} has crashed; its mail is kept", tone="warning")
        if event.event == "shared" and who in watched:
            return cards.plain(f"{who} said", event.detail, folds=True)
        if event.event in _ALARMS and who == me:
            return cards.plain(
                f"The {event.kind} {event.id} from {event.sender} {_ALARMS[event.event]}", tone="warning"
            )
        if event.id is None or event.id in self.shown:
            return None
        if event.event in ("send", "reply") and who == me:
            message = self.team.show(event.id)
            if human in message.receipts and not message.by_human:
                return self._for_person(message, human)
            step = [people.next_step(message, "/team", None)] * ("held" in cards.receipt(message))
            warnings = [it for it in self.team.remarks_on(message) if it.startswith("Warning")]
            return self.card(message, *warnings, *step)
        if (event.event, who) in (("held", me), ("queued", human)):
            return self._for_person(self.team.show(event.id), human)
        return None

    def _for_person(self, message: Message, human: str | None = None) -> Card:
        held = any(receipt.state == "held" for receipt in message.receipts.values())
        if held:
            return self.card(message, f"Held; the model has not seen it. To let it through: /team allow {message.id}")
        if self._attended and human in message.receipts:
            Member(HUMAN, self.team, join=False).mark_seen([message.id])
        reply = f" Reply: /team reply {message.id} TEXT" if people.is_open(message) else ""
        return self.card(message, _FOR_YOU + reply)

    def _receipts(self, ids: set[str]) -> dict[str, str]:
        found = {}
        for id in ids:
            with suppress(TeamError):  # a resumed conversation may hold cards of a team that has started anew
                found[id] = cards.receipt(self.team.show(id))
        self._unsettled = set([id for id, text in found.items() if "position" in text][:_CARDS])
        return found
