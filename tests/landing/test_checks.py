"""The check sees exactly the tree that lands, in a plain environment, and leaves nothing behind."""

import os
import sys
from pathlib import Path

import psutil
import pytest

from demo.sandbox import alive, until
from landing.steps import begin, land
from rig.project import write
from teammates import Refused
from teammates.protocol import limits
from teammates.repo import settings, tying
from teammates.repo.settings import Settings


def tie(project, **given):
    checkout = settings.checkout_at(str(project.root))
    return tying.tie("t", str(project.machine.team_home), checkout, Settings(**given), print, always_check=True)


def has_ended(pid_file):
    try:
        return not alive(psutil.Process(int(pid_file.read_text())))
    except psutil.NoSuchProcess:
        return True


def test_the_environment_has_no_secret_and_no_way_into_the_users_checkout(project, monkeypatch):
    outside = project.machine.folder("venv")
    write(outside, {"lib/python3.12/site-packages/shop.pth": f"{project.root}/src\n"})
    (outside / "lib/python3.12/site-packages/broken.pth").symlink_to("nowhere")
    (outside / "link").symlink_to(project.root)
    ways_in = [f"{project.root}/.venv/bin", f"{outside}/bin", f"{outside}/link/bin", "."]
    monkeypatch.setenv("PATH", os.pathsep.join([*ways_in, os.environ["PATH"]]))
    for name in ("PYTHONPATH", "VIRTUAL_ENV", "NODE_PATH", "GOPATH", "OLDPWD"):
        monkeypatch.setenv(name, str(project.root))
    monkeypatch.setenv("API_TOKEN", "hush")
    monkeypatch.setenv("HTTPS_PROXY", "http://me:hush@localhost:1")
    seen = project.machine.root / "seen"
    tie(project, check=f"env > {seen}", env={"MODE": "test"})
    assert "MODE=test" in seen.read_text()
    assert [it for it in (str(project.root), str(outside), "hush", ".:") if it in seen.read_text()] == []


def test_an_editable_install_in_the_users_home_is_not_imported(project):
    write(os.environ["HOME"], {".local/lib/python3.12/site-packages/shop.pth": f"{project.root}\n"})
    assert tie(project).repo.env["PYTHONNOUSERSITE"] == "1"


def test_nothing_that_one_check_has_done_is_there_for_the_next(project):
    is_clean = 'test -z "$(git status --porcelain --ignored)"'
    mess = "mkdir -p build/in && touch build/in/x left && chmod 500 build/in && git init -q nested && echo x >> a.txt"
    tie(project, check=f"{is_clean} && {mess} && rm b.txt")
    assert land(project.member("ana"), project.worker("bo"), {"new.txt": "new"}).returns == 0
    assert project.git("diff", "--name-only", "HEAD", project.branch) == "new.txt"


def test_the_setups_folders_stay_but_not_what_a_check_has_put_in_them(project):
    setup = f"mkdir -p log build/deep/empty && touch build/deep/lib && echo ran >> {project.machine.root}/runs"
    found = "$(find log build | sort | xargs)"
    is_as_made = f'test "{found}" = "build build/deep build/deep/empty build/deep/lib log"'
    for _ in range(2):
        tie(project, setup=setup, check=f"{is_as_made} && touch log/left build/deep/left build/deep/empty/left")
    assert (project.machine.root / "runs").read_text() == "ran\n"


def test_an_ignored_file_of_the_workers_does_not_help_its_change_to_pass(project):
    tie(project, check="test ! -f new.txt || test -f build/needed")
    ana, bo = project.member("ana"), project.worker("bo")
    task = begin(ana, bo)
    bo.answer(task, {"new.txt": "new", "build/needed": "here"})
    assert "The check exited with status 1" in bo.take(task).text


@pytest.mark.parametrize("detaches", [False, True])
def test_a_server_that_a_check_leaves_is_stopped(project, detaches):
    pid_file = project.machine.root / "pid"
    start = f"import subprocess; print(subprocess.Popen(['sleep', '600'], start_new_session={detaches}).pid)"
    tie(project, check=f'{sys.executable} -c "{start}" > {pid_file}')
    until(lambda: has_ended(pid_file), "the server to end")


def test_a_check_that_hangs_runs_out_of_time_and_reads_no_input(project):
    tie(project, check="cat")
    with pytest.raises(Refused, match="ran out of time"):
        tie(project, check="trap '' TERM; sleep 600", check_seconds=0.2)


def test_a_flood_of_output_keeps_its_start_and_its_end(project):
    tie(project)
    with pytest.raises(Refused, match=r"last$") as refusal:
        tie(project, check=f"echo first; yes | head -c {5 * limits.CHECK_LOG_BYTES}; printf '\\377last'; false")
    assert len(refusal.value.message) < 3_000
    (log,) = Path(project.machine.team_home).rglob(".logs/*.log")
    assert log.read_bytes().startswith(b"first") and log.stat().st_size < 3 * limits.CHECK_LOG_BYTES
