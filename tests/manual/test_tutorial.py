"""The tutorial's commands print what the page shows. `manual.lesson` says how to add to the page."""

import json

import pytest

from demo import pi
from demo.model import call
from demo.sandbox import ROOT
from demo.stories import Cue, attached, bash, part, reply_to
from manual.lesson import Lesson, comparable

PAGE = ROOT / "docs/tutorial.md"
FIRST_SECTION_WITH_AGENTS = "## Start two agents"

TASK = "Write hello.sh"
REVIEW = "Does this print a greeting?"
PARTS = {
    "developer": part(
        Cue(TASK),
        bash("developer", "echo 'echo Hello, team' > hello.sh"),
        call("team_send", to="tester", kind="review", body=REVIEW, attach=["hello.sh"], wait=True),
        Cue("I ran it", "I am waiting for the tester."),
        reply_to(TASK, "hello.sh is written, and the tester has passed it."),
        end="I have handed in the script.",
    ),
    "tester": part(
        Cue(REVIEW),
        lambda request: bash("tester", f"sh {attached(request, 'hello.sh')}"),
        reply_to(REVIEW, "Yes. I ran it, and it printed: {}"),
        end="I have reported to the developer.",
    ),
}


def agent_of(request):
    """The page's personas name no model, so all share Pi's default one. The brief says who is calling it."""
    return next(name for name in PARTS if f"You are {name} on " in request.system)


@pytest.fixture
def lesson(sandbox, model):
    """A lesson on a computer whose Pi has the scripted model as its default."""
    pi.command(sandbox, model, "scripted")
    settings = pi.SETTINGS | {"defaultProvider": "scripted", "defaultModel": "m1"}
    (sandbox.home / ".pi/agent/settings.json").write_text(json.dumps(settings))
    sandbox.env |= {"PI_OFFLINE": "1", "TMUX_TMPDIR": sandbox.env["TMPDIR"]}
    model.always("scripted", lambda request: PARTS[agent_of(request)])

    def first_mail(name):
        return next((request.news for request in model.requests("scripted") if agent_of(request) == name), None)

    yield Lesson(sandbox, first_mail)
    for team in sandbox.team_home.glob("[!.]*/"):  # what `team up` starts would outlive the sandbox
        sandbox.run(["team", "down", "--team", team.name])


def test_the_part_without_a_model(sandbox):
    shown, heading, _ = PAGE.read_text().partition(FIRST_SECTION_WITH_AGENTS)
    assert heading
    assert comparable(Lesson(sandbox).play(shown)) == comparable(shown), "run scripts/tutorial"


def test_the_whole_page(lesson, request):
    played = lesson.play(PAGE.read_text())
    if request.config.getoption("--rewrite-tutorial"):
        PAGE.write_text(played)
    assert comparable(played) == comparable(PAGE.read_text()), "run scripts/tutorial"


def test_only_ids_and_times_may_differ():
    one, other, third = "a" * 16, "b" * 16, "c" * 16
    shown = comparable(f"{one} re={other} seen 0s ago, {one}")
    assert comparable(f"{third} re={one} seen 1m 12s ago, {third}") == shown
    assert comparable(f"{one} re={other} seen 0s ago, {other}") != shown
    assert comparable(f"{one} re={other} queued 0s ago, {one}") != shown


def test_a_commit_may_differ_if_its_short_and_long_forms_agree():
    shown = comparable("landed as 8048d4a4ce20\nUpdating a56d52b..8048d4a")
    assert comparable("landed as 123456789012\nUpdating 0c0ffee..1234567") == shown
    assert comparable("landed as 123456789012\nUpdating 1234567..0c0ffee") != shown
