"""Pi's host: the pipe's calls, and those that follow Pi's sessions and draw its screen.

The modules that word the screen return plain dictionaries, which are cast here to the types of `schema.py`.
"""

from typing import cast

from teammates.harnesses.pi import HEADLESS, schema, slash
from teammates.harnesses.pi.feed import Feed
from teammates.host.adapter import Injection
from teammates.host.pipe import PipeHost
from teammates.host.pipe_checks import calls_of


class PiHost(PipeHost, schema.PiCalls):
    calls = PipeHost.calls | calls_of(schema.PiCalls)

    def __init__(self, folder: str) -> None:
        super().__init__("pi", folder)
        self.is_headless = HEADLESS in self.loop.env
        self._screen: Feed | None = None  # there is one while Pi has both a screen and a seat
        self._has_screen = False
        self._attended = False
        self._shown: list[str] = []  # the ids of the cards in Pi's transcript when its session began

    # Sessions and the seat

    def open(self, folder: str, has_screen: bool, attended: bool, shown: list[str]) -> None:
        self.loop.folder = folder
        self._has_screen = has_screen
        self._attended = attended
        self._shown = shown

    def switch(self, session: str, folder: str, known: list[str], shown: list[str]) -> None:
        moved = folder != self.loop.folder
        self.loop.folder = folder
        self.loop.session = session
        self._shown = shown
        self.loop.record()
        agent = self.loop.agent
        if agent is None:
            return
        remembers = bool(known) and all(request.id in known for request in agent.status().active)
        self.loop.new_session(session, remembers)
        if moved:
            self.join(session, previous={"team": agent.team.name, "name": agent.name})

    def seat_changed(self) -> None:
        if self.seat_is_unannounced():
            agent = self.loop.agent
            self._screen = Feed(agent, self._shown) if agent and self._has_screen else None
        super().seat_changed()

    # The screen

    def mail(self, injection: Injection) -> schema.PiMail:
        screen = self._screen
        cards = [cast(schema.Card, screen.card(message)) for message in injection.messages] if screen else []
        return schema.PiMail(**super().mail(injection), cards=cards)

    def descriptors(self) -> list[int]:
        descriptors = super().descriptors()
        if self._screen and not self._screen.is_announced:
            descriptors.append(self._screen.bell.fileno())
        return descriptors

    def send_what_is_due(self) -> None:
        super().send_what_is_due()
        if self._screen and self._screen.should_announce():
            self.send(schema.Stale(type="stale"))

    def refresh(self) -> schema.ScreenUpdate | None:
        screen = self._screen
        if screen is None:
            return None
        events = screen.events()
        return self.loop.after_facts(lambda _: cast(schema.ScreenUpdate, screen.news(events)))

    def panel(self, name: schema.PanelName) -> schema.Table | None:
        from teammates.harnesses.pi import panels  # imported late, since most hosts never need it

        if self.loop.agent is None:
            return None
        return cast(schema.Table, panels.PANELS[name](self.loop.agent))

    def command(self, line: str, chosen: dict[str, str], from_start: bool = False) -> schema.CommandResult:
        is_typed = self._attended and not from_start
        return cast(schema.CommandResult, slash.run(self.loop, self._screen, line, chosen, is_typed, from_start))

    def complete(self, prefix: str) -> list[schema.Completion]:
        from teammates.harnesses.pi import completion  # imported late, since most hosts never need it

        return cast(list[schema.Completion], completion.items(self.loop.agent, prefix))
