"""Messages as rows, and the search index over them. Most need no JSON, which is slow to import."""

import re
from functools import lru_cache
from typing import Any

from teammates.protocol.messages import Attachment, Message, Place, Result
from teammates.protocol.names import key_of
from teammates.store import home
from teammates.store.database import Database

_SAME = slice(Message._fields.index("thread"), Message._fields.index("attachments"))  # the fields stored unchanged
_FOR_A_READER = Message._fields[Message._fields.index("team") : Message._fields.index("limit")]
_NOT_STORED = tuple(Message._field_defaults[field] for field in _FOR_A_READER)
_ANYONE = "*"  # the party to a decision, or to a request whose worker is not known when it is indexed
# Scripts that are written without spaces. Each letter is indexed as a word, and a query finds them in a row.
_UNSPACED = "([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff])"


def add(db: Database, message: Message, key: str | None, now: float) -> None:
    head = message.id, message.sender, ",".join(message.to), message.kind
    fields: tuple[Any, ...] = message
    db.run("add_message", *head, *fields[_SAME], key, now, _extras(message), message.body)
    if message.results:
        save_results(db, message)


def save_extras(db: Database, message: Message) -> None:
    db.run("set_extras", _extras(message), message.id)


def complete(db: Database, message: Message) -> None:
    """Turn our copy of a request into the request itself, now that it has arrived."""
    db.run("set_origin", message.origin, message.id)
    save_extras(db, message)
    save_results(db, message)


def _extras(message: Message) -> str | None:
    later = message.limit, message.typed, message.for_person
    if not (message.attachments or message.where or message.after or any(later)):
        return None
    import json

    attached = [(file.name, file.size, file.checksum, file.missing) for file in message.attachments]
    return json.dumps([attached, message.where, message.after, *later])


def save_results(db: Database, message: Message) -> None:
    import json

    for place, result in enumerate(message.results):
        digest = _digest(db, result)
        if not db.value("has_result", digest):
            db.run("add_result", digest, result.task, result.sender, json.dumps(result.where), result.body)
        db.run("hand_on", message.number, place, digest)


def _digest(db: Database, result: Result) -> str:
    import json
    from hashlib import sha256

    if result not in db.digests:
        db.digests[result] = sha256(json.dumps(result).encode()).hexdigest()
    return db.digests[result]


def _result(db: Database, digest: str) -> Result:
    import json

    if digest not in db.results:
        task, sender, body, place = db.run("result", digest)[0]
        where = json.loads(place)
        db.results[digest] = Result(task, sender, body, where and Place(*where))
    return db.results[digest]


def select(db: Database, query: str, *values: Any) -> list[Message]:
    return [_message(db, row) for row in db.run(query, *values)]


def by_key(db: Database, author: str, key: str | None) -> Message | None:
    found = select(db, "message_by_key", author, key)
    return found[0] if found else None


def _message(db: Database, row: Any) -> Message:
    """A message from its row. The fields in the middle are in the same order in both, and so are not named."""
    id, sender, to, kind = row[:4]
    by_human, late, number, origin, _key, _at, extras, body = row[-8:]
    same = row[4:-8]
    head = id, sender, tuple(to.split(",")), kind, body
    plain: tuple[Any, ...] = *head, *same, bool(by_human), bool(late), number, origin
    if extras is None:
        return Message(*plain)
    import json

    attached, where, after, *later = json.loads(extras)  # older formats have no more
    attachments = tuple(
        Attachment(name, home.path_of_attachment(db.root, id, place, name), *rest)
        for place, (name, *rest) in enumerate(attached)
    )
    results = tuple(_result(db, digest) for digest in db.column("results_of", number)) if after else ()
    rare: tuple[Any, ...] = attachments, where and Place(*where), tuple(after), results, *_NOT_STORED, *later
    return Message(*plain, *rare)


def index(db: Database, after: int) -> int:
    """Add the messages after this number to the search index, and return the last number."""
    rows = db.run("unindexed", after)
    db.run_each("index", ((number, _spaced(text), _tags(*about)) for number, text, *about in rows))
    return rows[-1][0] if rows else after


@lru_cache(1000)
def _tags(author: str, recipients: str, kind: str, thread: str) -> str:
    parties = [_ANYONE] if kind == "decision" or recipients.startswith("@") else key_of(recipients).split(",")
    return " ".join(map(_tag, (author, *parties, kind, thread)))


def _tag(text: str) -> str:
    """Any text as one word of the index. The final digit keeps the stemmer from taking an ending off it."""
    return f"{text.encode().hex()}0"


def match_query(words: str, reader: str | None, *filters: str | None) -> str:
    """Any text as a query for messages that hold all of its words. Nothing in it is syntax but a final `*`."""
    terms = [word for word in words.replace("\0", " ").split() if any(letter.isalnum() for letter in word)]
    phrases = " ".join(map(_phrase, terms))
    tags = [_tag(value) for value in filters if value]
    if reader:
        tags.append(f"({_tag(reader)} OR {_tag(_ANYONE)})")
    return " AND ".join([f"text: ({phrases})", *(f"tags: {tag}" for tag in tags)]) if terms else ""


def _phrase(term: str) -> str:
    quoted = '"' + _spaced(term).replace('"', '""') + '"'
    return quoted + "*" if term.endswith("*") else quoted


def _spaced(text: str) -> str:
    return text if text.isascii() else re.sub(_UNSPACED, r" \1 ", text)
