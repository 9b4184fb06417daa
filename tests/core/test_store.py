"""The store under faults: many writers, kills, a stopped lock holder, a full disk, and stores that cannot be used."""

import re
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from subprocess import PIPE

import apsw
import psutil
import pytest

from core.local import HOUR, LocalTeam, deliver
from demo.sandbox import until
from teammates import Member, Team, TeamError
from teammates.protocol import limits, repository, rows
from teammates.store import database, migrating

SENDER = """
import sys, teammates
with teammates.Member(sys.argv[1], "t") as me:
    for number in range(int(sys.argv[2])):
        print(me.tell("bo", str(number)).id, flush=True)
"""
HOLDER = """
import os, signal, teammates
with teammates.Team("t").engine as tx:
    print(flush=True)
    input()
print("released", flush=True)
"""


@pytest.fixture
def bo(sandbox):
    with Member("bo", "t", home=sandbox.team_home) as bo:
        yield bo


def test_twenty_writers_lose_nothing_while_some_are_killed(sandbox, bo):
    argv = [sys.executable, "-c", SENDER]
    senders = [sandbox.spawn([*argv, f"s{n}", 10**6 if n < 3 else 30], stdout=PIPE, text=True) for n in range(20)]
    accepted = []
    for sender in senders[:3]:
        accepted.append(sender.stdout.readline().strip())
        sender.kill()
    accepted += [id for sender in senders for id in sender.stdout.read().split()]
    assert [sender.wait() for sender in senders[3:]] == [0] * 17
    received = [delivery.message for delivery in iter(lambda: bo.recv(timeout=0, notes=True), None)]
    assert set(accepted) <= {it.id for it in received} and len(received) == len({it.id for it in received})
    assert [it.body for it in received if it.sender == "s7"] == [str(number) for number in range(30)]


def test_agents_that_start_together_share_one_new_store(sandbox):
    joiners = [sandbox.spawn(["team", "join", "--as", f"m{n}", "--team", "new"], stdout=PIPE) for n in range(8)]
    assert [joiner.wait() for joiner in joiners] == [0] * 8 and len(sandbox.team("roster")) == 8


def test_threads_may_share_a_member(local, ana):
    bo = local.member("bo")
    with ThreadPoolExecutor(4) as pool:
        answers = [pool.submit(lambda n=n: ana.wait(ana.ask("bo", str(n)).id, 60).body) for n in range(4)]
        for _ in answers:
            message = bo.recv(60).message
            bo.reply(message.body, message.id)
    assert [answer.result() for answer in answers] == ["0", "1", "2", "3"]


def test_a_program_may_fork_with_a_member_open(sandbox):
    script = """
import multiprocessing, os, teammates
bo, ana = teammates.Member("bo", "t"), teammates.Member("ana", "t")
started, closed = multiprocessing.Barrier(5), multiprocessing.Event()
def send(name):
    me = ana if name == "ana" else teammates.Member(name, "t")
    for number in range(100):
        me.tell("bo", "x")
        if number == 50:
            started.wait(), closed.wait()
senders = [multiprocessing.get_context("fork").Process(target=send, args=[it]) for it in ("ana", "ana", "cy", "di")]
[sender.start() for sender in senders]
started.wait(), ana.tell("bo", "x"), ana.close(), bo.close()
log_was_kept = os.path.exists(bo.team.root + "/team.db-wal")  # the children are still writing to it
closed.set()
[sender.join() for sender in senders]
assert log_was_kept
"""
    assert sandbox.run([sys.executable, "-c", script]).stderr == ""
    assert len(sandbox.team("inbox", "--as", "bo")) == 401


@pytest.mark.linux
def test_a_send_returns_only_after_the_log_is_synced(sandbox, bo):
    trace = sandbox.root / "trace"
    calls = "trace=pwrite64,fdatasync,fsync,write"
    sandbox.run(["strace", "-y", "-o", trace, "-e", calls, sys.executable, "-c", SENDER, "ana", "5"])
    steps = re.findall(
        r"^(?:(pwrite)64\(\d+<\S*-wal>|f(?:data)?(sync)\(\d+<\S*-wal>|(write)\(1<)", trace.read_text(), re.M
    )
    order = "".join({"pwrite": "w", "sync": "s", "write": "r"}["".join(step)] for step in steps)
    assert len(re.findall("w+sr", order)) == 5 and "wr" not in order


@pytest.mark.linux
def test_an_idle_receiver_never_wakes(sandbox, bo):
    script = "import teammates; bo = teammates.Member('bo'); print(flush=True); bo.recv(timeout=5); print(flush=True)"
    sandbox.run(["strace", "-o", sandbox.root / "trace", sys.executable, "-c", script])
    waiting = (sandbox.root / "trace").read_text().split('write(1, "\\n"')[1]
    sleeps = re.findall(r"^poll\(.*, [1-9]\d*\)|^ppoll\(.*?\], \d+, (?!\{tv_sec=0, tv_nsec=0\})", waiting, re.M)
    assert len(sleeps) == 1 and "nanosleep" not in waiting


def test_ctrl_z_waits_until_the_lock_is_let_go(sandbox, bo):
    holder = sandbox.spawn([sys.executable, "-c", HOLDER], stdin=PIPE, stdout=PIPE, process_group=0)
    holder.stdout.readline()
    holder.send_signal(signal.SIGTSTP)
    holder.stdin.write(b"\n")
    holder.stdin.flush()
    until(lambda: psutil.Process(holder.pid).status() == psutil.STATUS_STOPPED)
    assert bo.tell("bo", "the lock is free").id


def test_a_stopped_lock_holder_is_named_to_a_sender_and_outlasted_by_a_receiver(sandbox, bo, monkeypatch):
    question = bo.ask("bo", "x")
    monkeypatch.setattr(limits, "LOCK_SECONDS", 1)
    holder = sandbox.spawn([sys.executable, "-c", HOLDER], stdin=PIPE, stdout=PIPE)
    holder.stdout.readline()
    holder.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor(1) as pool, Member("ana", "t", home=sandbox.team_home, join=False) as ana:
        receiving = pool.submit(bo.recv, 60)
        for _ in range(2):
            with pytest.raises(TeamError, match=f"Process {holder.pid} has held"):
                ana.tell("bo", "x")
        holder.kill()
        assert receiving.result().message.id == question.id


def in_small_disk(sandbox, script):
    """Run a shell script with TEAM_HOME on a 2 MiB file system of its own."""
    setup = 'mkdir -p "$TEAM_HOME"; mount -t tmpfs -o size=2m none "$TEAM_HOME"; team join --as bo >/dev/null\n'
    return sandbox.run(["unshare", "--mount", "sh", "-c", setup + script])


@pytest.mark.parametrize("room", [0, 40, 100])
@pytest.mark.network
def test_a_full_disk_is_named_and_loses_nothing(sandbox, room):
    done = in_small_disk(
        sandbox,
        f"""team tell bo before >/dev/null
        head -c 200000 /dev/zero | tr '\\0' x > big
        cat /dev/zero > "$TEAM_HOME/filler" 2>/dev/null; truncate -s -{room}K "$TEAM_HOME/filler"
        team tell bo - < big; echo $?; team tell bo x --attach big; echo $?
        rm "$TEAM_HOME/filler"; team tell bo after > /dev/null
        team history | grep -c note; ls "$TEAM_HOME/default/files"
        """,
    )
    assert done.stdout.split() == ["1", "1", "2"]
    assert ["full" in line for line in done.stderr.splitlines()] == [True, True]


@pytest.mark.network
def test_a_read_only_store_is_named_and_no_second_one_is_made(sandbox):
    done = in_small_disk(sandbox, 'mount -o remount,ro "$TEAM_HOME"; team tell bo x; echo $?; find . -name team.db')
    assert done.stdout.split() == ["1", "./home/.teammates/default/team.db"]
    assert "read-only" in done.stderr and "sandbox" in done.stderr


def test_a_deleted_team_is_an_error_and_not_a_lost_message(local, ana):
    bo = local.member("bo")
    bo.recv(0)
    shutil.rmtree(local.team.root)
    local.member("bo")  # a new team under the old name
    with pytest.raises(TeamError, match="deleted"):
        ana.tell("bo", "x")
    bo.close()


@pytest.mark.parametrize("fault", ["newer version", "damaged"])
def test_a_store_that_cannot_be_read_is_left_as_it_is(sandbox, fault):
    sandbox.team("join", "--as", "bo")
    path = sandbox.team_home / "default/team.db"
    with closing(apsw.Connection(str(path))) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE); PRAGMA user_version = 99").fetchall()
    if fault == "damaged":
        path.write_bytes(b"garbage!" * 1000)
    before = path.read_bytes()
    assert fault in sandbox.team("tell", "bo", "x", status=1)["error"]["message"] and path.read_bytes() == before


def test_a_clock_that_jumps_back_loses_nothing(local, ana):
    bo = local.agent("bo")
    first = ana.ask("bo", "1")
    local.now -= 5 * HOUR
    second = ana.tell("bo", "2", "decision")
    assert {it.message.id for it in deliver(bo)} == {first.id, second.id}
    assert [it.id for it in local.team.history()] == [first.id, second.id]


def test_migrations_run_in_order_once(local, ana, tmp_path, monkeypatch):
    ana.tell("ana", "kept")
    shutil.copytree(Path(database.__file__).parent / "migrations", tmp_path / "migrations")
    (tmp_path / "migrations/999_next.sql").write_text(
        "CREATE TABLE later (x); INSERT INTO later SELECT body FROM message;"
    )
    monkeypatch.setattr(migrating, "_HERE", str(tmp_path))
    monkeypatch.setattr(database, "FORMAT", database.FORMAT + 1)
    local.open(), local.open()
    with closing(apsw.Connection(f"{local.team.root}/team.db")) as db:
        assert db.execute("SELECT x FROM later").fetchall() == [("kept",)]


def test_a_new_store_has_the_schema_that_the_migrations_give():
    def schema_of(paths):
        with closing(apsw.Connection(":memory:")) as db:
            db.create_scalar_function("key_of", str, 1)
            for path in paths:
                db.execute(path.read_text()).fetchall()
            made = db.execute("SELECT name, sql FROM sqlite_schema WHERE sql NOT NULL")
            shapes = {name: re.sub(r'--.*|["\s]', "", sql) for name, sql in made}
            settings = db.execute("SELECT * FROM settings").fetchone()
            return shapes, [str(value).replace(settings[0], "STORE") for value in settings]

    folder = Path(database.__file__).parent
    assert schema_of([folder / "schema.sql"]) == schema_of(sorted(folder.glob("migrations/*.sql")))


@pytest.mark.parametrize(
    "cls", dict.fromkeys([*rows.Row.__subclasses__(), repository.ChangeRow, repository.RepositoryRow])
)
def test_each_row_has_its_tables_columns(local, cls):
    assert tuple(column[1] for column in local.team.engine.db.pragma(f"table_info({cls.table})")) == cls.columns


def test_no_everyday_operation_does_more_work_with_a_long_history_or_queue(tmp_path):
    def steps(history):
        local = LocalTeam(tmp_path / str(history))
        ana, bo = Member("ana", local.team), Member("bo", local.team)
        for _ in range(history):
            ana.wait(bo.reply("y", ana.ask("bo", "old").id).re, 0)
            ana.ask("bo", "pending", "task")
        local.team.search("indexed")
        counted = []
        local.team.engine.db._connection.set_progress_handler(lambda: bool(counted.append(1)), 10)
        question = ana.ask("bo", "x", priority="high")
        (
            ana.tell("bo", "x"),
            ana.ask("bo", "x", "task"),
            bo.recv(0),
            bo.reply("y", question.id),
            ana.wait(question.id, 0),
        )
        bo.status(), local.team.roster(), local.team.show(question.id), ana.inbox(), local.team.history(3)
        local.close()
        return len(counted)

    assert steps(500) < 1.1 * steps(5)


def test_a_store_written_by_a_release_opens_whole(tmp_path):
    for kept in sorted((Path(__file__).parent / "stores").glob("*.db")):
        root = tmp_path / kept.stem / "t"
        root.mkdir(parents=True)
        shutil.copy(kept, root / "team.db")
        with Team("t", root.parent, clock=lambda: 1_900_000_100.0) as team:
            found = [(it.kind, it.body, *(receipt.state for receipt in it.receipts.values())) for it in team.history()]
            assert found == [
                ("task", "build the page", "seen"),
                ("clarify", "mobile first?", "answered"),
                ("answer", "yes", "queued"),
                ("decision", "port 8080 设计", "queued"),
                ("review", "check it", "blocked"),
                ("question", "anyone?", "queued"),
            ]
            assert [it.glob for it in team.claims()] == ["/project/src/**"] and len(team.search("port")) == 1
            bo = Member("bo", team)
            assert bo.recv(0).message.body == "yes" and bo.reply("done").re == team.history()[0].id
            assert [it.body for it in bo.pending()] == ["check it"]
    assert kept


@pytest.mark.network
def test_a_restore_on_a_full_disk_restores_nothing_and_can_be_run_again(sandbox):
    done = in_small_disk(
        sandbox,
        """team tell bo old >/dev/null; team join --new --as cy >/dev/null; archive=$(ls "$TEAM_HOME/.archive")
        cat /dev/zero > "$TEAM_HOME/filler" 2>/dev/null
        team restore "$archive"; echo $?
        cp -r "$TEAM_HOME/.archive/$archive" elsewhere
        team restore elsewhere --team default 2>&1 | grep -c "not be copied"
        rm "$TEAM_HOME/filler"; team history | grep -c note
        team restore "$archive" >/dev/null; team history | grep -c note
        """,
    )
    assert (done.stdout.split(), "is full" in done.stderr) == (["1", "1", "0", "1"], True)
