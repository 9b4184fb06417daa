"""Bells and the lock, where processes meet: another user, a fork, a holder that does not let go, a full disk."""

import fcntl
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from subprocess import PIPE

import psutil
import pytest

from demo.sandbox import until
from rig.sandbox import POWERLESS
from teammates import Member, TeamError
from teammates.store import home
from teammates.system import bells, lock
from teammates.system.bells import Bell
from teammates.system.lock import Lock, Locked


@pytest.fixture
def root(tmp_path):
    home.make(str(tmp_path / "t"))
    return str(tmp_path / "t")


@pytest.mark.network
def test_a_bell_that_cannot_be_opened_fails_no_send_and_is_not_taken_for_dead(sandbox):
    with Member("bo", "t", home=sandbox.team_home) as bo:
        bo.recv(0)
        bo.team.listen()
        paths = list(sandbox.team_home.glob("t/bells/*"))
        for path in paths:
            path.chmod(0)
        assert sandbox.run([*POWERLESS, "sh", "-c", f": <> {paths[0]}"]).returncode != 0
        assert sandbox.run([*POWERLESS, "team", "ask", "bo", "x"]).returncode == 0
        assert "offline" not in sandbox.run([*POWERLESS, "team", "ping", "bo"]).stdout
        assert bo.recv(0).message.body == "x" and all(path.exists() for path in paths)


def test_only_the_folder_decides_who_may_ring(root):
    with closing(Bell(root)) as bell:
        assert os.stat(f"{root}/bells/{bell.name}").st_mode & 0o777 == 0o622
        assert os.stat(f"{root}/bells").st_mode & 0o777 == 0o700


def test_what_root_makes_in_a_users_home_is_given_to_that_user(tmp_path, monkeypatch):
    """A user namespace has one user, so here a table stands for the owners."""
    owners, stat = {str(tmp_path): (1234, 99)}, os.stat

    def stat_with_owner(path, **options):
        found = stat(path, **options)
        return os.stat_result((*found[:4], *owners.get(path, (0, 0)), *found[6:]))

    monkeypatch.setattr(os, "stat", stat_with_owner)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(os, "chown", lambda path, *owner, follow_symlinks: owners.update({path: owner}))
    root = f"{tmp_path}/t"
    home.make(root)
    with closing(Lock(f"{root}/lock")), closing(Bell(root)):
        assert {path: owners.get(str(path)) for path in tmp_path.rglob("*")} == dict.fromkeys(
            tmp_path.rglob("*"), (1234, 99)
        )
    assert owners[os.path.dirname(home.archive(root))] == (1234, 99)


def test_a_forked_child_keeps_neither_the_seat_nor_the_lock_of_a_dead_parent(sandbox):
    script = """
import os, sys, teammates
bo = teammates.Member("bo", "t")
bo.recv(0)
if os.fork() == 0:
    print(flush=True)
    sys.stdin.read()
    os._exit(0)
with bo.team.engine:
    print(flush=True)
    sys.stdin.read()
"""
    parent = sandbox.spawn([sys.executable, "-c", script], stdin=PIPE, stdout=PIPE)
    assert parent.stdout.read(2) == b"\n\n"
    (child,) = psutil.Process(parent.pid).children()
    parent.kill()
    parent.wait()
    assert sandbox.team("ping", "bo")["status"] == "offline"
    assert sandbox.team("recv", "--as", "bo", "--timeout", "0", status=4) and child.is_running()


def test_a_forked_child_that_uses_and_closes_its_copy_leaves_the_parents_bell_alone(sandbox, root):
    script = """
import os, select, sys
from teammates.system import bells
bell = bells.Bell(sys.argv[1])
bells.ring(sys.argv[1], bell.name)
if os.fork() == 0:
    other = open("other", "w")
    bell.drain(), bell.sleep(600), bell.close()
    other.close()
    os._exit(0 if bell.inherited else 1)
assert os.wait()[1] == 0 and not bell.inherited
assert bells.is_alive(sys.argv[1], bell.name) and select.select([bell], [], [], 0)[0]
"""
    done = sandbox.run([sys.executable, "-c", script, root])
    assert (done.returncode, done.stderr) == (0, "")


def test_a_program_with_closed_streams_prints_into_no_bell_or_lock(sandbox, root):
    script = """
import os, sys
from teammates.system import bells
from teammates.system import lock
os.close(0), os.close(1)
kept = lock.Lock(sys.argv[1] + "/lock"), bells.Bell(sys.argv[1])
os._exit(os.open(os.devnull, os.O_RDONLY) != 0 or os.open(os.devnull, os.O_RDONLY) != 1)
"""
    assert sandbox.run([sys.executable, "-c", script, root]).returncode == 0


def test_looking_for_living_bells_clears_nothing_away(root):
    os.mkfifo(f"{root}/bells/1-dead")
    open(f"{root}/bells/stray", "w").close()
    with closing(Bell(root)) as bell:
        assert bells.living(root) == [bell.name] and len(os.listdir(f"{root}/bells")) == 3


def test_tries_for_a_held_lock_share_one_place_in_the_queue(root):
    path, me = f"{root}/lock", psutil.Process()
    with closing(Lock(path)) as waiter, open(path) as holder, ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        fcntl.flock(holder, fcntl.LOCK_EX)
        threads, descriptors = me.num_threads(), me.num_fds()
        for _ in range(20):
            with pytest.raises(Locked, match="Another process has held"):
                waiter.acquire(0.001)
            with closing(Lock(path)) as other, pytest.raises(Locked):
                other.acquire(0)
        assert me.num_threads() <= threads + 1 and me.num_fds() <= descriptors + 1
        served = pool.submit(waiter.acquire, 60)
        holder.close()
        served.result()
        assert lock.is_held(path)
        pool.submit(waiter.release).result()
        until(lambda: not lock.is_held(path) and me.num_threads() <= threads and me.num_fds() < descriptors)


def test_a_place_that_was_given_up_lets_the_lock_go_when_its_turn_comes(root):
    with closing(Lock(f"{root}/lock")) as waiter, open(f"{root}/lock") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        with pytest.raises(Locked):
            waiter.acquire(0)
        fcntl.flock(holder, fcntl.LOCK_UN)
        until(lambda: not lock._given_up)
        assert not lock.is_held(f"{root}/lock")


def test_impatient_waiters_never_hold_the_lock_together(root):
    inside = []

    def work(patience):
        with closing(Lock(f"{root}/lock")) as mine:
            for _ in range(300):
                try:
                    mine.acquire(patience)
                except Locked:
                    continue
                inside.append(mine)
                assert lock.is_held(mine.path) and inside == [mine]
                inside.pop()
                mine.release()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, (0, 0.0002, 0.001, 60)))


def test_a_waiter_learns_that_the_team_was_moved(root):
    with closing(Lock(f"{root}/lock")) as waiter, open(f"{root}/lock") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        home.archive(root)
        with pytest.raises(TeamError, match="deleted or archived"):
            waiter.acquire(60)


@pytest.mark.network
def test_the_lock_can_be_taken_on_a_full_disk(sandbox):
    take = "from teammates.system.lock import Lock; Lock('disk/lock').acquire(1); print('taken')"
    script = f'mount -t tmpfs -o size=8k none disk; cat /dev/zero > disk/filler; python -c "{take}"; wc -c < disk/lock'
    sandbox.folder("disk")
    assert sandbox.run(["unshare", "--mount", "sh", "-c", script]).stdout.split() == ["taken", "0"]
