"""Starting a team afresh, bringing an archive back, and deleting either: a refusal changes nothing."""

import os
import select
import shutil
import sys
import time
from contextlib import closing, contextmanager

import apsw
import pytest

from demo.sandbox import until
from rig.machines import Machine
from rig.sandbox import POWERLESS
from teammates import Member, Refused, Team
from teammates.commands.context import Context
from teammates.commands.preparing import preparing
from teammates.net import settings

KILLED_AT_A_RENAME = """
import os, sys
from teammates import cli
left, rename = int(sys.argv[1]), os.rename
def dying(*paths):
    global left
    rename(*paths)
    if (left := left - 1) == 0:
        os.kill(os.getpid(), 9)
os.rename = dying
sys.exit(cli.run(sys.argv[2:]))
"""


@contextmanager
def machine(*mail):
    with closing(Machine("t")) as it:
        with Member("bo", "t", home=it.team_home) as bo:
            for body in mail:
                bo.tell("bo", body)
        yield it


@pytest.fixture
def here():
    with machine("old") as it:
        yield it


@pytest.fixture
def archive(here):
    """The name of an archive that holds "old", of a team that now holds "new"."""
    with Team("t", here.team_home) as team:
        path = team.archive()
    with Member("bo", "t", home=here.team_home) as bo:
        bo.tell("bo", "new")
    return os.path.basename(path)


def mail(root):
    with Team(root.name, root.parent) as team:
        team.engine.starts_link = False
        return [it.body for it in team.history()]


def stores(machine):
    """The mail of each team and archive."""
    roots = [it.parent for it in machine.team_home.rglob("team.db") if not it.parent.name.startswith(".")]
    return sorted(("archive" if root.parent.name == ".archive" else root.name, mail(root)) for root in roots)


def text(machine, *words):
    done = machine.run(["team", *words])
    assert done.returncode == 0, done.stderr
    return done.stdout


def spoil(root, fault):
    change = "DELETE FROM settings" if fault == "settings" else "PRAGMA user_version = 99"
    with closing(apsw.Connection(str(root / "team.db"))) as db:
        db.execute(f"{change}; PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    if fault == "damaged":
        (root / "team.db").write_bytes(b"garbage!" * 1000)


def dead_invite(team):
    return settings.write_invite(settings.NetworkSettings(team, settings.new_token()), ["127.0.0.1:9"])


def start_network(machine):
    return machine.team("net", "start", "--listen", "127.0.0.1:0")["invite"]


# join --new


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["--label", "a/b"], 3),
        (["--about", "x" * 100_000], 3),
        (["--about", "\udcff"], 3),
        (["--as", "a,b"], 3),
        (["--persona", "missing.yaml"], 3),
        (["--invite", "nonsense"], 2),
        (["--seeds", "127.0.0.1:9"], 2),
        (["--invite", dead_invite("t")], 1),
    ],
    ids=["label", "long about", "about", "name", "persona", "invite", "no token", "unreachable"],
)
@pytest.mark.network
def test_a_refused_join_with_new_changes_nothing(here, words, status):
    here.team("join", "--new", *words, status=status)
    assert stores(here) == [("t", ["old"])] and not (here.net / "settings.json").exists()
    assert not list(here.team_home.glob(".archive/*")) and not here.link()


@pytest.mark.network
def test_a_refused_join_leaves_no_second_team(here):
    del here.env["TEAM_CHANNEL"]
    here.team("join", "--team", "other", "--label", "a/b", status=3)
    here.team("join", "--new", "--invite", dead_invite("other"), status=1)
    assert os.listdir(here.team_home) == ["t"] and stores(here) == [("t", ["old"])]


@pytest.mark.network
def test_new_with_an_invite_means_the_invites_team(here):
    with machine("unrelated") as there:
        (there.team_home / "t").rename(there.team_home / "own")
        del there.env["TEAM_CHANNEL"]
        assert there.team("join", "--new", "--invite", "-", input=start_network(here))["team"] == "t"
        assert stores(there) == [("own", ["unrelated"]), ("t", [])]


@pytest.mark.network
def test_a_join_that_is_refused_after_it_has_connected_puts_the_team_and_its_settings_back(here):
    with machine("mine") as there:
        start_network(there)
        there.team("net", "stop")
        before = (there.net / "settings.json").read_bytes()
        error = there.team("join", "--new", "--as", "bo", "--invite", start_network(here), status=3)["error"]
        assert error["code"] == "name_taken" and stores(there) == [("t", ["mine"])] and not there.link()
        assert (there.net / "settings.json").read_bytes() == before


def test_mail_that_was_accepted_during_a_refused_join_is_kept(here):
    with closing(Context("cli", "t", home=here.team_home)) as ctx, pytest.raises(Refused), preparing(ctx, new=True):
        with Member("cy", "t", home=here.team_home) as cy:
            cy.tell("cy", "meanwhile")
        raise Refused("name_taken", "No.")
    assert stores(here) == [("archive", ["meanwhile"]), ("t", ["old"])]


@pytest.mark.network
def test_new_says_that_the_network_is_off(here):
    assert "network" not in text(here, "join", "--new")
    start_network(here)
    here.team("net", "stop")
    assert "The network is off. To turn it on: team --team t net start\n" in text(here, "join", "--new")


@pytest.mark.network
def test_pause_and_resume_name_the_machines_that_cannot_hear(here):
    with closing(Machine("t")) as there:
        there.team("join", "--invite", start_network(here), "--as", "cy")
        here.knows("cy")
        name = here.team("net", "status")["machines"][0]["name"]
        assert here.team("pause") == {"paused": True, "unreachable": []}
        there.team("net", "stop")
        until(lambda: here.team("resume") == {"paused": False, "unreachable": [name]})
        assert f"Cannot reach {name} right now. Members there go on until they hear." in text(here, "pause")
        assert "until they hear" in text(here, "resume")


# restore


@pytest.mark.parametrize("by", ["name", "path"])
@pytest.mark.network
def test_restore_swaps_the_archive_with_the_team_and_leaves_the_key(here, archive, by):
    start_network(here)
    here.team("net", "stop")
    key = (here.net / "machine.json").read_bytes()
    done = here.team("restore", archive if by == "name" else f"home/.teammates/.archive/{archive}/")
    assert (done["team"], done["root"]) == ("t", str(here.net.parent))
    assert stores(here) == [("archive", ["new"]), ("t", ["old"])]
    assert (here.net / "machine.json").read_bytes() == key and not list(here.team_home.glob(".archive/*/net"))
    said = text(here, "restore", done["archived"])
    assert "until now is archived in" in said and "net start" in said and mail(here.net.parent) == ["new"]


def test_restore_brings_back_a_deleted_team_whatever_team_is_chosen(here, archive):
    assert here.team("delete", "t", "--yes")["archives"] == [f"{here.team_home}/.archive/{archive}"]
    assert here.team("restore", archive, "--team", "other", status=3)["error"]["code"] == "wrong_team"
    assert here.team("restore", archive, env={"TEAM_CHANNEL": "other"})["archived"] is None
    assert stores(here) == [("t", ["old"])]


def test_restore_copies_a_folder_that_lies_elsewhere(here):
    (here.root / "file").write_text("attached")
    id = here.team("tell", "bo", "with a file", "--attach", "file")["id"]
    shutil.copytree(here.net.parent, here.root / "backup")
    here.team("tell", "bo", "later")
    here.team("restore", "backup", "--team", "t")
    assert mail(here.net.parent) == mail(here.root / "backup") == ["old", "with a file"]
    assert here.run(["cat", here.team("show", id)["attachments"][0]["path"]]).stdout == "attached"


@pytest.mark.network
def test_a_backup_that_is_read_only_is_restored_as_a_team_that_is_not(here):
    (here.root / "file").write_text("attached")
    here.team("tell", "bo", "with a file", "--attach", "file")
    shutil.copytree(here.net.parent, here.root / "backup")
    here.run(["chmod", "-R", "a-w", "backup"])
    for words in (["restore", "backup", "--team", "t"], ["tell", "bo", "later", "--attach", "backup/team.db"]):
        assert here.run([*POWERLESS, "team", *words]).returncode == 0
    assert mail(here.net.parent) == ["old", "with a file", "later"]
    assert not any(path.stat().st_mode & 0o222 for path in (here.net.parent / "files").rglob("file"))


@pytest.mark.network
def test_an_archive_that_is_read_only_is_called_so(here, archive):
    here.run(["chmod", "-R", "a-w", str(here.team_home / ".archive" / archive)])
    assert "it is read-only here" in here.run([*POWERLESS, "team", "delete", archive, "--yes"]).stderr


def test_restore_takes_only_an_archive(here, archive):
    for given in ("t", "", "..", str(here.net.parent), "missing"):
        assert here.team("restore", given, status=3)["error"]["choices"] == [archive]
    assert stores(here) == [("archive", ["old"]), ("t", ["new"])]


@pytest.mark.parametrize("renames", [1, 2, 3])
def test_a_restore_that_is_killed_loses_nothing_and_can_be_run_again(here, archive, renames):
    here.net.mkdir()
    (here.net / "machine.json").write_text("key")
    assert here.run([sys.executable, "-c", KILLED_AT_A_RENAME, renames, "restore", archive]).returncode == -9
    assert sorted(bodies for _, bodies in stores(here)) == [["new"], ["old"]]
    if not here.net.parent.exists():
        here.team("restore", archive)
    assert stores(here) == [("archive", ["new"]), ("t", ["old"])] and (here.net / "machine.json").read_text() == "key"


# delete


def test_delete_only_says_what_would_go_until_told(here, archive):
    assert "Would delete the team t" in (said := text(here, "delete", "T")) and "Next: team delete t --yes" in said
    assert here.team("delete", archive)["deleted"] is False and len(stores(here)) == 2
    assert here.team("delete", archive, "--yes")["archived"] and stores(here) == [("t", ["new"])]
    assert here.team("delete", "t", "--yes")["deleted"]
    assert [it.name for it in here.team_home.rglob("*")] == [".archive"]


def test_a_name_is_never_a_path(here, archive):
    outside = here.root / "outside"
    shutil.copytree(here.net.parent, outside)
    (here.team_home / "link").symlink_to(outside)
    (here.team_home / "plain").mkdir()
    names = ["", ".", "..", "t/", "./t", "t/files", "*", ".archive", f".archive/{archive}", "../../outside", outside]
    for name in (*names, "link", "plain"):
        here.team("delete", name, "--yes", status=3)
    assert len(stores(here)) == 2
    (here.net.parent / "files/link").symlink_to(outside)
    here.team("delete", "t", "--yes")
    assert mail(outside) == ["new"] and (here.team_home / "plain").exists()


def test_a_delete_that_is_killed_leaves_no_half_team_and_the_next_one_finishes_it(here):
    here.team("join", "--team", "other")
    assert here.run([sys.executable, "-c", KILLED_AT_A_RENAME, 1, "delete", "t", "--yes"]).returncode == -9
    assert [it["name"] for it in here.team("teams")] == ["other"]
    here.team("delete", "other", "--yes")
    assert os.listdir(here.team_home) == []


# Both


@pytest.mark.network
def test_neither_touches_a_team_with_anything_live(here, archive):
    def refusals():
        commands = (["delete", "t", "--yes"], ["restore", archive])
        errors = [here.team(*words, status=3)["error"] for words in commands]
        assert {it["code"] for it in errors} == {"team_live"}
        return [it["message"] for it in errors] + [text(here, "delete", "t")]

    with Member("bo", "t", home=here.team_home) as bo:
        bo.recv(0)
        assert all(f"bo (process {os.getpid()})" in it and "down" in it for it in refusals())
    start_network(here)
    assert all("the link: run `team --team t net stop`" in it for it in refusals())
    here.team("net", "stop")
    here.team("amq", "start", "--root", "mail")
    try:
        assert all("the AMQ bridge: run `team --team t amq stop`" in it for it in refusals())
    finally:
        here.team("amq", "stop")
    assert stores(here) == [("archive", ["old"]), ("t", ["new"])]


@pytest.mark.parametrize("fault", ["damaged", "newer", "settings"])
def test_both_work_on_a_store_that_cannot_be_read_unless_a_process_waits_there(here, archive, fault):
    with Team("t", here.team_home) as team:
        bell = team.engine.bell()
    spoil(here.net.parent, fault)
    before = (here.net.parent / "team.db").read_bytes()
    with closing(bell):
        assert f"process {os.getpid()}" in here.team("delete", "t", "--yes", status=3)["error"]["message"]
        here.team("restore", archive, status=3)
    spoiled = here.team("restore", archive)["archived"]
    assert mail(here.net.parent) == ["old"]
    assert fault in text(here, "restore", spoiled) and (here.net.parent / "team.db").read_bytes() == before
    assert here.team("delete", "t", "--yes")["problem"] and stores(here) == [("archive", ["old"])]


@pytest.mark.parametrize("words", [["roster"], ["tell", "bo", "hello"]])
def test_a_store_that_has_lost_its_settings_is_called_damaged(here, words):
    spoil(here.net.parent, "settings")
    assert here.team(*words, status=1)["error"]["code"] == "damaged"


def test_an_archive_whose_return_cannot_be_noted_stays_where_it_is(here, archive):
    lock = here.team_home / ".archive" / archive / "lock"
    lock.unlink()
    lock.symlink_to(lock)
    assert here.team("restore", archive, status=1)["error"]["code"] == "io"
    lock.unlink()
    assert stores(here) == [("archive", ["old"]), ("t", ["new"])]


@pytest.mark.parametrize("command", ["delete", "restore"])
def test_whoever_watches_a_team_is_woken_when_it_goes(here, archive, command):
    with Team("t", here.team_home) as team:
        bell = team.listen()
        bell.drain()
        here.team(*(["delete", "t", "--yes"] if command == "delete" else ["restore", archive]))
        assert select.select([bell], [], [], 0)[0]


@pytest.mark.parametrize("reads", [0, 1, 250])
def test_time_in_an_archive_counts_towards_no_time_out(here, reads):
    with Team("t", here.team_home, clock=lambda: time.time() - 3 * 86_400) as team:
        task = Member("ana", team).ask("bo", "Build it", "task")
        path = team.archive()
    with Team(os.path.basename(path), os.path.dirname(path)) as archived:
        assert archived.show(task.id).receipts["bo"].state == "queued"
        for _ in range(reads):  # each is an entry in the log
            Member("bo", archived, join=False).inbox()
    here.team("restore", path)
    assert here.team("show", task.id)["receipts"]["bo"]["state"] == "queued"
    with Team("t", here.team_home, clock=lambda: time.time() + 2 * 86_400) as team:
        assert team.show(task.id).receipts["bo"].state == "timed_out"
