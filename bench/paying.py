"""What a model pays on each real harness: its calls, and the characters of ours that it reads."""

import json
import re
import time
from contextlib import closing

from demo.model import Model, call
from demo.sandbox import Sandbox
from rig.agents import HEADLESS, INTERACTIVE, Agent
from rig.network import leave_network
from rig.pi import AgentTeam
from rig.project import CHECK, FILES, Project
from teammates.text import models

QUESTION = "Do the tests pass?"
ANSWER = "They do."
TASK = "Write new.txt."
REST_SECONDS = 1  # for any call that a harness makes after its member is idle
_FRAME = re.compile(r"^\[team \w+ id=(\w+).*?^\[end \1.*?\]$", re.MULTILINE | re.DOTALL)
_NEWS = re.compile(r"^\[team news.*?^\[end of news\]", re.MULTILINE | re.DOTALL)
_DECLARED = re.compile(r"^### `mcp__team__.*?^```\n", re.MULTILINE | re.DOTALL)
_RESULT = re.compile(r"(Sent|Closed|Proposed) [^\"\n\\]*")  # some harnesses wrap it


def run(report):
    leave_network()
    for route in INTERACTIVE + HEADLESS:
        with closing(Model()) as model, closing(Sandbox()) as sandbox, closing(AgentTeam(sandbox, model)) as agents:
            question(report, agents, model, route)
        files = FILES | {"put.sh": "echo new > new.txt\n"}
        with closing(Model()) as model, closing(Project(files=files)) as project:
            project.tie("--check", CHECK)
            with closing(AgentTeam(project.machine, model, "t")) as agents:
                task(report, agents, model, route, project)


def question(report, agents, model, route):
    """Both agents run on the harness. A script's urgent note sets the asker going, as its person's prompt would."""

    def play(request):
        if "Ask bo." in request.news:
            return call("team_send", to="bo", kind="question", body=QUESTION, wait=True)
        if "[team question" in request.news:
            return call("team_reply", id=request.ids[-1], body=ANSWER)
        return "Noted."

    script = agents.member("cy")
    for name in ("ana", "bo"):
        model.always(name, play)
        Agent(agents, route, name)
        agents.becomes(name, "idle")
    script.tell("ana", "Ask bo.", priority="urgent")
    model.wait("ana", ANSWER)
    calls = at_rest(agents, model, "ana", "bo")
    report(f"{route}: calls for a question and its answer", calls, "calls", "3", calls == 3)
    brief = models.brief("bo", agents.name)
    characters(report, agents, model, f"{route}, a question", brief, QUESTION)


def task(report, agents, model, route, project):
    """The work is one command, and the reply is the second call."""
    asker = agents.member("ana")
    bo = Agent(agents, route, checkout=project.root)
    agents.becomes("bo", "idle")
    model.script("bo", bo.shell("sh put.sh"), lambda request: call("team_reply", id=request.ids[0], body="Written."))
    model.always("bo", "Noted.")
    assert asker.wait(asker.ask("bo", TASK, "task").id, 60).change.landed
    calls = at_rest(agents, model, "bo")
    report(f"{route}: calls for a task of one step that lands", calls, "calls", "2", calls == 2)
    brief = models.brief("bo", agents.name, worktree=str(bo.folder))
    characters(report, agents, model, f"{route}, a task", brief, TASK)


def at_rest(agents, model, *names):
    """Wait for the agents to be idle, and count their calls. A harness's own, as for a title, are left out."""
    for name in names:
        agents.becomes(name, "idle")
    time.sleep(REST_SECONDS)
    model.check()
    return sum(len(model.requests(name)) for name in names)


def characters(report, agents, model, title, brief, body):
    """Of bo's conversation. One more call is made, so that the last result is in a request too."""
    agents.member("ana" if body == TASK else "cy").tell("bo", "That is all.", "decision")
    last = model.wait("bo", "That is all.")
    first = model.requests("bo")[0]
    assert brief in first.system + first.text

    without_path = brief.replace(agents.team.profile("bo").folder, "")
    fixed = len(without_path) + len(tools_in(first)) + len(_NEWS.search(first.text)[0])
    frame = len(_FRAME.search(first.text)[0].replace(CHECK, "")) - len(body)
    results = [found[0] for turn in last.messages if turn.role == "tool" and (found := _RESULT.search(turn.text))]
    result = len(results[-1])
    changes = sum((request.system, request.tools) != (first.system, first.tools) for request in model.requests("bo"))
    report(f"  {title}: brief, tools and news", fixed, "characters", "at most 2,400", fixed <= 2400)
    report(f"  {title}: the frame, less body and check", frame, "characters", "at most 180", frame <= 180)
    report(f"  {title}: the reply's result", result, "characters", "at most 100", result <= 100)
    report(f"  {title}: calls with another prefix than the first", changes, "", "none", changes == 0)


def tools_in(request):
    """Our tools as the harness sends them, less its prefix on their names. Codex declares them in a script's terms."""
    script = request.tools.get("functions.exec", {}).get("description", "")
    if declared := _DECLARED.findall(script):
        return "".join(declared).replace("mcp__team__", "")
    ours = {name[name.rindex("team_") :]: tool for name, tool in request.tools.items() if "team_" in name}
    return json.dumps([{"name": name, **tool} for name, tool in ours.items()], separators=(",", ":"))
