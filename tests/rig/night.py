"""A repository with a backlog, and real headless workers whose scripted model can do any of its items."""

import contextlib
import json
import re
import subprocess
from typing import NamedTuple

import psutil

from demo import harnesses
from demo.model import call
from demo.sandbox import alive, command_of, until
from demo.writing import write_files
from rig.project import CHECK, Project
from teammates.launch.start import KEEPER

AGENT = "night"
_FRAME = re.compile(r"^\[team (?P<kind>task|answer) id=(?P<id>\w+).*?^\[end (?P=id)", re.MULTILINE | re.DOTALL)


class Step(NamedTuple):
    """Where a worker stands with its latest task, by what its model is shown."""

    id: str
    item: int
    taken: int  # how many times the model has spoken since the task, or an answer about it, came
    has_answer: bool


def step_of(request):
    taken = 0
    for turn in reversed(request.messages):
        taken += turn.role == "assistant"
        if frames := list(_FRAME.finditer(turn.text)):
            answers = [frame for frame in frames if frame["kind"] == "answer"]
            id = re.search(r"holds the work of (\w+)", answers[-1][0])[1] if answers else frames[-1]["id"]
            item = re.search(rf"\[team task id={id}.*?Do item (\d+)", request.text, re.DOTALL)[1]
            return Step(id, int(item), taken, bool(answers))
    raise AssertionError(f"The model was called with no task:\n{request.news}")


def do_the_item(request):
    """A worker that does everything right."""
    step = step_of(request)
    if step.taken == 0:
        return write_files(request, {f"item{step.item}.txt": "done\n"})
    return call("team_reply", id=step.id, body="Done.") if step.taken == 1 else "I have replied."


def ask_the_human(request):
    step = step_of(request)
    if step.has_answer:
        return do_the_item(request)
    return "I wait." if step.taken else call("team_reply", id=step.id, kind="clarify", body="Which colour is it to be?")


def harness_of(request):
    return "pi" if "write" in request.tools else "claude" if "Write" in request.tools else "codex"


class Night(Project):
    def __init__(self, model, items):
        super().__init__()
        self.env = self.machine.env
        self.backlog = self.machine.root / "backlog.md"
        self.backlog.write_text("".join(f"- Do item {number}\n" for number in range(1, items + 1)))
        harnesses.make_default(self.machine, model, AGENT, self.root)
        model.always(AGENT, do_the_item)

    def close(self):
        self.machine.run(["team", "down"])
        super().close()

    def with_default_retries(self):
        """The usual set-up switches each harness's own retries off, to save time."""
        del self.env["CLAUDE_CODE_MAX_RETRIES"]
        codex = self.machine.home / ".codex/config.toml"
        codex.write_text(re.sub(r".*_max_retries = 0\n", "", codex.read_text()))
        pi = self.machine.home / ".pi/agent/settings.json"
        pi.write_text(json.dumps({key: value for key, value in json.loads(pi.read_text()).items() if key != "retry"}))

    def start(self, *words, backlog=None, output=subprocess.PIPE):
        """Start `team work`. `finish` waits for it."""
        argv = ["team", "work", backlog or self.backlog, *words, "--check", CHECK]
        return self.machine.spawn(argv, cwd=self.root, encoding="utf-8", stdout=output, stderr=output)

    def finish(self, process, status, timeout=300):
        stdout, stderr = process.communicate(timeout=timeout)
        assert (process.returncode, "Traceback" in stderr + self.log()) == (status, False), stdout + stderr + self.log()
        return subprocess.CompletedProcess(process.args, status, stdout, stderr)

    def work(self, *words, status=0):
        return self.finish(self.start(*words), status)

    def items_landed(self):
        """The item of each commit on the team's branch, in the order of the backlog."""
        subjects = self.git("log", "--format=%s", f"main..{self.branch}")
        return sorted(int(number) for number in re.findall(r"Do item (\d+)", subjects))

    def processes(self):
        """All that runs with this sandbox's home, as every worker and all that it starts does."""
        found = psutil.process_iter(["environ"])
        return [it for it in found if (it.info["environ"] or {}).get("HOME") == self.env["HOME"] and alive(it)]

    def keeper(self, name):
        kept = (it for it in self.processes() if KEEPER in command_of(it))
        return next((it for it in kept if it.info["environ"].get("TEAM_NAME") == name), None)

    def kill_worker(self, name):
        """Its keeper is left alive."""
        keeper = self.keeper(name)
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in keeper.children() if keeper else ():
                process.kill()

    def until_nothing_runs(self):
        until(lambda: not self.processes(), lambda: f"{[command_of(it) for it in self.processes()]} to end")
