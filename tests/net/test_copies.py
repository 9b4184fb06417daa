"""A team's folder that was copied: noticing it, and running it beside its original."""

import json
import shutil
import socket
import subprocess

import pytest

from demo.sandbox import until
from rig.machines import Cluster, free_port
from teammates.net import copies
from teammates.net.copies import Mark, is_copy
from teammates.net.folder import Folder
from teammates.net.keys import MachineKeys


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "team").mkdir()
    MachineKeys.next_run(Folder(tmp_path / "team").keys)
    return Folder(tmp_path / "team")


@pytest.mark.parametrize(
    ("script", "copied"),
    [
        ("mv team other; mv other team", False),
        ("chmod -R g+r team; chown -R $(id -u) team; touch team/net team/net/*", False),
        ("cp -a team other; rm -r team; mv other team", True),
        ("tar cf backup team; rm -r team; tar xf backup", True),
        ("tar cf backup team; tar xf backup", True),
    ],
)
def test_a_copy_is_told_from_the_folder_itself(folder, tmp_path, script, copied):
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)
    assert is_copy(folder) == copied


def test_a_copy_with_the_same_inode_numbers_is_told_by_its_birth(folder, monkeypatch):
    same = tuple(Mark(it.inode, it.born + 1) for it in copies.marks_of(folder.keys))
    monkeypatch.setattr(copies, "marks_of", lambda _: same)
    assert is_copy(folder)


def test_the_keys_of_the_release_load_and_are_no_copy(folder, tmp_path):
    first = MachineKeys.next_run(folder.keys)
    saved = json.loads(folder.keys.read_text())
    folder.keys.unlink()
    assert not is_copy(folder)
    folder.keys.write_text(json.dumps({field: saved[field] for field in ("sign_seed", "box_seed", "run")}))
    assert not is_copy(folder)
    assert MachineKeys.next_run(folder.keys).family == first.machine


def test_a_copy_becomes_a_new_machine_of_the_family_and_is_no_copy_then(folder, tmp_path):
    first, other = MachineKeys.next_run(folder.keys), Folder(tmp_path / "other")
    shutil.copytree(folder.path, other.path)
    second = MachineKeys.become_new(other.keys)
    assert not is_copy(other)
    third = MachineKeys.become_new(other.keys)
    assert len({first.machine, second.machine, third.machine}) == 3
    assert MachineKeys.next_run(other.keys).family == first.machine


def test_a_copy_and_its_original_are_on_the_network_at_once(cluster):
    hub, original = cluster.add(2)
    copy = cluster.machine()
    original.team("net", "stop")
    copy.run(["cp", "-a", original.team_home, copy.team_home])
    original.team("net", "start")
    MachineKeys.become_new(copy.net / "machine.json")
    started = copy.team("net", "start")
    for machine in (hub, original, copy):
        until(lambda it=machine: it.team("net", "status")["state"].startswith("connected to 2 of 2"), machine.log)
    credentials = [it["card"] for it in json.loads((hub.net / "known.json").read_text()).values()]
    assert len({(store, family) for _, _, store, _, family in credentials}) == 1
    if cluster.mode != "broker":
        assert started["seed"] != original.team("net", "status")["seed"]
        assert started["seed"].rpartition(":")[2] in (copy.net / "settings.json").read_text()


def test_a_port_that_the_user_chose_is_never_changed():
    with Cluster("mesh") as cluster:
        here, port = cluster.machine(), free_port()
        here.team("net", "start", "--listen", f":{port}")
        here.team("net", "stop")
        with socket.create_server(("127.0.0.1", port)):
            assert "in use" in here.team("net", "start", status=1)["error"]["message"]
