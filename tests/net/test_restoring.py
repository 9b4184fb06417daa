"""Real links meet a folder that was put back or cloned, an upgrade, a late cancel and a full disk."""

import json
import os
import sys
from subprocess import PIPE

import pytest

from demo.sandbox import alive, until
from demo.script import WAIT_SECONDS as SOON
from rig.machines import Cluster
from rig.released import upgrade


@pytest.fixture
def mesh():
    with Cluster("mesh") as cluster:
        yield cluster


def unread(machine, name):
    return [it["body"] for it in machine.team("inbox", "--as", name)]


def id_of(machine):
    return machine.team("net", "status")["machine"]


def faults(machine):
    report = json.loads(machine.run(["team", "doctor", "--json"], env={"PATH": os.path.dirname(sys.executable)}).stdout)
    return [it["text"] for it in report["findings"] if it["level"] == "fault"]


def pair(cluster):
    """The machines of `bo` and of `ana`."""
    there, here = cluster.add(2)
    there.team("join", "--as", "bo")
    here.team("join", "--as", "ana")
    here.knows("bo")
    there.knows("ana")
    return there, here


def check_mail_flows(here, there):
    here.team("tell", "bo", "out", "--as", "ana")
    until(lambda: "out" in unread(there, "bo"), here.log)
    there.team("tell", "ana", "back", "--as", "bo")
    until(lambda: "back" in unread(here, "ana"), there.log)
    until(lambda: faults(here) == [], lambda: faults(here))


@pytest.mark.long_repeats
@pytest.mark.parametrize(
    "put_back",
    [
        "rm -r $TEAM_HOME; cp -a backup $TEAM_HOME",
        "for it in backup/forex/team.db*; do cat $it >$TEAM_HOME/${it#*/}; done",
    ],
    ids=["the folder", "the store alone"],
)
def test_a_machine_that_was_put_back_goes_on_as_a_new_one_and_gets_the_answer_it_missed(mesh, put_back):
    there, here = pair(mesh)
    request, first = here.team("ask", "bo", "question", "--as", "ana")["id"], id_of(here)
    until(lambda: unread(there, "bo"))
    here.team("net", "stop")
    here.run(["cp", "-a", here.team_home, "backup"])
    here.team("net", "start")
    there.team("reply", request, "answer", "--as", "bo")
    here.team("tell", "bo", "since the backup", "--as", "ana")
    until(lambda: unread(here, "ana") and unread(there, "bo") == ["since the backup"])
    here.team("net", "stop")
    assert here.run(["sh", "-ec", put_back]).returncode == 0
    here.team("tell", "bo", "before the link starts", "--as", "ana")
    here.team("net", "start")
    until(lambda: unread(here, "ana") == ["answer"], here.log)
    check_mail_flows(here, there)
    assert unread(there, "bo") == ["since the backup", "before the link starts", "out"]
    assert id_of(here) != first


@pytest.mark.long
def test_a_clone_joins_beside_its_original_and_takes_none_of_its_mail(mesh):
    there, here = pair(mesh)
    clone, first = mesh.machine(), id_of(here)
    here.team("net", "stop")
    clone.run(["cp", "-a", here.team_home, clone.team_home])
    here.team("net", "start")
    there.knows("ana")
    clone.team("net", "start")
    clone.team("tell", "bo", "from the clone", "--as", "cy")
    until(lambda: unread(there, "bo") == ["from the clone"], clone.log)
    check_mail_flows(here, there)
    until(lambda: [it["local"] for it in clone.team("roster") if it["name"] == "ana"] == [False], clone.log)
    assert id_of(here) == first != id_of(clone)


def test_an_archive_is_restored_after_the_new_team_has_been_on_the_network(mesh):
    there, here = pair(mesh)
    here.team("tell", "bo", "from the old team", "--as", "ana")
    until(lambda: unread(there, "bo"))
    here.team("net", "stop")
    here.team("join", "--new", "--as", "cy")
    here.team("net", "start")
    there.knows("cy")
    here.team("net", "stop")
    (archive,) = (here.team_home / ".archive").iterdir()
    here.team("restore", archive.name)
    here.team("net", "start")
    check_mail_flows(here, there)
    assert unread(there, "bo") == ["from the old team", "out"]


def test_a_task_that_was_canceled_while_its_workers_machine_was_away_is_never_delivered():
    with Cluster("broker") as cluster:
        here, there = cluster.add(2)
        ana, bo = here.member("ana"), there.member("bo")
        here.knows("bo")
        there.team("net", "stop")
        task = ana.ask("bo", "called off", "task")
        for _ in range(4):
            ana.tell("bo", "between them " * 10_000)
        ana.cancel(task.id)
        kept = ana.ask("bo", "still wanted", "task")
        here.team("net", "stop")
        there.spawn(["team", "net", "start"])
        assert bo.recv(SOON).message.id == kept.id
        receipt = bo.show(task.id).receipts["bo"]
        assert (receipt.state, receipt.seen_at) == ("canceled", None)


def test_a_file_that_does_not_fit_is_a_dead_letter_and_leaves_the_disk_free(mesh, tmp_path):
    (here,), there = mesh.add(1), mesh.machine()
    ana = here.member("ana")
    script = """
        mkdir -p "$TEAM_HOME"; mount -t tmpfs -o size=12m small "$TEAM_HOME"
        trap 'team net stop >/dev/null' EXIT
        team join --invite "$0" --as bo >/dev/null
        team recv --notes --as bo --timeout $1
        find "$TEAM_HOME/forex/files" -mindepth 1 >&2
        team reply answered --as bo >/dev/null; team recv --notes --as bo --timeout $1
    """
    receiver = there.spawn(
        ["unshare", "-m", "sh", "-ec", script, mesh.invite, SOON], stdout=PIPE, stderr=PIPE, text=True
    )
    here.knows("bo")
    (tmp_path / "big").write_bytes(os.urandom(13 << 20))
    note, later = ana.tell("bo", "too large", attach=[tmp_path / "big"]), ana.ask("bo", "later")
    assert ana.wait(later.id, SOON).body == "answered"
    ana.tell("bo", "goodbye")
    said, left = receiver.communicate(timeout=SOON)
    receipt = ana.show(note.id).receipts["bo"]
    assert (receipt.state, "no room" in receipt.reason, "too large" in said, left) == ("dead", True, False, "")


def test_a_running_link_of_the_release_gives_way_to_a_new_one_and_no_mail_is_lost(mesh, released):
    there, here = mesh.machine(), mesh.machine()
    for machine, name in ((there, "bo"), (here, "ana")):
        machine.env |= released
        mesh.join(machine)
        machine.team("join", "--as", name)
    until(lambda: "bo" in [it["name"] for it in here.team("roster")])
    here.team("tell", "bo", "before", "--as", "ana")
    first = id_of(here)
    for machine in (here, there):
        old = machine.link()
        upgrade(machine)
        machine.team("roster")
        until(lambda old=old: not alive(old), machine.log)
        here.team("tell", "bo", "meanwhile", "--as", "ana")
        until(machine.link, machine.log)
    check_mail_flows(here, there)
    assert (unread(there, "bo"), id_of(here)) == (["before", "meanwhile", "meanwhile", "out"], first)
    assert "Traceback" not in here.log() + there.log()
