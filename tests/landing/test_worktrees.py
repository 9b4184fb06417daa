"""A worktree follows its tasks, holds any file, and is mended when it is harmed."""

import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from demo.sandbox import until
from landing.steps import begin, finish, land
from rig.project import SOON, write
from teammates import Refused, TeamError
from teammates.api.agent import Agent
from teammates.commands import tools
from teammates.commands.context import Context

ODD = ["a b", "line\nbreak", "-rf", "--help", ":colon", ":(top)x", "*", "[a]?", 'q"\\', "é", "tab\t", "\udcff\udcfe"]


def test_an_idle_worker_begins_on_what_its_task_waited_for(tied, ana, bo, cy):
    first = begin(ana, cy)
    second = ana.ask("bo", "Then", "task", after=[first.id])
    assert bo.member.recv(0) is None
    landed = finish(ana, cy, first, {"cy.txt": "cy"})
    bo.take(second)
    assert bo.read("cy.txt") == "cy"
    assert finish(ana, bo, second, {"bo.txt": "bo"}).base == landed.commit


def test_scraps_of_a_task_stay_on_its_branch_through_a_restart(tied, ana, bo):
    first = begin(ana, bo)
    bo.answer(first, {"one.txt": "1"})
    write(bo.folder, {"scrap.txt": "scrap", "a.txt": "scrap"})
    ana.wait(first.id, SOON)
    bo.crash()
    assert land(ana, tied.worker("bo"), {"two.txt": "2"}).files == ("two.txt",)
    assert (tied.landed("scrap.txt"), tied.landed("scrap.txt", f"team/t/task-{first.id}")) == (None, "scrap")


def test_a_question_switches_nothing(ana, bo):
    task = begin(ana, bo)
    write(bo.folder, {"half.txt": "half"})
    question = ana.ask("bo", "How far?", priority="urgent")
    bo.take(task)  # a reminder, as asking for mail has ended the run
    bo.answer(task, kind="update")
    bo.take(question)
    assert bo.read("half.txt") == "half"
    bo.answer(question)
    assert finish(ana, bo, task).files == ("half.txt",)


def test_a_task_is_not_handed_over_if_the_folder_cannot_be_switched(tied, ana, bo):
    task = ana.ask("bo", "Do it", "task")
    tied.git("branch", f"team/t/task-{task.id}/in-the-way")
    assert bo.member.recv(0) is None
    assert "in-the-way" in until(tied.told_human)[0]
    tied.git("branch", "-D", f"team/t/task-{task.id}/in-the-way")
    bo.take(task)


@pytest.mark.linux
def test_files_of_any_name_land_and_are_deleted(tied, ana, bo):
    def names():
        return set(tied.git("ls-tree", "-rz", "--name-only", tied.branch).split("\0"))

    files = dict.fromkeys(ODD, "odd")
    task = begin(ana, bo)
    write(bo.folder, files | {".gitignore": "other\n"})
    assert "+odd" in tied.run("diff", task.id)["diff"]
    assert finish(ana, bo, task).file_count == len(ODD) + 1
    assert names() >= set(ODD)
    land(ana, bo, dict.fromkeys(ODD))
    assert not names() & set(ODD)


@pytest.mark.linux
def test_conflicts_are_found_in_files_of_any_name(ana, bo, cy):
    task = begin(ana, bo)
    land(ana, cy, dict.fromkeys(ODD, "cy\n"))
    bo.answer(task, dict.fromkeys(ODD, "bo\n"))
    bo.take(task)
    bo.answer(task, dict.fromkeys(ODD[:-1], "both\n"))
    assert "markers of a conflict are still in" in bo.take(task).text
    finish(ana, bo, task, {ODD[-1]: "both\n"})


def test_a_path_may_become_a_folder_a_link_or_a_program(tied, ana, bo):
    land(ana, bo, {"to-link/x": "x", "to-file/x": "x", "real/x": "y"})
    task = begin(ana, bo)
    shutil.rmtree(bo.folder / "to-link")
    shutil.rmtree(bo.folder / "to-file")
    (bo.folder / "to-link").symlink_to("real")
    (bo.folder / "dangling").symlink_to("nowhere")
    (bo.folder / "b.txt").chmod(0o755)
    os.mkfifo(bo.folder / "pipe")
    finish(ana, bo, task, {"a.txt": None, "a.txt/inner": "in", "to-file": "file"})
    assert tied.git("ls-tree", "-r", "--format=%(objectmode) %(path)", tied.branch).splitlines()[1:] == [
        "100644 a.txt/inner",
        "100755 b.txt",
        "120000 dangling",
        "100644 real/x",
        "100644 to-file",
        "120000 to-link",
    ]


def test_odd_names_and_texts_become_no_ref_option_or_command(tied, ana):
    text = "--output=made $(touch made) `touch made`\n\nTeam-Task: 0123456789abcdef"
    for number, name in enumerate(["-b o.lock", "-b:o.lock", "<..>", "博~^"]):
        worker = tied.worker(name)
        task = begin(ana, worker, text)
        finish(ana, worker, task, {f"{number}.txt": name})
        assert tied.git("log", "-1", "--format=%(trailers:key=Team-Task,valueonly)", tied.branch) == task.id
    assert list(tied.machine.root.rglob("made")) == []


def test_changelogs_merge_by_union(tied, ana, bo, cy):
    land(ana, cy, {"docs/CHANGELOG.md": "# Changes\n"})
    task = begin(ana, bo)
    land(ana, cy, {"docs/CHANGELOG.md": "# Changes\n- cy\n"})
    assert finish(ana, bo, task, {"docs/CHANGELOG.md": "# Changes\n- bo\n"}).returns == 0
    assert sorted(tied.landed("docs/CHANGELOG.md").splitlines()) == ["# Changes", "- bo", "- cy"]


@pytest.mark.long_repeats
@pytest.mark.parametrize("name", ["CHANGELOG.md", "words.list"])
def test_a_union_never_brings_back_a_deleted_line(tied, ana, bo, cy, name):
    tied.commit({".gitattributes": "*.list merge=union\n", name: "Log\n- foo\n=======\n"})
    tied.tie()
    task = begin(ana, bo)
    land(ana, cy, {name: "Log\n- foo\n=======\n- bar\n"})
    bo.answer(task, {name: "Log\n- foo\n"})
    assert bo.take(task).message.change.conflicts == (name,)
    assert "^{/yours}" in bo.read(name)
    finish(ana, bo, task, {name: "Log\n- foo\n- bar\n"})


# Harm


@pytest.mark.parametrize("since", [{}, {"new.txt": "new"}], ids=["gone", "written to again"])
def test_a_deleted_folder_is_made_again_and_proposes_no_deletion(tied, ana, bo, since):
    task = begin(ana, bo)
    shutil.rmtree(bo.folder)
    with pytest.raises(Refused, match="had been deleted"):
        bo.answer(task, since)
    assert finish(ana, bo, task, {"more.txt": "more"}).files == ("more.txt", *since)


def test_a_folder_that_is_deleted_between_tasks_is_made_again(tied, ana, bo):
    shutil.rmtree(bo.folder)
    tied.git("worktree", "prune")
    assert land(ana, bo, {"new.txt": "new"}).files == ("new.txt",)


def test_a_folder_that_git_has_forgotten_keeps_its_work(tied, ana, bo):
    task = begin(ana, bo)
    shutil.rmtree(tied.root / ".git/worktrees")
    assert finish(ana, bo, task, {"new.txt": "new"}).files == ("new.txt",)
    assert tied.git("status", "--porcelain", cwd=bo.folder) == ""


def test_a_commit_that_finds_no_room_is_an_error_and_can_be_tried_again(tied, ana, bo, monkeypatch):
    task = begin(ana, bo)
    cramped = tied.machine.folder("cramped") / "git"
    cramped.write_text(f'#!/bin/sh\nulimit -f 100\nexec {shutil.which("git")} "$@"\n')
    cramped.chmod(0o755)
    monkeypatch.setenv("PATH", str(cramped.parent), prepend=os.pathsep)
    with pytest.raises(TeamError, match="could not be committed, so nothing was sent"):
        bo.answer(task, {"big.bin": os.urandom(1 << 20)})
    cramped.unlink()
    assert finish(ana, bo, task).files == ("big.bin",)


# Locks


def test_ten_members_get_worktrees_at_once(tied):
    names = [f"m{number}" for number in range(10)]
    members = [tied.member(name, join=False) for name in names]
    with ThreadPoolExecutor(len(names)) as pool:
        folders = list(pool.map(lambda member: member.join(worktree=True).folder, members))
    assert [tied.git("branch", "--show-current", cwd=it) for it in folders] == [f"team/t/member-{it}" for it in names]
    assert tied.branches() == ["main", "team/t/main", *(f"team/t/member-{name}" for name in names)]


def test_a_live_gits_lock_is_named_and_left_and_a_brief_one_is_waited_out(tied, ana, bo):
    task = begin(ana, bo)
    branch = f"refs/heads/team/t/task-{task.id}"
    lock = tied.root / f".git/{branch}.lock"
    holder = tied.machine.spawn(["git", "update-ref", "--stdin"], cwd=tied.root, stdin=subprocess.PIPE)
    holder.stdin.write(f"start\nupdate {branch} HEAD\nprepare\n".encode())
    holder.stdin.flush()
    until(lock.exists)
    with pytest.raises(TeamError, match=f"could not be committed.*{lock.name}"):
        bo.answer(task, {"new.txt": "new"})
    assert lock.exists()
    threading.Timer(0.3, holder.stdin.close).start()
    assert finish(ana, bo, task).files == ("new.txt",)


def test_locks_that_were_left_at_a_power_cut_are_cleared(tied, ana, bo):
    task = begin(ana, bo)
    locks = [tied.root / f".git/refs/heads/{branch}.lock" for branch in (f"team/t/task-{task.id}", tied.branch)]
    for lock in locks:
        lock.touch()
        os.utime(lock, (0, 0))
    bo.answer(task, {"new.txt": "new"})
    assert ana.wait(task.id, 60).change.landed
    assert not any(lock.exists() for lock in locks)


def test_a_models_roster_says_what_the_others_are_editing(tied, ana, bo, cy):
    begin(ana, bo)
    write(bo.folder, {"a.txt": "changed"})
    with Agent("cy", tied.open(), cy.folder) as reader:
        text = tools.call(Context("tool", member=reader), "team_roster", {}).text
    assert "in a worktree, editing a.txt" in text
    assert str(tied.machine.root) not in text
