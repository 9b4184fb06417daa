"""Five machines through partitions, packet loss and kills of links and broker: no mail lost, doubled or reordered."""

import random
import subprocess
import time

import pytest

from demo.sandbox import until
from rig.machines import Cluster, Network
from teammates.net.settings import MODES

pytestmark = pytest.mark.network

MACHINES = 5
MESSAGES = 10_000
ROUNDS = 200  # with a fault in most of them


@pytest.mark.parametrize("mode", MODES)
def test_nothing_is_lost_doubled_or_reordered(mode, tmp_path):
    rng, kills = random.Random(mode), 0
    with Network() as network, Cluster(mode, network) as cluster, network.capture(tmp_path / "capture"):
        machines = cluster.add(MACHINES)
        members = [machine.member(f"m{number}") for number, machine in enumerate(machines)]
        for machine in machines:
            machine.knows(*(member.name for member in members))
            machine.lose(20)
        sent = {(one.name, other.name): [] for one in members for other in members if one is not other}
        requests = []
        for _ in range(ROUNDS):
            for _ in range(MESSAGES // ROUNDS):
                one, other = rng.sample(members, 2)
                body = "a secret " + "x" * rng.choice([10, 100, 1000])
                message = one.ask(other.name, body) if rng.random() < 0.1 else one.tell(other.name, body)
                sent[one.name, other.name].append(message.id)
                if message.kind == "question":
                    requests.append((one, message))
            answer_all(members)
            machine = rng.choice(machines)
            match rng.choice(["kill"] * 4 + ["cut", "mend", "mend", "mend", "broker"]):
                case "kill" if machine.link():
                    machine.kill_link()
                    machine.spawn(["team", "net", "start"], stdout=subprocess.DEVNULL)
                    kills += 1
                case "cut":
                    machine.cut_off()
                case "mend":
                    machine.lose(20)
                case "broker" if cluster.broker:
                    cluster.kill_broker()
                    cluster.start_broker()
                    kills += 1
            time.sleep(0.3)  # The faults need time to bite.

        def backlog():
            answer_all(members)
            return sum(it["backlog"] for machine in machines for it in machine.team("net", "status")["machines"])

        for machine in machines:
            machine.lose(20)  # The partitions end; the loss stays.
        healed_at = time.monotonic()
        until(lambda: not backlog() and not any(it.team.tasks(ended=0) for it in members), backlog, timeout=400)
        print(
            f"\n{mode}: {kills} kills; all was delivered {time.monotonic() - healed_at:.0f} s after the last partition"
        )

        for member in members:
            got = [it for it in member.team.messages() if it.kind in ("note", "question") and it.to == (member.name,)]
            for other in members:
                assert [it.id for it in got if it.sender == other.name] == sent.get((other.name, member.name), [])
        for asker, request in requests:
            assert [it.kind for it in asker.team.thread(request.id)] == ["question", "answer"]
            assert asker.show(request.id).receipts[request.to[0]].state == "answered"
        stored = [path.read_bytes() for path in machines[0].net.glob("broker/**/*") if path.is_file()]
    assert not any(b"a secret" in data for data in [*stored, (tmp_path / "capture").read_bytes()])


def answer_all(members):
    for member in members:
        for request in member.pending():
            member.reply("a secret answer", request.id)
