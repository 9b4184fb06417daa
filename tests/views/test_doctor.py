import fcntl
import json
import shlex
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import apsw
import pytest

from core.histories import inside
from demo.sandbox import until
from teammates import Member
from teammates.guard import alarms
from teammates.harnesses.setting_up import SETUPS
from teammates.net.control import Control
from teammates.ui.doctor import file_system

NO_HARNESSES = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}


def doctor(sandbox, *words, status, level="fault", check=None):
    findings = sandbox.team("doctor", *words, status=status, env=NO_HARNESSES)["findings"]
    assert all(it["fix"] for it in findings if it["level"] != "ok")
    return [it for it in findings if it["level"] == level and check in (None, it["check"])]


def contents(folder):
    """SQLite's shared memory holds no data, and any reader rebuilds it."""
    return {path: path.is_file() and path.suffix != ".db-shm" and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def store(sandbox):
    """The database of a team that nobody has open."""
    with Member("ana", "t", home=sandbox.team_home) as ana:
        for n in range(30):
            ana.tell("ana", f"note {n} " * 50)
    return sandbox.team_home / "t" / "team.db"


def test_with_no_team_and_no_harness_there_are_only_remarks(sandbox):
    assert {"store", "pi", "claude", "codex"} <= {it["check"] for it in doctor(sandbox, status=0, level="remark")}
    assert not sandbox.team_home.exists()


@pytest.mark.network
def test_a_healthy_machine_with_real_harnesses(sandbox, store):
    remarks = [it for it in sandbox.team("doctor", timeout=90)["findings"] if it["level"] == "remark"]
    assert "team setup pi" in [it["fix"] for it in remarks]
    for remark in remarks:
        sandbox.team(*remark["fix"].split()[1:])
    found = sandbox.team("doctor", timeout=90)
    assert {it["level"] for it in found["findings"]} == {"ok"}
    assert set(SETUPS) <= {it["check"] for it in found["findings"] if not it["text"][0].isdigit()}
    versions = {it["check"] for it in found["findings"] if it["text"][0].isdigit()}
    assert {"pi", "claude", "codex", "gemini", "opencode"} <= versions


def scribble(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size - 3 * 2048)
        file.write(b"\xff" * 4096)


def from_the_future(path):
    db = apsw.Connection(str(path))
    db.pragma("user_version", 99)
    db.close()


@pytest.mark.parametrize(
    ("harm", "problem", "fix"),
    [
        (lambda path: path.write_bytes(b"not a database" * 500), "damaged", "backup"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged", "backup"),
        (lambda path: path.write_bytes(b""), "damaged", "backup"),
        (scribble, "damaged", "backup"),
        (from_the_future, "newer", "upgrade"),
    ],
)
def test_a_store_that_cannot_be_used_is_reported_and_left_as_it_is(sandbox, store, harm, problem, fix):
    harm(store)
    sandbox.team("join", "--team", "other", "--as", "bo")
    before = contents(store.parent)
    (fault,) = doctor(sandbox, status=1)
    assert fault["team"] == "t" and problem in fault["text"] and fix in fault["fix"]
    assert [it["name"] for it in sandbox.team("teams")] == ["other", "t"]
    assert contents(store.parent) == before


@pytest.mark.network
def test_a_read_only_file_system_is_a_fault_and_its_store_is_still_checked(sandbox, store):
    script = 'mount --bind -o ro "$TEAM_HOME" "$TEAM_HOME" && team doctor --json'
    done = sandbox.run(["unshare", "--mount", "sh", "-c", script], env=NO_HARNESSES)
    assert done.returncode == 1, done.stderr
    found = {it["check"]: it for it in json.loads(done.stdout)["findings"]}
    assert "read-only" in found["disk"]["text"] and found["store"]["level"] == "ok"


@pytest.mark.parametrize(("name", "mode"), [("", 0o755), ("team.db", 0o400)])
def test_wrong_permissions_are_a_fault_that_the_named_fix_cures(sandbox, store, name, mode):
    (store.parent / name).chmod(mode)
    (fault,) = doctor(sandbox, status=1)
    sandbox.run(shlex.split(fault["fix"].rpartition(": ")[2]))
    assert not doctor(sandbox, status=0)


@pytest.mark.network
def test_a_team_that_this_user_cannot_enter_is_a_fault(sandbox, store):
    store.parent.chmod(0)
    done = sandbox.run(["setpriv", "--bounding-set=-all", "team", "doctor"], env=NO_HARNESSES)  # not even root can
    store.parent.chmod(0o700)
    assert done.returncode == 1 and "Permission denied" in done.stdout, done.stderr


def test_a_path_is_on_the_deepest_and_latest_mount_above_it():
    table = [("/", "ext4"), ("/home", "autofs"), ("/home", "nfs4"), ("/home/a", "xfs")]
    mounts = [SimpleNamespace(mountpoint=at, fstype=kind) for at, kind in table]
    assert [file_system(path, mounts) for path in ("/homes", "/home/ab", "/home/a")] == ["ext4", "nfs4", "xfs"]


def test_a_suspended_member_is_a_fault_and_a_crashed_one_a_remark(sandbox, scene):
    scene.script("bo")
    process = sandbox.spawn(["team", "recv", "--as", "bo"])
    until(lambda: scene.team.profile("bo").status == "idle")
    with scene.team.engine:  # so that it is not stopped while it holds the lock
        process.send_signal(signal.SIGSTOP)
    assert f"kill -CONT {process.pid}" in doctor(sandbox, status=1)[0]["fix"]
    process.kill()
    process.wait()
    assert doctor(sandbox, status=0, level="remark", check="seats")[0]["text"] == "bo has crashed"


def test_a_lock_that_is_never_released_is_a_fault(sandbox, store):
    with open(store.with_name("lock")) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "kill -CONT" in doctor(sandbox, status=1, check="locked")[0]["fix"]


def test_stuck_requests_are_faults_once_they_are_old_or_can_never_move(sandbox, scene):
    scene.ahead = -3600
    ana, _ = scene.script("ana"), scene.script("bo")
    scene.agent("cy", everyone_is_peer=False)
    old, held, dead = ana.ask("bo", "old"), ana.ask("cy", "from a stranger"), scene.dead_letter(ana, "di", "poison")
    scene.ahead = 0
    ana.ask("bo", "only just asked")
    fixes = [it["fix"].rpartition("team --team t ")[2] for it in doctor(sandbox, status=1)]
    assert fixes == [f"allow {held.id}", f"retry {dead.id}", f"cancel {old.id}"]


@pytest.mark.network
def test_a_link_is_checked_and_one_that_cannot_start_is_a_fault(sandbox, scene):
    sandbox.team("net", "start", "--mode", "mesh", "--listen", "127.0.0.1:0")
    try:
        assert "in touch with 0" in doctor(sandbox, status=0, level="ok", check="link")[0]["text"]
        (sandbox.team_home / "t" / "net" / "settings.json").write_text("{")
        assert "settings" in doctor(sandbox, status=1)[0]["text"]
    finally:
        Control(scene.team).stop()


def test_a_broken_invariant_is_a_fault_that_names_its_rule_and_message(sandbox, scene):
    task = scene.script("ana").ask("ana", "x", "task")
    inside.sql(scene.team, "UPDATE offer SET deadline_at = due - 1")
    (fault,) = doctor(sandbox, status=1, check="invariants")
    assert fault["text"] == f"The timer of the task {task.id} is set for after its deadline."
    assert f"cancel {task.id}" in fault["fix"] and "(due_after_deadline)" in fault["fix"]


def test_a_stray_file_is_a_fault_that_the_named_fix_cures(sandbox, scene):
    scene.script("ana").tell("ana", "kept")
    inside.leave_copy(scene.team, __file__)
    (fault,) = doctor(sandbox, status=1)
    assert fault["text"].endswith("belongs to no message.")
    sandbox.run(shlex.split(fault["fix"]))
    assert not doctor(sandbox, status=0) and len(scene.team.history()) == 1


def test_a_missing_attachment_is_a_fault_only_while_its_message_is_unread(sandbox, scene):
    ana = scene.script("ana")
    note = ana.tell("ana", "x", attach=[__file__])
    Path(note.attachments[0].path).unlink()
    (fault,) = doctor(sandbox, status=1)
    assert fault["fix"] == f"send the file again, with --supersedes {note.id}"
    ana.mark_seen([note.id])
    assert [it["text"] for it in doctor(sandbox, status=0, level="remark", check="invariants")] == [fault["text"]]


def test_an_idle_agent_that_does_not_take_its_mail_is_a_fault(sandbox, scene):
    scene.ahead = -300
    bo = scene.agent("bo")
    task = scene.script("ana").ask("bo", "x")
    (fault,) = doctor(sandbox, status=1, check="mail")
    assert fault["text"].startswith(f"bo is idle, yet has not taken {task.id} for ")
    scene.wake(bo, 0, 0, 0)
    assert not doctor(sandbox, status=0)


def test_a_timer_that_failed_is_a_fault_until_the_human_has_read_of_it(sandbox, scene, monkeypatch):
    scene.ahead = -300
    ana = scene.script("ana")
    task = ana.ask("ana", "x", deadline="1m")
    scene.later(60)
    monkeypatch.setattr(alarms, "alarm", None)
    scene.team.roster()
    timer, dead = doctor(sandbox, status=1)
    assert (timer["check"], dead["fix"]) == ("mail", f"team --team t cancel {task.id}")  # its deadline has passed
    sandbox.run(shlex.split(timer["fix"].partition(": ")[2]))
    assert not doctor(sandbox, status=1, check="mail")
