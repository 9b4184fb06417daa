"""What the host's end of the pipe asks of the store, with the test in the place of the harness's JavaScript."""

import fcntl
import json

import pytest

from demo.sandbox import until
from teammates import Member, cli
from teammates.harnesses.pi.host import PiHost
from teammates.host.assignment import Assignment
from teammates.host.plugin import host_for
from teammates.protocol import limits
from teammates.store.database import Database

STARTED = {"type": "run_started", "by_human": False}
FREE = {"type": "blocked", "why": None}
USAGE = {"type": "usage", "tokens": 110, "cost": 0.01}
ENDED = {"type": "run_ended", "outcome": "ok", "text": "Done."}
STEP = {"type": "step", "call": 2, "new_run": False}
# What each harness says before the model call that reads the mail, and after the tool call that answers it.
RUNS = {
    "pi": ([STARTED], [USAGE, ENDED, {"type": "refresh", "call": 3}]),
    "claude": ([FREE, STARTED], [ENDED, FREE, USAGE]),
    "opencode": ([STARTED], [STEP, USAGE, USAGE, FREE, ENDED]),
}


class FakeAdapter:
    def __init__(self, harness, folder, capsys):
        self._capsys = capsys
        if harness == "pi":
            self.host = PiHost(folder)
            self.tell(type="open", folder=folder, has_screen=True, attended=True, shown=[])
            self.tell(type="join", session="s", options={"team": "t", "name": "bo", "new": False})
        else:
            self.host = host_for(Assignment(f"{folder}/home", "t", "bo", folder, harness, []))
            self.tell(type="join", session="s")
        self.tell(type="ready")

    def tell(self, **fields):
        """One line at a time, which is the dearest way."""
        self.host.handle(json.dumps(fields).encode())
        self.turn()

    def turn(self):
        """Twice, since a host whose own transaction has rung its bell wakes again."""
        self.host.send_what_is_due()
        self.host.send_what_is_due()

    def heard(self, type):
        return [it for it in map(json.loads, self._capsys.readouterr().out.splitlines()) if it.get("type") == type]


@pytest.fixture
def ana(monkeypatch, tmp_path):
    monkeypatch.setenv("TEAM_HOME", str(tmp_path / "home"))
    with Member("ana", "t") as ana:
        yield ana


@pytest.fixture
def start(ana, tmp_path, capsys):
    adapters = []

    def start(harness):
        adapters.append(FakeAdapter(harness, str(tmp_path), capsys))
        return adapters[-1]

    yield start
    for adapter in adapters:
        adapter.host.loop.close()


@pytest.fixture
def transactions(monkeypatch):
    """Each transaction that is begun, whether to write or only to read."""
    begun = []
    for name in ("begin", "begin_reading"):
        real = getattr(Database, name)
        monkeypatch.setattr(Database, name, lambda *args, name=name, real=real: begun.append(name) or real(*args))
    return begun


@pytest.mark.parametrize("harness", RUNS)
def test_an_ask_and_its_answer_take_at_most_ten_transactions(start, ana, transactions, harness, monkeypatch):
    for module in ("loop", "seat"):
        monkeypatch.setattr(f"teammates.host.{module}.LINGER_SECONDS", 60)  # so that a slow machine counts the same
    monkeypatch.setattr("teammates.host.glimpses._DELAY_SECONDS", 60)
    bo, (before, after) = start(harness), RUNS[harness]
    transactions.clear()
    assert cli.run(["ask", "bo", "Which port?", "--as", "ana", "--json"]) == 0
    bo.turn()
    [mail] = bo.heard("inject")
    [id] = mail["ids"]
    answer = {"type": "tool", "name": "team_reply", "arguments": {"id": id, "body": "80"}}
    started = {"type": "tool_started", "id": "1", "tool": {"name": "team_reply", "arguments": {}}}
    call = [{"type": "said", "text": "I will answer."}, started, answer, {"type": "tool_ended", "id": "1"}]
    for line in [*before, {"type": "seen", "ids": [id]}, *call, *after]:
        bo.tell(**line)
    bo.host.loop.record()
    assert cli.run(["wait", id, "--as", "ana"]) == 0
    assert len(transactions) <= 10, transactions
    assert (ana.wait(id, 0).body, ana.team.profile("bo").status) == ("80", "idle")
    assert sum(it.event == "usage" for it in ana.team.events()) == after.count(USAGE)


def test_facts_and_a_wake_up_outlast_a_locked_store(start, ana, monkeypatch):
    bo = start("claude")
    first = ana.tell("bo", "First.", "decision")
    bo.turn()
    bo.heard("inject")
    second = ana.ask("bo", "Second?")
    monkeypatch.setattr(limits, "LOCK_SECONDS", 0.05)
    monkeypatch.setattr("teammates.host.seat._RETRY_SECONDS", 0)
    with open(f"{ana.team.root}/lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for line in ({"type": "seen", "ids": [first.id]}, USAGE, ENDED):
            bo.tell(**line)
        assert len(bo.heard("notify")) == 1
    monkeypatch.setattr(limits, "LOCK_SECONDS", 10)
    bo.turn()
    assert [mail["ids"] for mail in bo.heard("inject")] == [[second.id]]
    assert ana.show(first.id).receipts["bo"].state == "seen"
    assert sum(it.event == "usage" for it in ana.team.events()) == 1


def test_a_ring_during_a_tool_call_is_not_lost_if_no_step_follows(start, ana):
    bo = start("claude")
    task = ana.ask("bo", "Build it.", "task")
    bo.turn()
    bo.tell(type="seen", ids=[task.id])
    ana.cancel(task.id)
    bo.tell(type="tool", name="team_roster", arguments={})
    until(lambda: bo.turn() or bo.heard("stop"))


@pytest.mark.parametrize(
    "nonsense", [USAGE | {"cost": "much"}, USAGE | {"cost": 10**400}], ids=["wrong type", "cannot be stored"]
)
def test_a_senseless_fact_costs_none_of_those_beside_it(start, ana, nonsense):
    bo = start("claude")
    for line in (USAGE, nonsense, USAGE, {"type": "run_started", "by_human": True}):
        bo.tell(**line)
    assert ana.team.budget()["members"]["bo"]["cost"] == 2 * USAGE["cost"]
    assert ana.team.profile("bo").status == "working"


def test_a_plugin_that_finds_the_store_locked_says_so_and_ends_to_be_started_again(ana, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(limits, "LOCK_SECONDS", 1)
    host = host_for(Assignment(str(tmp_path / "home"), "t", "bo", str(tmp_path), "claude", []))
    with open(f"{ana.team.root}/lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        host.join(None)
    assert json.loads(capsys.readouterr().out)["type"] == "notify"
    assert not host.running
