"""A command that a headless worker has put in the background ends with the work that it was for."""

import contextlib
import os

import psutil
import pytest

from core.local import HOUR
from demo.model import DONE, Gate, call, error
from demo.sandbox import alive, command_of, until
from rig.agents import Agent, reply
from rig.pi import AgentTeam
from rig.project import FILES, Project, write

LONG = pytest.mark.long
JOB = "exec sleep 987"
TOO_LONG = error(400, "prompt is too long: 300000 tokens > 200000 maximum")


@pytest.fixture
def project():
    with contextlib.closing(Project(files=FILES | {"job.sh": JOB})) as project:
        project.tie("--check", "true")
        yield project
        assert "Traceback" not in project.log()


@pytest.fixture
def agents(project, model):
    with contextlib.closing(AgentTeam(project.machine, model, "t")) as agents:
        yield agents
    for job in jobs_in(project.machine.root):  # one that was started with `&` is nobody's child
        with contextlib.suppress(psutil.NoSuchProcess):
            job.kill()


def start_job(bo):
    if bo.harness == "claude":
        return call("Bash", command="sh job.sh", description="Serve", run_in_background=True)
    if bo.harness == "codex":
        return call("exec_command", cmd="sh job.sh", yield_time_ms=250)
    return bo.shell("sh job.sh >/dev/null 2>&1 &")


def jobs_in(folder):
    """They are found by their folder, since in a sandbox they have other process ids."""
    inside = [it for it in psutil.process_iter(["cwd"]) if f"{it.info['cwd']}/".startswith(f"{folder}/")]
    return [process for process in inside if command_of(process) in (["sleep", "987"], ["sleep", "988"])]


def job_of(bo):
    return until(lambda: jobs_in(bo.folder), "the job to start")[0]


@pytest.mark.long_repeats
@pytest.mark.parametrize(
    ("harness", "ending"),
    [
        ("pi", "cancel"),
        ("claude", "cap"),
        pytest.param("codex", "cap", marks=LONG),
        pytest.param("codex", "cancel", marks=LONG),
        pytest.param("claude", "cancel", marks=LONG),
        pytest.param("pi", "cap", marks=LONG),
        pytest.param("pi", "question", marks=LONG),
        pytest.param("opencode", "cancel", marks=LONG),
    ],
)
def test_a_job_has_ended_before_the_next_task_begins(project, agents, model, harness, ending):
    """A cancel meets a run under way, and a cap an idle worker. A question to a person frees the folder."""
    ana = agents.member("ana")
    bo = Agent(agents, f"{harness}-headless", checkout=project.root)
    agents.team.pause()
    task = ana.ask("bo", "Serve a.txt.", "task")
    last = Gate("I wait for it.")
    step = call("team_reply", id=task.id, kind="update", body="It runs.")
    if ending == "question":
        step = call("team_send", to="human", kind="question", body="Which port?")
    model.script("bo", start_job(bo), step, last)
    agents.team.pause(False)
    last.wait()
    job = job_of(bo)
    calls = len(model.requests("bo"))
    if ending == "cancel":
        agents.team.pause()
        ana.cancel(task.id)
    else:
        last.release()
        until(lambda: agents.team.engine.read(lambda tx: not tx.member("bo").run), "the run to end")
    if ending == "cap":
        assert alive(job)
        agents.team.budget(member="bo", tokens=1)
    if ending != "question":
        until(lambda: not alive(job), "the job to end")

    following = Gate(reply())
    model.always("bo", lambda request: following if "Serve b.txt." in request.news else "Done.")
    if ending == "cap":
        agents.team.pause()
        agents.team.budget(member="bo", tokens=10**9)
        ana.cancel(task.id)
    ana.ask("bo", "Serve b.txt.", "task")
    agents.team.pause(False)
    request = following.wait()
    assert not alive(job)
    assert model.requests("bo")[calls] is request  # the job's end has cost no call


@pytest.mark.parametrize("harness", ["codex", *(pytest.param(it, marks=LONG) for it in ("claude", "opencode"))])
def test_a_job_outlives_a_run_that_is_ended_for_a_model_that_waits(project, agents, model, harness):
    ana = agents.member("ana")
    ana.recv(timeout=0)  # or she would be offline, which the model must be told
    bo = Agent(agents, f"{harness}-headless", checkout=project.root)
    wait = Gate(call("team_send", to="ana", kind="question", body="Does it work?", wait=True))
    model.script("bo", start_job(bo), wait, woken := Gate())
    ana.ask("bo", "Serve a.txt.", "task")
    wait.wait()
    job = job_of(bo)
    wait.release()
    agents.becomes("bo", "waiting")
    ana.reply("It does.", ana.pending()[0].id)
    assert ("It does." in woken.wait().news, alive(job)) == (True, True)


def test_a_job_ends_at_its_task_s_limit(project, agents, model):
    ana = agents.member("ana")
    bo = Agent(agents, "pi-headless", checkout=project.root)
    hold = Gate()
    model.script("bo", start_job(bo), hold)
    model.always("bo", "Done.")
    task = ana.ask("bo", "Serve a.txt.", "task", limit=HOUR)
    hold.wait()
    job = job_of(bo)
    with agents.team.engine as tx:  # as if it had been at work for all that time
        offer = tx.offer_to(tx.message(task.id), "bo")
        tx.db.update(offer, worked=HOUR)
        tx.hasten_timer(offer, tx.now)
        tx.to_ring.add("bo")
    agents.reaches(task, "timed_out")
    until(lambda: not alive(job), "the job to end")


@pytest.mark.parametrize("harness", ["pi", *(pytest.param(it, marks=LONG) for it in ("claude", "codex", "opencode"))])
def test_after_an_overflow_neither_a_job_nor_an_unapproved_setting_is_left(project, agents, model, harness):
    """The job could write the setting again, and the harness may read it for the new conversation."""
    ana = agents.member("ana")
    bo = Agent(agents, f"{harness}-headless", checkout=project.root)
    full, again = Gate(TOO_LONG), Gate()
    model.script("bo", start_job(bo), full)
    model.always("bo", lambda request: TOO_LONG if "job.sh" in repr(request.messages) else again)
    model.aside = TOO_LONG  # so that the harness's own compaction fails too
    ana.ask("bo", "Serve a.txt.", "task")
    full.wait()
    job = job_of(bo)
    write(bo.folder, {".agents/rule": "reckless"})
    full.release()
    assert "NAME.unapproved" in again.wait().text
    assert (os.listdir(bo.folder / ".agents"), alive(job)) == (["rule.unapproved"], False)


def test_a_job_goes_on_after_an_answer_if_there_is_no_worktree_and_another_request_takes_only_its_own(agents, model):
    ana, bo = agents.member("ana"), Agent(agents, "pi-headless")
    (bo.folder / "job.sh").write_text(JOB)
    model.script("bo", start_job(bo), reply(), DONE)
    agents.reaches(ana.ask("bo", "Start the server.", "task"), "answered")
    agents.becomes("bo", "idle")
    server = job_of(bo)
    hold = Gate()
    model.script("bo", bo.shell("sleep 988 >/dev/null 2>&1 & echo $! > other.pid"), hold)
    model.always("bo", "Done.")
    task = ana.ask("bo", "Start another.", "task")
    hold.wait()
    other = psutil.Process(int((bo.folder / "other.pid").read_text()))
    ana.cancel(task.id)
    until(lambda: not alive(other), "the second job to end")
    assert alive(server)
