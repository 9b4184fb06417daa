"""This module writes the history as one HTML page, which needs no script and no other file."""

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
from teammates.text import tones, views
from teammates.text.escaping import line, visible
from teammates.ui import timeline

DRAWN = 500  # The timeline shows this many of the newest messages.
# Messages come in order of time and leave by thread, so they wait in a temporary database, not in memory.
_SPOOL = """
PRAGMA journal_mode=OFF; BEGIN;
CREATE TABLE thread (name TEXT UNIQUE, count INTEGER);
CREATE TABLE article (thread INTEGER, html TEXT);
CREATE INDEX article_thread ON article (thread)
"""
_ADD_THREAD = "INSERT INTO thread VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1 RETURNING rowid"
_ARTICLES_IN_THREAD = "SELECT html FROM article WHERE thread = ? ORDER BY rowid"


def _clock(at: float, form: str = "%H:%M:%S") -> str:
    return time.strftime(form, time.localtime(at))


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("teammates.ui"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters |= {
        "visible": visible,
        "line": line,
        "clock": _clock,
        "receipt": views.receipt_text,
        "tone": tones.tone_of,
        "kind_tone": tones.tone_of_kind,
    }
    templates.globals |= {"details": views.details, "whole_text": views.whole_text}
    return templates


def page(team: Team, messages: Iterable[Message], warning: str) -> Iterator[str]:
    """The page, piece by piece."""
    templates = _templates()
    macros: Any = templates.get_template("message.html").module
    newest: deque[Message] = deque(maxlen=DRAWN)
    request_states: Counter[str] = Counter()
    now = team.now()
    first_at = None
    count = 0
    with closing(apsw.Connection("")) as spool:
        spool.execute(_SPOOL).fetchall()
        for message in messages:
            first_at = first_at or message.created_at
            count += 1
            thread = spool.execute(_ADD_THREAD, (message.thread,)).get
            spool.execute("INSERT INTO article VALUES (?, ?)", (thread, str(macros.article(message))))
            newest.append(message._replace(body=message.body[:200], results=()))
            if message.kind in WORK:
                request_states.update(receipt.state for receipt in message.receipts.values())
        yield from templates.get_template("page.html").generate(
            name=team.name,
            warning=warning,
            first=first_at,
            count=count,
            states=request_states.most_common(),
            timeline=timeline.draw(list(newest), now) if newest else None,
            threads=spool.execute("SELECT rowid, name, count FROM thread"),
            articles=lambda thread: spool.execute(_ARTICLES_IN_THREAD, (thread,)),
        )
