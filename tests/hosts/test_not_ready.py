"""A member that has been started and is not ready is never a mystery, and nor are its neighbours."""

import os
import sys

import pytest

from hosts.wrens import wrens as wrens

NO_HARNESSES = {"PATH": f"{os.path.dirname(sys.executable)}:/usr/bin:/bin"}  # the doctor would start each
PATIENT_FOR_A_SECOND = """if "up" in __import__("sys").orig_argv:
    from teammates.launch import starting
    starting._START_SECONDS = 1"""


def advice_of_up(wrens, *options):
    return wrens.run("up", wrens.folder("bo"), *options)["members"][0]["advice"]


def assert_every_view_says(wrens, why, fix):
    assert why in wrens.sandbox.run(["team", "roster"]).stdout
    [need] = wrens.run("report")["needs_human"]
    assert (why in need["what"], need["fix"]) == (True, fix)
    [finding] = [it for it in wrens.run("doctor", env=NO_HARNESSES)["findings"] if it["check"] == "requests"]
    assert (why in finding["text"], finding["fix"].endswith(fix.removeprefix("team"))) == (True, True)


def test_one_that_turns_out_to_be_blocked_after_it_has_joined(wrens):
    (wrens.sandbox.folder("bo") / "toolless").touch()
    for _ in range(2):
        advice = advice_of_up(wrens, "--headless")
        assert advice == "bo is blocked: it has no tools; give it some. See it: team open bo --team default"
    assert_every_view_says(wrens, "it has no tools; give it some", "team logs bo")


def test_one_that_has_started_and_not_joined(wrens):
    (wrens.sandbox.folder("bo") / "asking").touch()
    (wrens.sandbox.folder("site") / "sitecustomize.py").write_text(PATIENT_FOR_A_SECOND)
    for _ in range(2):
        advice = advice_of_up(wrens)
        assert ("started but not joined" in advice, "team open bo" in advice) == (True, True)
    assert_every_view_says(wrens, "started but not joined", "team open bo")
    wrens.run("down")
    assert wrens.team.profile("bo").why is None


@pytest.mark.long_repeats
@pytest.mark.parametrize(
    ("second", "options", "warning"),
    [
        ("blog/b", [], "also has a, who works in {root}/shop, so mail"),
        ("blog/b", ["--team", "default"], None),
        ("shop/b", [], "a, b share {root}/shop, where one's `git stash`"),
    ],
)
def test_up_warns_of_another_project_on_the_team_and_of_a_shared_checkout(wrens, second, options, warning):
    sandbox = wrens.sandbox
    for project in ("shop", "blog"):
        sandbox.run(["git", "init", "-q", sandbox.folder(project)])
    unnamed = {"TEAM_CHANNEL": ""}
    assert sandbox.run(["team", "up", wrens.folder("shop/a"), "--headless"], env=unnamed).stderr == ""
    said = sandbox.run(["team", "up", wrens.folder(second), "--headless", *options], env=unnamed).stderr
    assert warning.format(root=sandbox.root) in said if warning else said == ""
