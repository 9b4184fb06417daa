"""One person with a laptop and a build box, on real links and with a real headless Pi."""

import json
from contextlib import closing

import psutil
import pytest

from demo.model import call
from demo.sandbox import alive, command_of, until
from hosts.wrens import Wrens
from rig.agents import reply, set_up
from rig.machines import Cluster
from rig.person import typed
from teammates.launch.start import KEEPER

pytestmark = pytest.mark.network
KEY = {"MODEL_API_KEY": "dummy-of-bo"}  # Only the shell in which `team up` is run has it.


@pytest.fixture
def machines(model):
    with Cluster("mesh") as cluster:
        (laptop,) = cluster.add(1)
        box = cluster.machine()
        yield laptop, box, cluster.invite
        box.team("down")  # What `up` starts is nobody's child.


def holders_of_key(box):
    found = [it for it in psutil.process_iter(["environ"]) if alive(it) and it.info["environ"]]
    return [it for it in found if (KEY | {"HOME": str(box.home)}).items() <= it.info["environ"].items()]


def refusal(machine, *words, **options):
    return machine.team(*words, status=3, **options)["error"]


def test_a_person_runs_a_worker_on_their_box_from_their_laptop(machines, model):
    laptop, box, invite = machines
    sam = laptop.member("human", join=False)
    assert box.team("join", "--invite", invite, "--mine")["owner"]["person"] == "user"
    assert "belongs to: user, at " in box.run(["team", "net", "status"]).stdout
    assert [it["mine"] for it in laptop.team("net", "status")["machines"]] == [True]
    args, _ = set_up(box, model, "pi", "bo", None)
    (box.folder("bo") / "persona.yaml").write_text(f"args: {list(map(str, args))}\n")
    box.team("up", "bo", "--headless", env=KEY)
    laptop.knows("bo")

    # Its question and its request for a permission come to the laptop, and the answers count.
    asks = call("team_send", to="human", kind="question", body="May I clear the cache?")

    def done(request):
        return call("team_reply", id=task, body="Tidied.")

    model.script("bo", asks, "Waiting.", call("bash", command="touch cleared"), done, reply("Back."))
    task = typed(laptop, "ask", "bo", "Tidy up.", "--kind", "task")["id"]
    (question,) = until(sam.pending, "its question")
    model.wait("bo", count=2)
    answer = typed(laptop, "reply", question.id, "Yes, clear it.")["id"]
    (permission,) = until(sam.pending, "its request for a permission")
    typed(laptop, "allow", permission.id)
    assert sam.wait(task, 60).body == "Tidied."
    assert ((box.root / "bo/cleared").exists(), box.team("show", answer)["typed"]) == (True, True)
    until(lambda: box.roster()["bo"] == "idle", "its run to end")

    # The person caps it, stops it and starts it, which an agent cannot.
    assert laptop.team("budget", "--member", "bo", "--cost", "7")["members"]["bo"]["cap"] == 7
    assert sam.team.profile("bo").is_managed and box.team("budget")["members"]["bo"]["cap"] == 7
    until(lambda: "cap $7.00" in laptop.run(["team", "budget"]).stdout, "the laptop to show the cap")
    log = laptop.run(["team", "logs", "bo"]).stdout
    assert "began a task from user" in log and "run `team logs bo` on " in log
    followed = laptop.run(["team", "--json", "logs", "bo", "--follow"]).stdout.splitlines()
    assert any("began a task from user" in json.loads(entry)["text"] for entry in followed)
    assert "Here, `team logs bo` shows the end" in laptop.team("open", "bo")["text"]
    assert refusal(laptop, "logs", "bo", env={"TEAM_NAME": "ana"})["code"] == "needs_human"
    assert refusal(laptop, "down", "bo", env={"TEAM_NAME": "ana"})["code"] == "needs_human"
    assert laptop.team("down", "bo")["stopped"] == ["bo"]
    assert box.roster() == {"user": "unknown", "bo": "offline"}
    assert laptop.team("restart", "bo")["members"][0]["state"] == "started"
    assert sam.wait(sam.ask("bo", "Are you there?").id, 60).body == "Back."
    assert any(KEEPER in command_of(it) for it in holders_of_key(box))

    # Once it has been stopped on the box, nothing has its key.
    box.team("down", "bo")
    assert holders_of_key(box) == []
    assert "was started with MODEL_API_KEY" in refusal(laptop, "restart", "bo")["message"]
    assert not any(b"dummy-of-bo" in it.read_bytes() for it in box.team_home.rglob("*") if it.is_file())

    box.team("join", "--not-mine")
    until(lambda: not sam.team.profile("bo").is_managed, "the laptop to hear")
    assert refusal(laptop, "restart", "bo")["code"] == "not_here"
    assert "run `team logs bo` on " in refusal(laptop, "logs", "bo")["message"]


def test_each_result_is_told_as_it_is_and_a_member_in_a_pane_keeps_its_key_through_a_failed_start(machines):
    laptop, box, invite = machines
    with closing(Wrens(box, "forex")) as wrens:
        wrens.up("bo", env=KEY)
        box.team("join", "--invite", invite, "--mine", "--as", "cy")
        laptop.knows("bo", "cy")
        (box.root / "bo/broken").touch()
        error = laptop.team("restart", "bo", status=1)["error"]
        assert error["code"] == "order_failed" and "wren cannot start" in error["message"]
        (box.root / "bo/broken").unlink()
        laptop.team("restart", "bo")
        assert wrens.value("bo", "os.environ['MODEL_API_KEY']") == "dummy-of-bo"
        both = laptop.team("down", "cy", "bo", status=1)
        assert both["stopped"] == ["bo"] and "does not remember how to start cy" in both["failed"][0]["message"]
        box.team("net", "stop")
        assert refusal(laptop, "restart", "bo")["code"] == "unreachable"
