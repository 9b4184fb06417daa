"""Runs that end with their request still open: on a provider's error, a full context, or a job in the background."""

import json
import os

import pytest

from demo.model import Gate, call, error
from rig.agents import EVERY_HEADLESS, HEADLESS, INTERACTIVE, Agent, reply
from rig.ids import short

TOO_LONG = error(400, "prompt is too long: 300000 tokens > 200000 maximum")
ERRORS = {
    "other": error(400, "messages.401.content.0: bad day"),
    "login": error(401, "invalid x-api-key"),
    "limit": error(403, "Key limit exceeded"),
    "credit": error(400, "Your credit balance is too low to access the API."),
    "outage": error(503, "bad day"),
    "overflow": TOO_LONG,
}
SPY = """
import json, sys
if any(word.startswith(("teammates.host.", "teammates.harnesses.", "teammates.pi_host")) for word in sys.orig_argv):
    from teammates.api.agent import Agent
    run_failed = Agent.run_failed
    def spy(self, error, woken_by, failure, starts_over):
        with open({path!r}, "a") as reports:
            print(json.dumps([failure, starts_over]), file=reports)
        run_failed(self, error, woken_by, failure, starts_over)
    Agent.run_failed = spy
"""


def classes(route):
    """Those that a harness gives up on at once. Claude Code takes any 403 for a bad login."""
    left_out = {"claude": ["limit"], "opencode": ["outage"], "gemini": ["outage"]}.get(route.partition("-")[0], [])
    return [failure for failure in ERRORS if failure not in left_out]


@pytest.mark.long_repeats
@pytest.mark.parametrize("route", INTERACTIVE)
def test_a_failed_run_is_reported_with_its_class_and_mail_waits_for_the_human(agents, sandbox, model, route):
    reports = sandbox.root / "reports"
    (sandbox.folder("spy") / "sitecustomize.py").write_text(SPY.format(path=str(reports)))
    ana, bo = agents.member("ana"), Agent(agents, route, env={"PYTHONPATH": str(sandbox.root / "spy")})
    for failure in classes(route):
        last = agents.team.last_event()
        model.aside = ERRORS[failure] if failure == "overflow" else "A title."  # or a compaction would mend it
        model.always("bo", ERRORS[failure])
        bo.prompt(f"Meet the {failure}.")
        agents.event("error", "bo", after=last)
        assert json.loads(reports.read_text().splitlines()[-1]) == [failure, False]
    asked = ana.ask("bo", "Are you back?")
    assert (agents.team.profile("bo").status, agents.state(asked)) == ("blocked", "queued")
    model.aside = "A summary."
    model.always("bo", lambda request: reply() if asked.body in request.news else "Done.")
    bo.prompt("Carry on.")
    agents.reaches(asked, "answered")


@pytest.mark.long_repeats
@pytest.mark.parametrize("route", HEADLESS)
def test_a_worker_that_is_logged_out_pauses_at_no_attempt(agents, model, route):
    model.always("bo", ERRORS["login"])
    ana, _ = agents.member("ana"), Agent(agents, route)
    asked = ana.ask("bo", "Hello?")
    error = "Not logged in" if route == "claude-headless" else "invalid x-api-key"
    assert error in agents.becomes("bo", "blocked").why
    assert agents.team.show(asked.id).receipts["bo"][:3] == ("queued", 1, 1)


@pytest.mark.long_repeats
@pytest.mark.parametrize("route", EVERY_HEADLESS)
def test_a_worker_whose_context_is_full_gets_the_request_again_in_a_new_conversation(agents, model, route):
    def work(request):
        if "The first job." in request.text and "The second job." in request.text:
            return TOO_LONG
        if "Create a handoff summary" in request.news:  # Kimi Code offers its tools in a compaction too
            return TOO_LONG
        return "Done." if request.last_result else reply()

    model.always("bo", work)
    model.aside = TOO_LONG  # so that the harness's own compaction fails too
    ana, _ = agents.member("ana", about="Plans the work"), Agent(agents, route)
    for job in ("The first job.", "The second job."):
        agents.reaches(ana.ask("bo", job, "task"), "answered")
        agents.becomes("bo", "idle")
    last = model.requests("bo")[-1]
    assert "You are bo on local" in last.system + last.text
    assert ("Plans the work" in last.text, "The first job." in last.text) == (True, False)


@pytest.mark.parametrize(
    "route",
    ["pi-headless", *(pytest.param(route, marks=pytest.mark.long) for route in ("claude-headless", "pi", "opencode"))],
)
def test_the_call_after_a_compaction_in_the_middle_of_a_run_has_the_whole_request(agents, model, route):
    def work(request):
        if request.last_result and not overflows:
            overflows.append(request)
            return TOO_LONG
        if not overflows:
            return bo.shell("sh long.sh")
        if "summar" in request.news and "Nothing much." not in request.text:
            return model.aside
        return retry

    overflows, retry = [], Gate()
    model.always("bo", work)
    model.aside = "<summary>Nothing much.</summary>"
    ana, bo = agents.member("ana"), Agent(agents, route)
    (bo.folder / "long.sh").write_text("seq 100000")
    task = ana.ask("bo", f"{'Mind the details. ' * 20}Paint it teal.", "task")
    text = retry.wait().text
    agents.event("compacted", "bo")
    assert f"id={short(task.id)}" in text and "Paint it teal." in text and "This is not new" in text


JOBS = {
    "claude shell": call("Bash", command="sh suite.sh", description="Tests", run_in_background=True),
    "claude subagent": call(
        "Agent", description="Tests", prompt="Errand.", subagent_type="general-purpose", run_in_background=True
    ),
    "opencode subagent": call("task", description="Tests", prompt="Errand.", subagent_type="general", background=True),
}


@pytest.mark.long_repeats
@pytest.mark.parametrize(("job", "update"), [("claude shell", True), *((job, False) for job in JOBS)])
def test_a_task_stays_open_while_its_job_runs_in_the_background(agents, model, job, update):
    def work(request):
        if "Run the tests." not in request.text:  # the subagent
            return "all passed" if request.last_result else bo.shell("sh suite.sh")
        done = [it.args.get("kind") for turn in request.messages for it in turn.calls]
        if not done:
            return JOBS[job]
        if update and "update" not in done:
            return call("team_reply", id=task.id, kind="update", body="The tests are running.")
        if released and "answer" not in done:
            return call("team_reply", id=task.id, kind="answer", body="all passed")
        return "That is all for now."

    ana, _ = agents.member("ana"), agents.member("cy")
    bo = Agent(agents, job.split()[0], env={"OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS": "true"})
    os.mkfifo(bo.folder / "result")
    (bo.folder / "suite.sh").write_text("cat result")
    released = False
    model.always("bo", work)
    agents.team.pause()
    task = ana.ask("bo", "Run the tests.", "task")
    later = ana.ask("cy", "Release it.", "task", after=[task.id])
    agents.team.pause(False)
    agents.reaches(task, "seen")
    agents.becomes("bo", "waiting")
    assert (agents.state(task), agents.state(later)) == ("seen", "blocked")
    released = True
    (bo.folder / "result").write_text("all passed")
    agents.reaches(task, "answered")
    assert agents.state(later) == "queued"
    assert not [it for it in agents.team.events() if it.event == "remind" or (it.event, it.detail) == ("run", "human")]
