"""The history as one page that needs no script and no other file."""

import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

import apsw
from jinja2 import Environment, PackageLoader, StrictUndefined

from teammates.api.team import Team
from teammates.protocol.kinds import WORK
from teammates.protocol.messages import Message
from teammates.protocol.times import span
from teammates.text import people
from teammates.text.escaping import line, visible
from teammates.text.models import whole_text
from teammates.ui import timeline
from teammates.ui.colour import TONES
from teammates.ui.export import facts

DRAWN = 500  # the newest messages, which the timeline shows
# Messages come in order of time and leave by thread, so they wait in a temporary database, not in memory.
_SPOOL = """
PRAGMA journal_mode=OFF; BEGIN;
CREATE TABLE thread (name TEXT UNIQUE, count INTEGER);
CREATE TABLE card (thread INTEGER, html TEXT); CREATE INDEX card_thread ON card (thread)
"""
_ADD_THREAD = "INSERT INTO thread VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1 RETURNING rowid"


def _clock(at: float, form: str = "%H:%M:%S") -> str:
    return time.strftime(form, time.localtime(at))


def page(team: Team, messages: Iterable[Message], warning: str) -> Iterator[str]:
    templates = Environment(
        loader=PackageLoader("teammates.ui"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters |= {"visible": visible, "line": line, "clock": _clock, "span": span, "receipt": people.receipt}
    templates.globals |= {"tones": TONES, "facts": facts, "whole_text": whole_text}
    parts: Any = templates.get_template("card.html").module
    newest: deque[Message] = deque(maxlen=DRAWN)
    states: Counter[str] = Counter()
    now, first, count = team.now(), None, 0
    with closing(apsw.Connection("")) as spool:
        spool.execute(_SPOOL).fetchall()
        for message in messages:
            first, count = first or message.created_at, count + 1
            thread = spool.execute(_ADD_THREAD, (message.thread,)).get
            spool.execute("INSERT INTO card VALUES (?, ?)", (thread, str(parts.card(message))))
            newest.append(message._replace(body=message.body[:200], results=()))
            states.update(it.state for it in message.receipts.values() if message.kind in WORK)
        yield from templates.get_template("page.html").generate(
            name=team.name,
            warning=warning,
            first=first,
            count=count,
            states=states.most_common(),
            timeline=timeline.draw(list(newest), now) if newest else None,
            threads=spool.execute("SELECT rowid, name, count FROM thread"),
            cards=lambda thread: spool.execute("SELECT html FROM card WHERE thread = ? ORDER BY rowid", (thread,)),
        )
