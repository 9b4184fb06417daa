"""Each worktree gets its copies and its setup, and none of that is ever committed."""

import pytest

from demo.sandbox import until
from landing.steps import begin, finish, land, paths_ever_committed
from rig.project import SOON, write
from teammates import TeamError


def pair(project):
    return project.member("ana"), project.worker("bo")


def test_worktreeinclude_is_read_as_people_save_it(project):
    write(project.root, {".env": "KEY", "build/lib/x": "x", "other": "o"})
    write(project.root, {".worktreeinclude": "\ufeff.env \r\n# other\r\n\r\nbuild/\r\n"})
    project.tie("--check", "test -f .env -a -f build/lib/x")
    bo = project.worker("bo")
    assert (bo.read(".env"), bo.read("build/lib/x"), bo.read("other")) == ("KEY", "x", None)


def test_copies_follow_the_user_when_the_team_is_tied_again(project):
    write(project.root, {".env": "old"})
    project.tie("--copy", ".env")
    ana, bo = pair(project)
    write(project.root, {".env": "newer", "api/.env": "api"})
    project.tie()
    task = begin(ana, bo)
    assert (bo.read(".env"), bo.read("api/.env")) == ("newer", "api")
    assert finish(ana, bo, task, {"api/main.txt": "new"}).files == ("api/main.txt",)
    project.tie("--copy", "")
    begin(ana, bo)
    assert (bo.read(".env"), bo.read("api/.env"), bo.read("api/main.txt")) == (None, None, "new")


@pytest.mark.long_repeats
@pytest.mark.parametrize("commits", [False, True], ids=["by us", "by its worker"])
def test_no_copy_litter_or_ignored_file_is_committed_whatever_the_rules_now_say(project, commits):
    write(project.root, {".env": "KEY", "local [1].cfg": "KEY"})
    project.tie("--copy", ".env", "--copy", "*.cfg", "--setup", "mkdir -p deps && cd deps && touch $(seq 301)")
    ana, bo = pair(project)
    task = begin(ana, bo)
    litter = {".claude/settings.local.json": "{}", "build/out": "out", "deps/more": "more"}
    write(bo.folder, litter | {".gitignore": "!.env\n", "new.txt": "new"})
    if commits:
        project.git("add", "-Af", cwd=bo.folder)
        project.git("commit", "-m", "All", cwd=bo.folder)
    bo.member.ask("human", "Is this right?", "review")  # which saves half-done work
    allowed = {".gitignore", "a.txt", "b.txt", "new.txt"}
    assert paths_ever_committed(project) == allowed
    finish(ana, bo, task)
    land(ana, bo, {"new.txt": "newer"})
    assert paths_ever_committed(project) == allowed


@pytest.fixture
def remote(project):
    folder = project.machine.root / "remote"
    project.git("init", "--bare", str(folder))
    project.git("remote", "add", "origin", str(folder))
    return folder


def test_a_key_that_was_taken_out_is_not_pushed_with_the_history(project, remote):
    project.tie("--remote", "origin")
    ana, bo = pair(project)
    begin(ana, bo)
    write(bo.folder, {"id_rsa": "KEY", "half.txt": "half"})
    with pytest.raises(TeamError, match="Take that out first"):
        bo.member.ask("human", "Is this right?", "review")
    write(bo.folder, {"id_rsa": None})
    bo.member.ask("human", "Is this right?", "review")
    pushed = project.git("log", "--all", "--format=", "--name-only", cwd=remote).split()
    assert "half.txt" in pushed and "id_rsa" not in pushed


def test_the_user_is_told_that_large_file_storage_is_not_pushed(project, remote):
    project.commit({".gitattributes": "*.psd filter=lfs\n"})
    assert "git lfs push origin" in project.tie("--remote", "origin")["remarks"][-1]


def test_a_copy_is_not_pushed(project, remote):
    write(project.root, {".env": "KEY"})
    project.tie("--copy", ".env", "--remote", "origin")
    ana, bo = pair(project)
    task = begin(ana, bo)
    bo.answer(task, {".gitignore": "", "half.txt": "half"}, "reject")
    pushed = project.git("log", "--all", "--format=", "--name-only", cwd=remote).split()
    assert "half.txt" in pushed and ".env" not in pushed


@pytest.mark.long_repeats
@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"id_rsa": "x"}, "private key: id_rsa"),
        ({"b.txt": "-----BEGIN EC PRIVATE" + " KEY-----\n"}, "private key: b.txt"),
        ({"huge": bytes((10 << 20) + 1)}, "over 10 MiB: huge"),
        ({"team.yaml": "check: 'true'\n"}, "changes team.yaml"),
    ],
    ids=["key file", "key text", "huge", "settings"],
)
def test_a_key_a_huge_file_or_the_settings_wait_for_the_human(tied, ana, bo, files, words):
    start = tied.tip
    task = begin(ana, bo)
    bo.answer(task, files)
    tied.reaches(task, "in_review")
    (review,) = tied.run("pending")
    assert words in review["body"] and tied.tip == start


def test_the_setup_runs_once_in_each_folder_and_again_for_a_new_lock_file(project):
    project.commit({"deps.lock": "1\n"})
    setup = "mkdir -p build; cat deps.lock >> build/runs; cp deps.lock build/installed"
    project.tie("--setup", setup, "--check", "cmp deps.lock build/installed")
    ana, bo = pair(project)
    land(ana, bo, {"new.txt": "new"})
    assert land(ana, bo, {"deps.lock": "2\n"}).returns == 0
    begin(ana, bo)
    assert bo.read("build/runs") == "1\n2\n"


def test_a_failed_setup_reaches_the_human_and_is_tried_again(project):
    mended = project.machine.root / "mended"
    project.tie("--setup", f"touch half; test -f {mended} || {{ echo no network; false; }}")
    ana = project.member("ana")
    with project.member("bo", join=False) as unready:
        with pytest.raises(TeamError, match="no network"):
            unready.join(worktree=True)
        task = ana.ask("bo", "Do it", "task")
        assert unready.recv(0) is None
        assert "no network" in until(project.told_human, timeout=10)[0]
    mended.touch()
    bo = project.worker("bo")
    bo.take(task)
    assert finish(ana, bo, task, {"new.txt": "new"}).files == ("new.txt",)


def test_work_that_breaks_the_setup_goes_back_to_its_worker(project):
    project.tie("--setup", "! grep -s BAD deps.lock", "--check", "true")
    ana, bo = pair(project)
    task = begin(ana, bo)
    bo.answer(task, {"deps.lock": "BAD"})
    assert "the setup exited with status 1" in bo.take(task).text
    finish(ana, bo, task, {"deps.lock": "good"})


def test_each_folder_keeps_its_own_slot_and_what_the_setup_adds_to_a_copy(project):
    write(project.root, {".env": "KEY\n"})
    check = 'test "$(cat .env)" = "KEY\n$TEAM_SLOT"'
    project.tie("--copy", ".env", "--setup", "echo $TEAM_SLOT >> .env", "--check", check)
    (ana, bo), cy = pair(project), project.worker("cy")
    assert land(ana, bo, {"new.txt": "new"}).returns == 0
    begin(ana, bo)
    assert (bo.read(".env"), cy.read(".env")) == ("KEY\n2\n", "KEY\n3\n")


def test_a_check_that_spoils_a_copy_or_the_setups_files_does_not_spoil_the_next(project):
    write(project.root, {".env": "KEY"})
    for spoil in ("echo spoiled > .env", "rm -r deps"):
        check = f"grep -q KEY .env && test -f deps/lib && {spoil}"
        project.tie("--copy", ".env", "--setup", "mkdir -p deps; touch deps/lib", "--check", check)
        project.tie()


@pytest.fixture
def with_submodule(project):
    library = project.machine.root / "library"
    project.git("clone", str(project.root), str(library))
    project.git("config", "--global", "protocol.file.allow", "always")
    project.git("submodule", "add", str(library), "lib")
    project.commit({})
    return project


@pytest.mark.long_repeats
@pytest.mark.parametrize("setup", ["", "git submodule update --init"], ids=["empty", "filled"])
def test_an_edit_in_a_submodule_returns_and_is_not_held_against_the_next_task(with_submodule, setup):
    hints = with_submodule.tie("--setup", setup, "--check", "true")["remarks"]
    ana, bo = pair(with_submodule)
    assert bo.read("lib/b.txt") == "bee\n" if setup else "Submodules are empty" in hints[0]
    task = begin(ana, bo)
    bo.answer(task, {"lib/b.txt": "mine"})
    assert "changed submodule: lib" in bo.take(task).text
    bo.answer(task, kind="reject")
    ana.wait(task.id, SOON)
    assert land(ana, bo, {"new.txt": "new"}).files == ("new.txt",)
    assert bo.read("lib/b.txt") == ("bee\n" if setup else None)
