"""team.yaml as people really write it, and what `team repo` makes of it."""

import pytest

from demo.sandbox import ROOT
from rig.project import write
from teammates import Refused
from teammates.api.codebase import Codebase
from teammates.commands import team_file
from teammates.commands.persona import Persona
from teammates.repo.settings import Settings

SETTINGS = """\
check: "! grep -r TODO src"
red: false
setup: make deps
copy: [".env", "*.pem"]
review: "@review"
branch: night
remote: origin
timeout: 45m
env:
  PORT: 080
  CAFÉ: no
"""
MEMBERS = """\
members:
  - claude:2
  - name: rev
    harness: codex
    labels: [review]
    args: [-c, "a = 1"]
"""
CLEAN = SETTINGS + MEMBERS
VARIABLES = {"PORT": "080", "CAFÉ": "no"}
EXPECTED = Settings(
    "! grep -r TODO src", False, "make deps", (".env", "*.pem"), "@review", "night", "origin", 2700, VARIABLES
)
CLAUDE = Persona(harness="claude")
REV = Persona("rev", harness="codex", labels=["review"], args=("-c", "a = 1"))


def load(tmp_path, data):
    write(tmp_path, {"team.yaml": data})
    return team_file.in_checkout(str(tmp_path))


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace('"', ""),
        CLEAN.replace('[".env", "*.pem"]', ".env, *.pem").replace("[review]", "@review"),
        CLEAN.replace('[".env", "*.pem"]', "\n- .env\n- *.pem").replace("false", "No").replace("45m", "0.5h 15m"),
        CLEAN.replace("PORT: ", "- PORT=").replace("CAFÉ: ", "- CAFÉ="),
        CLEAN.replace('[-c, "a = 1"]', "-c 'a = 1'").replace("claude:2", "claude: 2"),
        CLEAN.replace("claude:2", "{harness: Claude, count: 2}")
        .replace("name: rev", "rev:")
        .replace("\n    ", "\n      "),
        SETTINGS + "members:\n  claude: 2\n  rev: {harness: codex, labels: [@review], args: [-c, a = 1]}\n",
    ],
    ids=range(11),
)
def test_every_way_to_write_it_gives_the_same(tmp_path, data):
    assert load(tmp_path, data) == (EXPECTED, [CLAUDE, CLAUDE, REV], [])


@pytest.mark.parametrize("members", ["claude:2 codex@qa", "claude:2, codex@qa", "[claude:2, codex@qa, pi:0]"])
def test_members_may_be_written_as_they_are_typed(tmp_path, members):
    assert load(tmp_path, f"members: {members}").members == [CLAUDE, CLAUDE, Persona(harness="codex", labels=["qa"])]


def test_the_example_has_no_mistake():
    settings, members, hints = team_file.in_checkout(str(ROOT / "examples"))
    assert (settings.check, [member.harness for member in members], hints) == (
        "pytest -q",
        ["claude", "claude", "codex"],
        [],
    )


def test_what_is_ignored_or_not_expanded_gets_a_hint(tmp_path):
    found = load(tmp_path, "chek: make\ncolour: red\nenv: {PATH: $PATH}\nmembers:\n- name: a\n  cuont: 2\n")
    assert [hint.split("yaml, ")[1].partition(", ")[0] for hint in found.hints] == [
        "line 1: 'chek' is ignored. Did you mean check?",
        "line 2: 'colour' is ignored. The keys are check",
        "line 3: PATH is set to exactly this text. Neither $ nor ~ is expanded.",
        "line 6: 'cuont' is ignored. Did you mean count?",
    ]
    (tmp_path / "team.yaml").rename(tmp_path / "team.yml")
    assert "team.yml is ignored" in team_file.in_checkout(str(tmp_path)).hints[0]


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        ("\ncheck: [ -f x ]\n", "line 2: check must be text. Put quotes"),
        ("check:\n- a\n- b\n", "line 1: .*&&"),
        ("check: a\ncheck: b\n", "line 2: check is given twice"),
        ("red: maybe\n", "line 1: red must be true or false"),
        ("review: true\n", "line 1: .*@review"),
        ("timeout: 45\n", "line 1: .*45m"),
        ("timeout: 2030-01-01\n", "line 1: .*45m"),
        ("env:\n  A: 1\n  B C: 2\n", "line 3: .*NAME: value"),
        ('env: {A: "\\0"}\n', "line 1: .*NUL"),
        ("members:\n- pi\n- claude:many\n", "line 3: A count must be"),
        ("members:\n- name: a\n  count: 1000\n", "line 3: .*up to 64"),
        ("members:\n- name: a\n\n  args: it's\n", "line 4: args cannot be split"),
        ("members:\n  harness: pi\n", "line 2: .*Begin each member"),
        ("members:\n  a:\n  a:\n", "line 3: a is given twice"),
        ("members:\n  human:\n", "line 2: .*reserved"),
        ("members: &a [*a]\n", "line 1: .*must be text"),
    ],
    ids=range(16),
)
def test_a_broken_one_is_refused_with_its_line(tmp_path, data, problem):
    with pytest.raises(Refused, match=problem):
        load(tmp_path, data)


def test_options_count_first_and_variables_last_only_while_the_file_has_them(project):
    write(project.root, {"team.yaml": 'check: test "$A" = 1\nreview: @qa\ntimeout: 2m\nenv: {A: 1}\nsetpu: x\n'})
    tied = project.run("repo", "--review", "human", cwd=project.machine.folder("shop/deep"))
    assert (tied["check"], tied["review"]) == ('test "$A" = 1', "human")
    assert "Did you mean setup?" in tied["remarks"][0]
    write(project.root, {"team.yaml": 'check: test -z "$A"\nreview: none\n'})
    assert project.tie()["review"] is None
    repo = Codebase(project.open()).repo()
    assert (repo.check_seconds, "A" in repo.env) == (120, False)


def test_each_line_of_a_check_must_pass(project):
    write(project.root, {"team.yaml": "check: |\n  false\n  true\n"})
    assert project.tie(status=3)["error"]["code"] == "check_fails"
