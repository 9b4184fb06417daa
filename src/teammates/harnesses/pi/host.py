"""The Python half of the Pi adapter.

An idle Pi is sent its mail. A running one asks for it at each step, so nothing waits in Pi's own queue, where Esc
would drop it and a cancel could not reach it.
"""

from typing import Any

from teammates.api.agent import Agent
from teammates.harnesses.pi import HEADLESS, slash
from teammates.harnesses.pi.room import Room
from teammates.host.adapter import Injection
from teammates.host.loop import INSIDE, Wish
from teammates.host.relay import Relay
from teammates.protocol.names import key_of

Fields = dict[str, Any]


class PiHost(Relay):
    harness = "pi"
    steers = False

    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        self.starts_over = HEADLESS in self.loop.env
        self.room: Room | None = None
        self._agent: Agent | None = None  # as Pi was last told
        self._has_screen = self._attended = False
        self._shown: list[str] = []  # the ids of the cards in Pi's transcript when its session began

    # The seat

    def on_open(self, folder: str, session: str, screen: bool, attended: bool, shown: list[str]) -> None:
        self.loop.folder, self.loop.session = folder, session
        self._has_screen, self._attended, self._shown = screen, attended, shown

    def on_join(self, team: str | None, name: str | None, new: bool, saved: Fields) -> None:
        """Join as Pi's flags or the environment say, else as this conversation did before, else not at all."""
        env = self.loop.env
        inherited = INSIDE in env and key_of(env.get("TEAM_NAME", "")) == key_of(env[INSIDE])
        if not inherited:
            team, name = team or env.get("TEAM_CHANNEL"), name or env.get("TEAM_NAME")
        if name or new or (team and team != saved.get("team")):
            slash.take_seat(self.loop, Wish(team, name, new=new))
        else:
            self.on_rejoin(saved)

    def on_rejoin(self, saved: Fields) -> None:
        if saved.get("name"):
            self.loop.join(Wish(saved["team"], saved["name"], may_take_over=False))

    def on_switch(self, session: str, folder: str, known: list[str], shown: list[str]) -> None:
        """Pi has moved to another conversation, whose model has read the messages that are `known`."""
        loop, moved = self.loop, folder != self.loop.folder
        self.on_open(folder, session, self._has_screen, self._attended, shown)
        loop.record()
        if agent := loop.agent:
            remembers = bool(known) and all(request.id in known for request in agent.status().active)
            loop.new_session(session, remembers)
            if moved:
                self.on_rejoin({"team": agent.team.name, "name": agent.name})

    def on_seat(self) -> Fields:
        agent, persona = self.loop.agent, self.loop.persona
        model = {"provider": persona.provider, "id": persona.model, "thinking": persona.thinking_level}
        return super().on_seat() | ({"team": agent.team.name, "model": model} if agent else {})

    def seat_changed(self) -> None:
        agent = self.loop.agent
        changed, self._agent = agent is not self._agent, agent
        if changed:
            self.room = Room(agent, self._shown, self._attended) if agent and self._has_screen else None
        self.send("seat", **self.on_seat(), taken=changed)

    # Mail

    def on_step(self, new_run: bool) -> list[Fields]:
        """What should join the model call that Pi is about to make."""
        return [self.mail(it) for it in self.loop.step(new_run)]

    def mail(self, injection: Injection) -> Fields:
        drawn = [self.room.card(message) for message in injection.messages] if self.room else []
        return {"ids": injection.ids, "text": injection.text, "cards": drawn}

    # The screen

    def descriptors(self) -> list[int]:
        return [self.room.bell.fileno()] if self.room and not self.room.stirred else []

    def after_events(self) -> None:
        if self.loop.agent is not self._agent:  # a join that fails may have given up the old seat
            self.seat_changed()
        super().after_events()
        if self.room and self.room.stir():
            self.send("stirred")

    def on_room(self) -> Fields | None:
        room = self.room
        if room is None:
            return None
        events = room.events()
        return self.loop.after_facts(lambda _: room.news(events))

    def on_panel(self, name: str) -> Fields | None:
        from teammates.harnesses.pi import panels

        return panels.PANELS[name](self.loop.agent) if self.loop.agent else None

    def on_command(self, line: str, chosen: dict[str, str]) -> Fields:
        return slash.run(self.loop, self.room, line, chosen)

    def on_complete(self, prefix: str) -> list[dict[str, str]]:
        from teammates.harnesses.pi import completion

        return completion.items(self.loop.agent, prefix)
