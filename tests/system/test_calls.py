"""The branches for other systems, with stand-ins for the calls that differ there."""

import asyncio
import errno
import fcntl
import os
import select
import socket
import sys
from contextlib import closing
from subprocess import PIPE
from types import SimpleNamespace

import psutil
import pytest

from demo.sandbox import ROOT, until
from teammates import NEEDS_WSL, TeamError
from teammates.harnesses.codex import plain
from teammates.launch import obeying, started, up
from teammates.net import addresses, transport
from teammates.repo import stopping
from teammates.store.database import Database
from teammates.system import ancestors, disk, marks, process_trees, prompts

AS_WINDOWS = "import sys; sys.platform = 'win32'; sys.modules['fcntl'] = None; "
MAC = SimpleNamespace(platform="darwin")


@pytest.mark.parametrize(
    ("answer", "calls"),
    [(None, ["full"]), (errno.ENOTSUP, ["full", "plain"]), (errno.EINVAL, ["full", "plain"]), (errno.EIO, ["full"])],
)
def test_a_sync_is_a_full_one_unless_the_volume_has_none(monkeypatch, answer, calls):
    made = []

    def full_sync(fd, command):
        made.append("full" if command == fcntl.F_FULLFSYNC else command)
        if answer:
            raise OSError(answer, "")

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", full_sync)
    monkeypatch.setattr(os, "fsync", lambda fd: made.append("plain"))
    monkeypatch.delattr(os, "fdatasync", raising=False)
    if answer == errno.EIO:
        with pytest.raises(OSError):
            disk.sync(0)
    else:
        disk.sync(0)
    assert made == calls


def test_a_checkpoint_is_synced_fully(tmp_path):
    with closing(Database(str(tmp_path / "team"))) as db:
        assert db.run_text("PRAGMA checkpoint_fullfsync") == [(1,)]


def test_the_end_of_a_process_is_awaited_through_kqueue(sandbox, monkeypatch):
    process = sandbox.spawn(["cat"], stdin=PIPE, stdout=PIPE)
    watched = []
    process.stdout.control = lambda events, _: watched.extend(events)  # Like a kqueue, it is readable at the end.
    calls = {"kqueue": lambda: process.stdout, "kevent": lambda pid, filter, fflags: (pid, filter, fflags)}
    for name, value in (calls | {"KQ_FILTER_PROC": "process", "KQ_NOTE_EXIT": "exit"}).items():
        monkeypatch.setattr(select, name, value, raising=False)
    monkeypatch.setattr(process_trees, "sys", MAC)

    async def watch():
        watching = asyncio.create_task(process_trees.end_of(process.pid))
        await asyncio.sleep(0)
        assert not watching.done()
        process.kill()
        await watching

    asyncio.run(watch())
    assert watched == [(process.pid, "process", "exit")]


def test_a_process_reads_the_same_without_proc(sandbox, monkeypatch):
    process = sandbox.spawn([sys.executable, "-c", "print(flush=True); input()"], stdin=PIPE, stdout=PIPE)
    process.stdout.readline()

    def read():
        return [ask(process.pid) for ask in (ancestors.find, ancestors.command_of, ancestors.variables_of)]

    usual = read()
    monkeypatch.setattr(ancestors, "sys", MAC)
    assert read() == usual and usual[0].parent == os.getpid()
    process.communicate(b"\n")
    assert read() == [None, [], {}]


@pytest.mark.parametrize("error", [SystemError, OSError, psutil.AccessDenied])
def test_a_process_that_cannot_be_read_stops_no_search(sandbox, monkeypatch, error):
    root = str(sandbox.root)
    argv = [sys.executable, "-c", "print(flush=True); input()", "-m", "teammates.repo", root]
    process = sandbox.spawn(argv, env={"TEAM_UP": root, "TEAM_NAME": "bo"}, stdin=PIPE, stdout=PIPE)
    process.stdout.readline()

    def only_for_ours(read):
        def stand_in(self):
            if self.pid != process.pid:
                raise error
            return read(self)

        return stand_in

    monkeypatch.setattr(ancestors, "sys", MAC)
    for name in ("environ", "cmdline"):
        monkeypatch.setattr(psutil.Process, name, only_for_ours(getattr(psutil.Process, name)))
    ours = [psutil.Process(process.pid)]
    assert marks.marked("TEAM_UP", root) == started.by_member(root)["bo"] == stopping.queue_of(root) == ours
    assert not process_trees.is_ours(psutil.Process()) and not started.is_keeper(psutil.Process())


@pytest.mark.parametrize("error", [SystemError, OSError])
def test_a_codex_screen_is_found_past_unreadable_processes_in_any_spelling(
    tmp_path, monkeypatch, other_spelling, error
):
    def unreadable():
        raise error

    def screen(pid, name=lambda: "codex"):
        return SimpleNamespace(pid=pid, name=name, terminal=lambda: "tty", cmdline=list, cwd=lambda: str(folder))

    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.setattr(psutil, "process_iter", lambda: [screen(1, unreadable), screen(2)])
    assert plain._screens_in(str(other_spelling(folder))) == [2]


def test_a_stopped_members_variables_are_not_held_by_a_program_of_the_system(sandbox):
    root = str(sandbox.root)
    obeying._hold(root, "bo", {"TEAM_UP": root, "TEAM_NAME": "bo", "KEY": "dummy"})
    (holder,) = until(lambda: started.by_member(root)["bo"], "the holder")
    try:
        assert not holder.cmdline()[0].endswith("sh")
        assert obeying._variables_of(root, "bo")["KEY"] == "dummy"
    finally:
        holder.kill()


@pytest.mark.parametrize(
    ("interfaces", "chosen"),
    [
        ("bridge100=192.168.64.1 vmnet8=172.16.5.1 vnic0=10.211.55.2 en7=192.168.1.5", "192.168.1.5"),
        ("utun3=100.64.0.1 en0=192.168.1.5", "192.168.1.5"),
        ("utun3=10.8.0.2 en0=192.168.1.5", "192.168.1.5"),
        ("lo0=127.0.0.1 utun3=10.8.0.2", "10.8.0.2"),
        ("en0=192.168.1.5 utun3=100.64.0.1 utun4=100.90.1.2 utun4=fd7a:115c:a1e0::1", "100.90.1.2"),
        ("eth0=192.168.1.5 tailscale0=100.90.1.2", "100.90.1.2"),
        ("lo0=127.0.0.1 bridge0=192.168.1.5", "192.168.1.5"),
    ],
)
def test_the_address_is_on_the_tailnet_or_else_the_lan(monkeypatch, interfaces, chosen):
    pairs = [word.split("=") for word in interfaces.split()]
    found = [(name, socket.AF_INET6 if ":" in ip else socket.AF_INET, ip, None) for name, ip in pairs]
    monkeypatch.setattr(addresses, "_addresses_in_use", lambda: iter(found))
    assert addresses.own_ip() == chosen


@pytest.mark.parametrize("platform", ["darwin", "linux"])
@pytest.mark.parametrize("error", [OSError(errno.EHOSTUNREACH, "Connect call failed"), OSError("no route to host")])
def test_no_route_to_a_host_names_the_setting_on_macos(monkeypatch, platform, error):
    monkeypatch.setattr(transport, "sys", SimpleNamespace(platform=platform))
    assert ("Local Network" in str(transport.unreachable("the seed", error))) == (platform == "darwin")


@pytest.mark.parametrize(
    ("order", "is_typed"),
    [("PATH PWD SHLVL HOME _", True), ("PATH PWD SHLVL _ A", True), ("PATH _ PWD HOME SHLVL", False)],
    ids=["typed", "typed after env", "passed on by bash 3.2"],
)
def test_a_script_of_the_bash_of_macos_is_not_the_persons_word(monkeypatch, order, is_typed):
    monkeypatch.setattr(sys, "argv", ["team"])
    monkeypatch.setattr(ancestors, "variables_of", lambda pid: {})  # macOS hides those of its shells
    variables = dict.fromkeys(order.split(), "/shims/team")
    assert prompts._has_started_directly(ancestors.Process(0, "zsh", 0), variables) == is_typed


def test_a_missing_tmux_names_both_installers(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(TeamError, match=r"brew install tmux.*apt install tmux"):
        up._check_tmux([SimpleNamespace(headless=False)])


def test_windows_gets_one_line_that_points_to_wsl(sandbox):
    done = sandbox.run([sys.executable, "-c", AS_WINDOWS + "from teammates.__main__ import main; main()"])
    assert (done.returncode, done.stdout, done.stderr) == (1, "", f"{NEEDS_WSL}\n")
    done = sandbox.run([sys.executable, "-c", AS_WINDOWS + "from teammates import Member"])
    assert done.stderr.endswith(f"ImportError: {NEEDS_WSL}\n")
    installer = f"import runpy; runpy.run_path({str(ROOT / 'scripts/tools')!r})"  # as scripts/demo starts it
    done = sandbox.run([sys.executable, "-c", "import shutil, subprocess; " + AS_WINDOWS + installer])
    assert (done.returncode, done.stderr) == (1, f"{NEEDS_WSL}\n")
