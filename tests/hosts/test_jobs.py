"""A command that a headless worker has put in the background ends with the work that it was for."""

import contextlib

import psutil
import pytest

from demo.model import Gate, call
from demo.sandbox import alive, command_of, until
from rig.agents import Agent, reply
from rig.pi import AgentTeam
from rig.project import FILES, Project

LONG = pytest.mark.long
JOB = "exec sleep 987"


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


def start_job(bo):
    if bo.harness == "claude":
        return call("Bash", command="sh job.sh", description="Serve", run_in_background=True)
    if bo.harness == "codex":
        return call("exec_command", cmd="sh job.sh", yield_time_ms=250)
    return bo.shell("sh job.sh >/dev/null 2>&1 &")


def job_of(bo):
    """It is found by its folder, since in a sandbox it has another process id."""

    def find():
        for process in psutil.process_iter(["cwd"]):
            if process.info["cwd"] == str(bo.folder) and process.name() == "sleep" and "987" in command_of(process):
                return process
        return None

    return until(find, "the job to start")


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


def test_a_job_goes_on_after_an_answer_if_there_is_no_worktree_and_another_request_takes_only_its_own(agents, model):
    ana, bo = agents.member("ana"), Agent(agents, "pi-headless")
    (bo.folder / "job.sh").write_text(JOB)
    model.script("bo", start_job(bo), reply(), "Done.")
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
