"""A headless worker that dies is started again; `down NAME`, `restart`, `logs` and `remove`."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from demo import pi
from demo.model import Gate, call
from demo.sandbox import alive, command_of, until
from hosts.wrens import wait_for_end
from hosts.wrens import wrens as wrens
from rig.agents import reply, reply_and
from rig.ids import short
from teammates import Member
from teammates.launch import keeper, log_file
from teammates.launch.panes import Panes

DIE = "os.kill(os.getpid(), 9)"


def notices(wrens):
    return [message.body for message in wrens.team.history() if message.kind == "notice" and "logs bo" in message.body]


@pytest.mark.network
def test_a_real_pi_that_is_killed_comes_back_in_its_conversation_and_finishes_its_task(wrens, model):
    args = pi.command(wrens.sandbox, model, "bo")[1:]
    (wrens.sandbox.folder("bo") / "persona.yaml").write_text(f"args: {args}\n")
    wrens.run("up", "bo", "--headless")
    model.script(
        "bo", reply("Noted."), thinking := Gate(), reply_and(call("team_roster"), "It was heron."), "Done again."
    )
    with Member("lead", wrens.team) as lead:
        lead.wait(lead.ask("bo", "Remember the word heron.").id, 60)
        task = lead.ask("bo", "Which word was it?")
        thinking.wait()
        session = wrens.team.session_of("bo")
        [driver] = [it for it in wrens.keeper("bo").children() if "teammates.harnesses.pi.headless" in command_of(it)]
        driver.kill()
        assert lead.wait(task.id, 60).body == "It was heron."
    assert (wrens.team.session_of("bo"), wrens.events("offline", "bo").count("crashed")) == (session, 1)
    until(lambda: "| Done again." in wrens.log("bo"), "the last words")
    assert {"id": task.id, "text": "Done again."}.items() <= wrens.run("logs", "bo")[-1].items()


@pytest.mark.network
def test_a_pi_that_is_told_to_stop_has_not_crashed_even_if_it_ends_without_a_word(wrens, model):
    args = pi.command(wrens.sandbox, model, "bo")[1:]
    (wrens.sandbox.folder("bo") / "persona.yaml").write_text(f"args: {args}\n")
    wrens.run("up", "bo", "--headless")
    [driver] = [it for it in wrens.keeper("bo").children() if "teammates.harnesses.pi.headless" in command_of(it)]
    [host] = [it for it in driver.children(recursive=True) if "teammates.pi_host" in command_of(it)]
    driver.suspend()
    try:
        host.terminate()
        host.parent().kill()
        until(lambda: not alive(host), "the host to end")
        assert wrens.team.profile("bo").status == "offline"
        assert "crashed" not in wrens.events("offline", "bo")
    finally:
        driver.resume()


@pytest.mark.linux
def test_a_task_that_kills_its_worker_dies_after_three_tries_and_the_human_is_told_once(wrens):
    wrens.set_in_keepers(FIRST_PAUSE_SECONDS=0.01)
    wrens.up("bo", "--headless")
    wrens.value("bo", "os.system('setsid sleep 600 >/dev/null 2>&1 &')")
    task = wrens.ask("bo", DIE)
    wrens.wait_for_start("bo", 4)
    assert wrens.team.show(task).receipts["bo"].state == "dead"
    assert ["sleep", "600"] not in map(command_of, wrens.processes())
    wrens.worker("bo").terminate()  # it stops in good order, but nobody meant it to
    wrens.wait_for_start("bo", 5)
    [notice] = notices(wrens)
    assert notice.startswith("bo has died 3 times; the last time it was killed by signal 9.")
    assert "bo · crashed 4 times · now idle" in wrens.sandbox.run(["team", "report", "--full"]).stdout
    assert "Crashed: bo 4 times." in wrens.sandbox.run(["team", "report"]).stdout
    doctor = json.loads(wrens.sandbox.run(["team", "doctor", "--json"]).stdout)
    assert "bo has crashed 4 times in the last 12 hours, and is running again" in str(doctor)
    crashes = [entry["id"] for entry in wrens.run("logs", "bo") if entry["text"] == "offline: crashed"]
    assert crashes == [task, task, task, None]
    assert wrens.team.breaches() == []


def test_the_pause_grows_to_a_bound():
    assert [keeper.pause_after(deaths) for deaths in (1, 2, 3, 11, 5_000)] == [0.5, 1, 2, 300, 300]


def test_the_pause_is_the_first_again_after_an_answer(wrens):
    wrens.set_in_keepers(HEALTHY_SECONDS=3600)
    wrens.up("bo", "--headless")
    for count in (2, 3, 4):
        wrens.worker("bo").kill()
        wrens.wait_for_start("bo", count)
    assert re.findall(r"starts again in (\S+) s", wrens.log("bo")) == ["0.5"] * 3


def crash_into_a_long_pause(wrens):
    wrens.set_in_keepers(FIRST_PAUSE_SECONDS=300)
    wrens.up("bo", "--headless")
    wrens.worker("bo").kill()
    until(lambda: "starts again in 300 s" in wrens.log("bo"), "the pause")
    return wrens.keeper("bo")


def test_a_crash_is_shown_while_the_keeper_waits_and_up_does_not_wait_with_it(wrens):
    waiting = crash_into_a_long_pause(wrens)
    assert re.search(r"bo · offline for \w+ \(crashed\)", wrens.sandbox.run(["team", "roster"]).stdout)
    assert "bo has crashed" in [finding["text"] for finding in wrens.run("doctor")["findings"]]
    assert (wrens.up("ana", "--headless"), alive(waiting)) == ({"ana": "started"}, True)
    assert wrens.up() == {"bo": "started", "ana": "already running"}
    assert (alive(waiting), wrens.team.profile("bo").why) == (False, None)


def test_down_ends_a_pause(wrens):
    crash_into_a_long_pause(wrens)
    assert wrens.run("down")["stopped"] == ["bo"]
    assert wrens.processes() == []


@pytest.mark.long_repeats
@pytest.mark.parametrize("way", ["leave", "takeover", "delete"])
def test_a_worker_that_ends_on_purpose_is_not_started_again(wrens, way):
    wrens.up("bo", "--headless")
    kept = wrens.keeper("bo")
    if way == "leave":
        wrens.run("leave", "--as", "bo")
    elif way == "takeover":
        wrens.sandbox.run(["team", "run", "wren", "--as", "bo"], cwd=broken_folder(wrens))
    else:
        worker = wrens.worker("bo")
        shutil.rmtree(wrens.team.root)
        worker.terminate()
    wait_for_end(kept)
    until(lambda: not wrens.processes(), "everything to end")
    if way == "delete":
        assert not os.path.exists(wrens.team.root)
    else:
        assert (len(wrens.events("online", "bo")), "crashed" in wrens.events("offline", "bo")) == (1, False)


def broken_folder(wrens, name="elsewhere"):
    (wrens.sandbox.folder(name) / "broken").touch()
    return wrens.sandbox.root / name


@pytest.mark.parametrize("way", ["remove", "archive"])
def test_what_happens_during_the_pause_counts(wrens, way):
    """The keeper's pause is one that the test can end."""
    pause = wrens.sandbox.root / "pause"
    wrens.set_in_keepers()
    hook = wrens.sandbox.folder("site") / "sitecustomize.py"
    waits = f"keeper.Watch.pause = lambda *_: open({str(pause)!r}).read(); keeper.main()"
    hook.write_text(hook.read_text().replace("keeper.main()", waits))
    subprocess.run(["mkfifo", pause], check=True)
    wrens.up("bo", "--headless")
    kept = wrens.keeper("bo")
    wrens.worker("bo").kill()
    with pause.open("w"):
        if way == "remove":
            wrens.team.remove("bo")
        else:
            wrens.run("join", "--new", "--as", "bo")
    wait_for_end(kept)
    assert [member["name"] for member in wrens.run("roster") if member["harness"]] == []


def test_one_that_cannot_start_is_reported_and_not_tried_again(wrens):
    broken_folder(wrens, "bo")
    assert wrens.up("bo", "--headless", status=1) == {"bo": "failed: wren cannot start"}
    until(lambda: not wrens.processes(), "everything to end")
    assert wrens.log("bo").count("Starting bo") == 1


def test_one_that_can_no_longer_start_is_given_up_and_the_human_is_told(wrens):
    wrens.set_in_keepers(FIRST_PAUSE_SECONDS=0.01, FAILED_STARTS=2)
    wrens.up("bo", "--headless")
    kept = wrens.keeper("bo")
    broken_folder(wrens, "bo")
    wrens.worker("bo").kill()
    wait_for_end(kept)
    [notice] = notices(wrens)
    assert notice.startswith("bo has failed to start 2 times in a row, and is not tried again.")


def test_a_keeper_sleeps_while_idle_and_its_worker_never_outlives_it(wrens):
    wrens.up("bo", "--headless")
    kept, worker = wrens.keeper("bo"), wrens.worker("bo")
    until(lambda: kept.status() == psutil.STATUS_SLEEPING, "the keeper to sleep")
    before = kept.num_ctx_switches()
    assert wrens.up() == {"bo": "already running"}
    wrens.value("bo", "1")
    assert kept.num_ctx_switches() == before
    kept.kill()
    wait_for_end(worker)
    assert wrens.up() == {"bo": "started"}
    assert sum("wren.py" in " ".join(command_of(it)[:3]) for it in wrens.processes()) == 1


def test_two_ups_at_once_start_one_worker(wrens):
    argv = ["team", "up", wrens.folder("bo"), "--headless"]
    both = [wrens.sandbox.spawn(argv, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait(60) for process in both] == [0, 0]
    assert wrens.log("bo").count("Starting bo") == 1


@pytest.mark.long_repeats
@pytest.mark.parametrize("options", [[], ["--headless"]], ids=["panes", "headless"])
def test_down_restart_and_remove_touch_only_the_member_that_they_name(wrens, options):
    wrens.up("ana", "bo", "cy", *options)
    ana, bo, cy = map(wrens.worker, ("ana", "bo", "cy"))
    session = wrens.value("bo", "session")
    assert wrens.run("down", "ANA") == {"stopped": ["ana"], "running": []}
    assert [alive(worker) for worker in (ana, bo, cy)] == [False, True, True]
    wrens.run("restart", "bo", env={"KEY": "new"})
    assert wrens.value("bo", "session + ' ' + os.environ['KEY']") == f"{session} new"
    assert (alive(bo), alive(cy)) == (False, True)
    wrens.run("remove", "cy")
    assert not alive(cy)
    assert wrens.up() == {"bo": "already running", "ana": "started"}
    assert "crashed" not in [entry.detail for entry in wrens.team.events()]


def test_a_window_that_the_person_opens_is_theirs_though_an_agent_ran_the_first_up(wrens):
    wrens.up("bo", env={"TEAM_INSIDE": "lead", "TEAM_NAME": "lead", "CLAUDECODE": "1"})
    sent = wrens.sandbox.root / "sent.json"
    tmux = Panes(wrens.team.root).command
    window = wrens.sandbox.run([*tmux, "new-window", "-P", "-F", "#{pane_id}", "bash", "--norc"]).stdout.strip()
    wrens.sandbox.run([*tmux, "send-keys", "-t", window, f"team --json tell human hello > {sent}", "Enter"])
    until(lambda: sent.exists() and sent.read_text().endswith("\n"), "the command in the new window")
    assert json.loads(sent.read_text())["typed"]


def test_a_name_that_cannot_be_stopped_or_restarted_is_refused_before_anything_stops(wrens):
    wrens.up("bo", "--headless")
    worker = wrens.worker("bo")
    assert wrens.run("down", "bo", "nobody", status=3)["error"]["choices"] is not None
    assert wrens.run("restart", "lead", status=3)["error"]["code"] == "not_remembered"
    (wrens.sandbox.root / "bo/persona.yaml").write_text("harness: cloud\n")
    assert "'cloud' is not a harness" in wrens.run("restart", "bo", status=2)["error"]["message"]
    assert alive(worker)


def test_logs_have_times_and_ids_and_a_workers_text_stays_text(wrens):
    wrens.up("bo", "--headless")
    follower = wrens.sandbox.spawn(["team", "logs", "bo", "--follow"], stdout=subprocess.PIPE, text=True)
    assert follower.stdout.readline().endswith("Starting bo.\n")
    forged = "2030-01-01T00:00:00.000Z bo ended with status 0."
    task = wrens.ask("bo", f"os.write(1, b'\\x1b[2J\\xff\\n{forged}\\n')")
    lines = []
    while len(lines) < 4:
        when, found, text = follower.stdout.readline().partition(f"  {short(task)}  ")
        if found:
            assert re.fullmatch(r"[\d-]{10} [\d:]{8}", when)
            lines.append(text.rstrip())
    follower.send_signal(signal.SIGTERM)
    assert lines[0].startswith('began a question from lead: "os.write')
    assert set(lines[1:]) == {"| \\x1b[2J\ufffd", f"| {forged}", "answered"}


def test_a_log_is_bounded_and_a_reader_misses_nothing_when_a_file_is_set_aside(tmp_path, monkeypatch):
    monkeypatch.setattr(log_file, "FILE_BYTES", 200)
    log = log_file.LogFile(str(tmp_path), "bo")
    log.make_folder()
    (tmp_path / "logs/bo.log").write_text("from an earlier version\n")
    read = []
    with closing(log.reader()) as reader:
        for number in range(100):
            log.add_output(str(number))
            if number % 3 == 0:
                read += reader.read()
    assert [line.text for line in read] == ["from an earlier version", *map(str, range(100))]
    assert sum(path.stat().st_size for path in (tmp_path / "logs").iterdir()) < 500


def test_a_keeper_loads_no_event_loop_and_no_yaml():
    code = "import sys, teammates.launch.keeper; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"asyncio", "yaml", "rich"} & set(loaded)
