"""A user of AMQ, as its files show one. This shares no code with the bridge."""

import itertools
import json
import os
from datetime import UTC, datetime, timedelta

FOLDERS = ("inbox/tmp", "inbox/new", "inbox/cur", "outbox/sent", "dlq/tmp", "dlq/new", "dlq/cur", "receipts")
REPLY_KINDS = {"question": "answer", "review_request": "review_response"}
_numbers = itertools.count()


def stamp(ago=0):
    return f"{datetime.now(UTC) - timedelta(seconds=ago):%Y-%m-%dT%H:%M:%S.%f}123Z"


def letter(header, body):
    return f"---json\n{json.dumps(header, indent=2)}\n---\n{body}\n".encode()


def opened(path):
    """A message or a dead letter: its header, with the rest as `body`."""
    head, body = path.read_bytes().decode(errors="replace").split("\n", 1)[1].split("\n---\n", 1)
    return json.loads(head) | {"body": body.removesuffix("\n")}


def put(path, data):
    draft = path.with_name(".draft")
    draft.write_bytes(data)
    draft.rename(path)


def init(root, *handles):
    """A root as `amq init` leaves it."""
    for handle in (*handles, "user"):
        User(root, handle)
    (root / "meta").mkdir(exist_ok=True)
    put(root / "meta/config.json", json.dumps({"version": 1, "created_utc": stamp(), "agents": handles}).encode())


def coop_init(project):
    """A project as `amq coop init` leaves it. Its session has mailboxes, but no list of handles."""
    base = project / ".agent-mail"
    init(base, "claude", "codex", "user")
    for handle in listed(base):
        User(base / "collab", handle)
    (project / ".amqrc").write_text('{"root": ".agent-mail"}')
    (project / ".amqrc").chmod(0o644)
    return base


def listed(root):
    return json.loads((root / "meta/config.json").read_text())["agents"]


class User:
    def __init__(self, root, handle):
        self.root, self.handle, self.box = root, handle, root / "agents" / handle
        for folder in FOLDERS:
            (self.box / folder).mkdir(parents=True, exist_ok=True)

    def present(self, ago=0, **fields):
        presence = {"schema": 1, "handle": self.handle, "status": "active", "last_seen": stamp(ago)} | fields
        put(self.box / "presence.json", json.dumps(presence).encode())

    def send(self, to, body, **fields):
        """Returns the message's id."""
        id, to = f"{stamp().replace(':', '-')}_pid7_{next(_numbers):08x}", to.split(",")
        thread = "p2p/" + "__".join(sorted([self.handle, to[0]]))
        header = {"schema": 1, "id": id, "from": self.handle, "to": to, "thread": thread, "created": stamp()} | fields
        for handle in to:
            box = User(self.root, handle).box
            (box / "inbox/tmp/.draft").write_bytes(letter(header, body))
            os.rename(box / "inbox/tmp/.draft", box / f"inbox/new/{header['id']}.md")
        return header["id"]

    def reply(self, parent, body, **fields):
        copied = {"thread": parent["thread"], "refs": [*parent.get("refs", []), parent["id"]]}
        copied |= {"kind": REPLY_KINDS.get(parent["kind"], parent["kind"]), "subject": "Re: (no subject)"}
        return self.send(parent["from"], body, **copied | fields)

    def new(self):
        return [opened(path) for path in sorted(self.box.glob("inbox/new/*.md"))]

    def drain(self):
        found = self.new()
        for it in found:
            os.rename(self.box / f"inbox/new/{it['id']}.md", self.box / f"inbox/cur/{it['id']}.md")
            self._receipt(it, "drained")
        return found

    def bury(self, message, why):
        name, file = f"dlq_{next(_numbers)}_7_0", self.box / f"inbox/new/{message['id']}.md"
        envelope = {"schema": "amq/dlq/v1", "id": name, "original_id": message["id"], "original_file": file.name}
        envelope |= {"failure_reason": "parse_error", "failure_detail": why, "retry_state": "ready"}
        put(self.box / f"dlq/new/{name}.md", f"---\n{json.dumps(envelope)}\n---\n".encode() + file.read_bytes())
        file.unlink()

    def _receipt(self, message, stage):
        receipt = {"schema": 1, "msg_id": message["id"], "sender": message["from"], "consumer": self.handle}
        receipt |= {"stage": stage, "emitted_at": stamp()}
        put(self.box / f"receipts/{message['id']}__{self.handle}__{stage}.json", json.dumps(receipt).encode())

    def receipts(self, handle):
        """The stage that each message has reached in someone's mailbox, by id."""
        found = (json.loads(path.read_text()) for path in self.root.glob(f"agents/{handle}/receipts/*.json"))
        return {it["msg_id"]: it["stage"] for it in found}

    def dead_letters(self, handle):
        return [opened(path) for path in sorted(self.root.glob(f"agents/{handle}/dlq/new/*.md"))]
