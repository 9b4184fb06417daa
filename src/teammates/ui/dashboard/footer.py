"""The footer lists the keys that apply, as many as fit, and always the one that lists them all."""

from typing import Any

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.screen import Screen
from textual.widget import Widget

from teammates.ui.dashboard import keys

_GAP = "  "


class Footer(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._applying: list[Binding] = []

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, self.follow)
        self.follow(self.screen)

    def follow(self, screen: Screen[Any]) -> None:
        """It is redrawn only if its keys have changed."""
        applying = [
            active.binding
            for active in screen.active_bindings.values()
            if active.binding.action in keys.IN_FOOTER and active.binding.show
        ]
        if applying != self._applying:
            self._applying = applying
            self.refresh()

    def _fitting(self) -> list[Binding]:
        ordered = sorted(self._applying, key=lambda binding: keys.IN_FOOTER.index(binding.action))
        while len(ordered) > 2 and len(_GAP.join(map(_text_of, ordered))) > self.size.width:
            del ordered[-2]
        return ordered

    def render(self) -> Content:
        parts = [
            Content.assemble((it.key_display or it.key, "bold $accent"), f" {it.description}") for it in self._fitting()
        ]
        return Content(_GAP).join(parts)

    def on_click(self, event: events.Click) -> None:
        end = self.gutter.left
        for binding in self._fitting():
            end += len(_text_of(binding) + _GAP)
            if event.x < end:
                self.app.simulate_key(binding.key)
                return


def _text_of(binding: Binding) -> str:
    return f"{binding.key_display or binding.key} {binding.description}"
