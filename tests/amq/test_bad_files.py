"""Files as people save them give the same message. Any other file becomes a dead letter that says why."""

import codecs
import json
import os
import random

import pytest

from amq.user import User, letter
from teammates import Refused
from teammates.bridges.amq import letters

HEADER = {"schema": 1, "id": "m1", "from": "alice", "to": ["bo"], "thread": "t", "created": "2030-01-01T00:00:00Z"}
CLEAN = letter(HEADER, "héllo\n---\nmore")
ODD_VALUES = [
    None,
    "",
    " ",
    0,
    -1,
    1e300,
    10**30,
    True,
    [],
    [""],
    [[]],
    {},
    {"teammates": 1},
    "\0",
    "\ud800",
    "x" * 300,
]
ODD_VALUES += ["../x", ["bo", "bo"], "todo", "answer", "urgent", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59Z"]
ODD_VALUES += [["m0"], ["a/b"], *({"teammates": {"kind": kind, "supersedes": "m0"}} for kind in ("notice", "task"))]


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + CLEAN,
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.removesuffix(b"\n"),
        f"---json\n{json.dumps(HEADER | {'unknown': 1, 'refs': None})}\n\n---\nhéllo\n---\nmore\n".encode(),
        CLEAN.replace(b"00:00:00Z", b"01:00:00.000000000+01:00"),
    ],
    ids=["byte order mark", "windows lines", "no last newline", "one line", "offset and nanoseconds"],
)
def test_other_ways_to_save_a_message_read_the_same(data):
    assert letters.parse(data) == letters.parse(CLEAN)
    assert letters.parse(data).body == "héllo\n---\nmore"


BAD = {
    "must start with the line ---json": b"not a message\n",
    "cannot be read": CLEAN.replace(b'"t"', b"'t'"),
    "not UTF-8": CLEAN.decode().encode("latin-1"),
    "$.kind": letter(HEADER | {"kind": "heartbeat"}, "x"),
    "$.created": letter(HEADER | {"created": "2030-01-01T00:00:00"}, "x"),
    "$.from": letter(HEADER | {"from": "Alice"}, "x"),
    "$.id": letter(HEADER | {"id": "../m1"}, "x"),
    "`thread`": letter({name: value for name, value in HEADER.items() if name != "thread"}, "x"),
    "is empty": letter(HEADER, ""),
    "1 MiB": letter(HEADER, "x" * (1 << 20) + "x"),
    "10 MiB": letter(HEADER, "x" * (10 << 20)),
    "another AMQ root": letter(HEADER | {"reply_to": "alice@collab"}, "x"),
    "sends with `team`": letter(HEADER | {"from": "bo"}, "x"),
    "context.teammates": letter(HEADER | {"context": {"teammates": {"kind": "order"}}}, "x"),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_kept_as_a_dead_letter_that_names_the_cause(scene, cause):
    (scene.root / "agents/bo/inbox/new/m1.md").write_bytes(BAD[cause])
    scene.alice.send("bo", "The next one")
    assert scene.next().body == "The next one"
    (dead,) = scene.alice.dead_letters("bo")
    assert cause in dead["failure_detail"]
    assert (dead["schema"], dead["original_file"], scene.alice.receipts("bo")["m1"]) == ("amq/dlq/v1", "m1.md", "dlq")
    assert (scene.root / f"agents/bo/dlq/new/{dead['id']}.md").read_bytes().endswith(b"\n---\n" + BAD[cause])


def test_mail_to_a_member_who_has_left_is_a_dead_letter(scene):
    cy = scene.member("cy")
    scene.carry()
    cy.leave()
    id = scene.alice.send("cy,bo", "Hello", thread="all")
    assert scene.next().to == ("bo",)
    assert scene.alice.receipts("cy") == {id: "dlq"}


@pytest.mark.parametrize(
    ("fields", "arrives"),
    [
        ({"reply_to": "alice@mail"}, True),
        ({"reply_to": "alice@other"}, False),
        ({"reply_to": "alice@mail", "reply_project": "theirs", "from_project": "theirs"}, False),
        ({"reply_to": "alice", "reply_project": "theirs", "from_project": "theirs"}, False),
    ],
)
def test_mail_that_names_its_own_session_is_not_from_outside(scene, fields, arrives):
    scene.alice.send("bo", "Hello", **fields)
    assert (bool(scene.next()), bool(scene.alice.dead_letters("bo"))) == (arrives, not arrives)
    assert scene.alice.new() == []  # an alice in another root is someone else


def test_a_guest_is_told_once_why_its_letter_was_refused_and_a_bridge_is_not(scene):
    id = scene.alice.send("bo", "")
    User(scene.root, "bo").send("bo", "Forged")
    scene.carry()
    scene.restart()
    (notice,) = scene.fetch()
    assert (notice["from"], notice["subject"], notice["refs"]) == ("bo", "[notice] Not delivered", [id])
    assert "is empty" in notice["body"]
    assert len(scene.alice.dead_letters("bo")) == 2


def test_what_is_no_message_is_left_alone(scene, tmp_path):
    new = scene.root / "agents/bo/inbox/new"
    (tmp_path / "outside.md").write_bytes(CLEAN)
    (new / "link.md").symlink_to(tmp_path / "outside.md")
    os.mkfifo(new / "pipe.md")
    (new / "folder.md").mkdir()
    for name, data in ((".hidden.md", CLEAN), ("m1.txt", CLEAN), ("being-written.md", b"")):
        (new / name).write_bytes(data)
    (scene.alice.box / "presence.json").write_text("{")
    os.mkfifo(User(scene.root, "carol").box / "presence.json")
    assert scene.next() is None
    assert (len(os.listdir(new)), scene.bridge.jobs) == (6, {})


def mangled(chance, header):
    if chance.random() < 0.6:
        fields = chance.sample([*HEADER, "subject", "refs", "kind", "priority", "labels", "context"], 2)
        return letter(header | {field: chance.choice(ODD_VALUES) for field in fields[: chance.randint(1, 2)]}, "x")
    data = letter(header, "héllo")
    start = chance.randrange(len(data))
    filler = chance.choice([b"", chance.randbytes(3), b"\n---\n", b'"x":' + b"[" * 5000, b"\\u", b"\r", data[:start]])
    return data[:start] + filler + data[start + chance.randint(0, 9) :]


def test_the_parser_reads_or_refuses_any_file():
    chance, read = random.Random(1), 0
    for _ in range(20_000):
        try:
            found = letters.parse(mangled(chance, HEADER))
        except Refused as refusal:
            assert refusal.code in ("parse_error", "invalid_header")
        else:
            assert letters.parse(found.to_bytes()).header == found.header
            read += 1
    assert 1000 < read < 19_000


def test_the_bridge_delivers_or_buries_any_file(scene):
    chance, box = random.Random(2), User(scene.root, "bo").box
    for number in range(400):
        (box / f"inbox/new/m{number}.md").write_bytes(mangled(chance, HEADER | {"id": f"m{number}"}))
    scene.carry()
    kept, buried = len(os.listdir(box / "inbox/cur")), len(os.listdir(box / "dlq/new"))
    assert (kept + buried, scene.bridge.jobs) == (400, {})
    assert 30 < len(scene.bo.inbox(all=True)) <= kept
