"""The engine among processes: a held lock, forks, threads, descriptors and a full disk."""

import errno
import fcntl
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE
from unittest.mock import Mock

import psutil
import pytest

from core.histories import inside
from core.local import crash
from core.probes import refused
from demo.sandbox import until
from teammates import Member, TeamError
from teammates.engine import engine
from teammates.guard import alarms
from teammates.store import files


@pytest.fixture
def member(sandbox):
    with Member("ana", "t", home=sandbox.team_home) as ana:
        yield ana


def python(sandbox, script):
    done = sandbox.run([sys.executable, "-c", script])
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


@pytest.mark.parametrize("timer_is_due", [False, True])
def test_reading_goes_on_while_the_lock_is_held(local, ana, bo, monkeypatch, timer_is_due):
    monkeypatch.setattr(engine, "_UPKEEP_SECONDS", 0.01)
    team, task = local.team, ana.ask("bo", "needle", deadline="1m")
    team.search("needle")
    waits, within = [], team.engine.within
    monkeypatch.setattr(team.engine, "within", lambda seconds: waits.append(seconds) or within(seconds))
    local.now += 60 * timer_is_due
    with open(f"{team.root}/lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        lists = [team.history(), team.tasks(), team.search("needle"), team.thread(task.id), bo.pending(), bo.inbox()]
        assert [[it.id for it in found] for found in lists] == [[task.id]] * 6
        assert (local.state(task), bo.status().actionable, len(team.roster())) == ("queued", 1, 2)
        assert team.claims() == team.decisions() == team.held() == team.dead_letters() == []
        assert list(team.events())[-1].event == "queued"
        assert sum(waits) == 0.01 * timer_is_due  # only the first read waits
    local.now += 60
    with team.engine:
        assert local.state(task) == "timed_out"


@pytest.mark.parametrize(("setting", "program"), [("networked", "teammates.net"), ("landing", "teammates.repo")])
def test_a_read_starts_a_link_or_a_landing_queue_that_is_missing(local, ana, monkeypatch, setting, program):
    started = []
    monkeypatch.setattr("teammates.system.processes.detach", lambda command, *_, **__: started.append(command))
    with local.team.engine as tx:
        tx.db.update(tx.settings, **{setting: True}, link_ticked_at=tx.now + 60)
    local.now += 60
    local.team.roster()
    assert [program in " ".join(command) for command in started] == [True, True]  # the first never came up


def test_a_member_that_works_with_no_process_was_last_seen_when_it_last_acted(local, ana, bo):
    ana.ask("bo", "x"), bo.recv(0), bo.close(working=True)
    local.now += 60
    profile = local.team.profile("bo")
    assert (profile.status, profile.last_seen) == ("working", local.now - 60)


def test_a_send_counts_as_having_been_seen(local, ana, bo):
    local.now += 60
    ana.tell("bo", "x")
    assert local.team.profile("ana").last_seen == local.now


def test_a_transaction_knows_of_a_timer_that_it_has_just_set(local, bo):
    ana = Member("ana", local.team)
    with local.team.engine:
        ana.ask("bo", "x", deadline=30)
        assert local.team.until_due() == 30


def test_a_refusal_does_not_undo_the_timers_that_were_due(local, ana, bo):
    task = ana.ask("bo", "x", deadline="1m")
    local.now += 60
    with pytest.raises(TeamError):
        ana.tell("nobody", "x")
    local.now -= 60
    assert local.state(task) == "timed_out"


def test_a_transaction_inside_another_fails_with_it(local, ana):
    inner = Member("ana", local.team)
    with refused(local, "unknown_name"), local.team.engine:
        inner.tell("ana", "undone")
        inner.tell("nobody", "x")


def test_closing_a_member_ends_the_waits_of_other_threads(local, ana, bo):
    task = ana.ask("bo", "x")
    with ThreadPoolExecutor(2) as pool:
        receiving, waiting = pool.submit(ana.recv), pool.submit(ana.wait, task.id)
        until(lambda: len(ana._waits.under_way) == 2 and local.status("ana") == "idle")
        ana.close()
    assert (receiving.result(), waiting.exception().code, local.status("ana")) == (None, "closed", "offline")


def test_a_forked_child_never_gives_back_its_parents_seat(sandbox):
    script = """
import os, teammates
bo = teammates.Member("bo", "t")
task = bo.ask("bo", "x")
bo.recv(0)
if not os.fork():
    bo.close()
    os._exit(0)
print(os.wait()[1], bo.team.profile("bo").status, bo.show(task.id).receipts["bo"].attempt, bo.reply("y").kind)
"""
    assert python(sandbox, script).split() == ["0", "working", "1", "answer"]


@pytest.mark.parametrize("ending", ["", "-wal", "-shm"])
def test_no_part_of_the_store_can_be_attached_by_any_name(local, ana, tmp_path, ending):
    os.link(f"{local.team.root}/team.db{ending}", tmp_path / "harmless")
    with refused(local, "bad_attachment") as caught:
        ana.tell("ana", "x", attach=[tmp_path / "harmless"])
    assert "a part of a team's store" in caught.value.message


@pytest.mark.linux
def test_a_member_works_in_a_folder_whose_name_is_not_utf8(local, ana, tmp_path, monkeypatch):
    (folder := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    monkeypatch.chdir(folder)
    bo = local.member("bo")
    question = ana.ask("bo", "x")
    assert len(bo.claim("a.py")) == 1 and bo.check_edit("a.py") == ("free", "")
    assert bo.reply("y").where.folder == local.team.profile("bo").folder
    assert local.state(question) == "answered"


@pytest.mark.network
def test_on_a_full_disk_the_history_can_be_read_and_pruned(sandbox):
    (sandbox.root / "fill.py").write_text("""
import teammates, time
with teammates.Member("ana", "t", clock=lambda: time.time() - 86400 * 9) as ana:
    for number in range(100):
        ana.mark_seen([ana.tell("ana", "x" * 10000).id])
""")
    script = f"""set -e
    mkdir -p "$TEAM_HOME"; mount -t tmpfs -o size=12m none "$TEAM_HOME"; {sys.executable} fill.py
    cat /dev/zero > "$TEAM_HOME/filler" 2>/dev/null || true
    team history --limit 100 --json > before; team prune --older-than 1d --yes --json > pruned
    team tell ana after > /dev/null; team history --json > after
    """
    done = sandbox.run(["unshare", "--mount", "sh", "-c", script])
    assert (done.returncode, done.stderr) == (0, "")
    before, pruned, after = (json.loads((sandbox.root / it).read_text()) for it in ("before", "pruned", "after"))
    assert (len(before), pruned["messages"], len(after)) == (100, 99, 2)


def test_following_the_log_ends_with_a_word_when_the_team_starts_anew(sandbox, member):
    follower = sandbox.spawn(["team", "events", "--follow"], stdout=PIPE, stderr=PIPE, text=True)
    assert json.loads(follower.stdout.readline())["event"] == "join"
    sandbox.team("join", "--as", "bo", "--new")
    assert follower.wait(60) == 1 and "archived" in follower.stderr.read()


@pytest.mark.linux
def test_mail_that_could_not_be_printed_is_not_marked_as_read(sandbox, member):
    answer = member.reply("y", member.ask("ana", "x").id)
    assert sandbox.run(["sh", "-c", "team inbox --as ana --mark-read > /dev/full"]).returncode == 1
    assert member.show(answer.id).receipts["ana"].state == "queued"
    sandbox.team("inbox", "--as", "ana", "--mark-read")
    assert member.show(answer.id).receipts["ana"].state == "seen"


def test_the_notifier_gets_json_that_names_the_team_and_is_safe_for_a_terminal(local, ana, tmp_path, monkeypatch):
    monkeypatch.setenv("TEAM_NOTIFY", f"cd {tmp_path} && cat > part && mv part whole")
    sent = ana.tell("human", "\x9b2J \u202eabc")
    until((tmp_path / "whole").exists)
    text = (tmp_path / "whole").read_text()
    found = json.loads(text)
    assert text.isprintable()
    assert [found[it] for it in ("id", "team", "root", "body")] == [sent.id, "t", local.team.root, sent.body]


SHORT_OF_DESCRIPTORS = """
import contextlib, gc, json, os, resource, teammates
def send():
    with teammates.Member("ana", "t") as ana:
        ana.tell("ana", "x"), ana.recv(0)
def take_all():
    taken = []
    with contextlib.suppress(OSError):
        while True:
            taken.append(os.open("/dev/null", os.O_RDONLY))
    return taken
send()
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
for spare in range(12):
    taken, problem = take_all(), None
    [os.close(taken.pop()) for _ in range(spare)]
    try:
        send()
    except teammates.TeamError as error:
        problem = error.message
    gc.collect()
    free = take_all()
    [os.close(it) for it in taken + free]
    print(json.dumps([problem, spare - len(free)]))
"""


def test_running_out_of_descriptors_is_called_that(sandbox, member):
    problems = [json.loads(line)[0] for line in python(sandbox, SHORT_OF_DESCRIPTORS).splitlines()]
    named = f"Cannot use {member.team.root}: too many files are open. `ulimit -n` raises the limit."
    assert (set(problems), problems[-1]) == ({named, None}, None)


def test_a_team_that_fails_to_open_keeps_no_descriptor(sandbox, member):
    assert [json.loads(line)[1] for line in python(sandbox, SHORT_OF_DESCRIPTORS).splitlines()] == [0] * 12


def test_an_archive_is_refused_while_a_member_is_live_and_wakes_whoever_watches(local, ana, bo):
    bell = local.open().listen()
    ana.recv(0), bo.recv(0)
    with refused(local, "team_live", "t cannot start anew while these are live: ana, bo."):
        local.team.archive()
    ana.close(), crash(bo), bell.drain()
    assert os.path.isdir(local.team.archive()) and inside.is_rung(bell)


def test_a_failure_of_the_disk_during_a_timer_is_blamed_on_no_message(local, ana, bo, monkeypatch):
    task = ana.ask("bo", "x", deadline="1m")
    local.now += 60
    with monkeypatch.context() as patch, pytest.raises(TeamError) as caught:
        patch.setattr(alarms, "alarm", Mock(side_effect=OSError(errno.ENOSPC, "full")))
        ana.tell("bo", "x")
    assert (caught.value.code, local.state(task), local.team.dead_letters()) == ("disk_full", "timed_out", [])


def test_a_send_whose_files_cannot_be_written_leaves_nothing(local, ana, monkeypatch):
    monkeypatch.setattr(files, "seal", Mock(side_effect=OSError(errno.ENOSPC, "full")))
    with pytest.raises(TeamError) as caught:
        ana.tell("ana", "x", attach=[__file__])
    assert (caught.value.code, local.team.history(), inside.folders(local.team)) == ("disk_full", [], [])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_no_connection_to_the_store_is_open_across_a_fork(local, ana):
    ana.tell("ana", "x")
    if (child := os.fork()) == 0:
        os._exit(any(it.path.endswith("team.db") for it in psutil.Process().open_files()))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0
    assert [it.body for it in ana.inbox()] == ["x"]
