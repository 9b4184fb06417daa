"""These drive the dashboard under Textual's pilot."""

import asyncio
import functools
import time

from demo.script import WAIT_SECONDS
from teammates import Team
from teammates.ui.top import Top


def in_a_loop(test):
    return functools.wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


def text_of(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


async def shows(app, *wanted, gone=False):
    deadline = time.monotonic() + WAIT_SECONDS
    while any((text in text_of(app)) == gone for text in wanted):
        assert time.monotonic() < deadline, f"{wanted} on:\n{text_of(app)}"
        await asyncio.sleep(0.02)


def dashboard(sandbox):
    """On a connection of its own, as in real use."""
    return Top(Team(None, sandbox.team_home))


def state_of(scene, message):
    return [it.state for it in scene.team.show(message.id).receipts.values()]
