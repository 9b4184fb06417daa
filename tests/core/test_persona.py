"""persona.yaml as people really write it."""

import pytest

from teammates import Refused
from teammates.commands import persona

CLEAN = """\
name: "Désigner"
provider: "openai-codex"
model: 5.10
description: >
  Draws pages,
  and checks them.
systemPrompt: |
  Be exact.
thinkingLevel: off
labels: [web, qa]
when_busy: reject
"""
EXPECTED = persona.Persona(
    "Désigner", "Draws pages, and checks them.", "Be exact.", "openai-codex", "5.10", "off", ["web", "qa"], "reject"
)


def load(tmp_path, data):
    (tmp_path / "persona.yaml").write_bytes(data if isinstance(data, bytes) else data.encode())
    return persona.in_folder(str(tmp_path))


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"# mine\n---\n{CLEAN}\n---\n",
        CLEAN.replace("[web, qa]", "web, @qa"),
        CLEAN.replace("[web, qa]", "\n  - web\n  - qa\n  - Web".replace("Web", "web")),
        CLEAN.replace("reject", "Reject  ") + "colour: {a: [1]}\nharness:\n",
    ],
)
def test_every_way_to_save_it_gives_the_same_persona(tmp_path, data):
    assert load(tmp_path, data) == EXPECTED


def test_a_near_miss_gets_a_hint(tmp_path):
    loaded = load(tmp_path, "name: no\nsystem_prompt: x\ncolour: red\n")
    assert (loaded.name, loaded.system_prompt) == ("no", None)
    assert [hint.split("yaml, ")[1] for hint in loaded.hints] == [
        "line 2: 'system_prompt' is ignored. Did you mean systemPrompt?"
    ]


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        ("name: a\ndescription: Does: this\n", "line 2: .*quotes"),
        ("name: a\n\tmodel: b\n", "line 2"),
        ('name: a\n\nmodel: "open\n', "from line 3"),
        ("name: a\nname: b\n", "line 2: name is given twice"),
        ("\nname: a/b\n", "line 2: .*not a valid name"),
        ("name: [a]\n", "line 1: name must be text"),
        ("name: a\nwhen_busy: never\n", "line 2: .*queue, reject"),
        ("- a\n", "key: value"),
        ("name:\u00a0a\nmodel: b\n", "no-break space"),
        ("```yaml\nname: a\n```\n", "Take out"),
        ("name: a\n---\nname: b\n", "second document"),
        ("name: a\ndescription: café\n".encode("cp1252"), "line 2: .*UTF-8"),
        ("a: " + "[" * 100_000, "nested"),
        ("#" * (2**20 + 1), "1 MiB"),
    ],
    ids=range(14),
)
def test_a_broken_one_is_refused_with_its_line(tmp_path, data, problem):
    with pytest.raises(Refused, match=problem):
        load(tmp_path, data)


def test_only_name_description_and_labels_are_shared(sandbox):
    for folder in ("one", "two", "two"):
        (sandbox.folder(folder) / "persona.yaml").write_text(CLEAN)
        sandbox.team("join", "--persona", "persona.yaml", cwd=sandbox.root / folder)
    roster = [(it["name"], it["about"], it["labels"]) for it in sandbox.team("roster")]
    assert roster == [(name, EXPECTED.description, ["web", "qa"]) for name in ("Désigner", "Désigner-2")]
    stored = b"".join(path.read_bytes() for path in sandbox.team_home.glob("*/team.db*"))
    assert b"Draws pages" in stored and b"Be exact" not in stored and b"openai" not in stored


def test_the_template_loads_and_is_never_written_over(sandbox):
    folder = sandbox.folder("my: tester")
    sandbox.team("persona", cwd=folder)
    assert persona.in_folder(str(folder)).name == "my: tester"
    (folder / "persona.yaml").write_text("name: mine")
    sandbox.team("persona", cwd=folder, status=3)
    assert (folder / "persona.yaml").read_text() == "name: mine"
