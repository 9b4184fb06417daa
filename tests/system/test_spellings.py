"""On macOS, one file has many spellings."""

from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import apsw
import pytest

from core.probes import refused
from teammates import Team, cli
from teammates.commands.persona import Persona
from teammates.guard import globs
from teammates.launch import up
from teammates.system import disk


@pytest.fixture
def repository(tmp_path, ana, bo):
    (tmp_path / "repo/.git").mkdir(parents=True)
    ana.folder = bo.folder = str(tmp_path / "repo")
    return tmp_path / "repo"


@pytest.mark.parametrize(
    ("claimed", "edited"),
    [("src/App.py", "src/app.py"), ("Src/*.PY", "sRC/a.py"), ("caf\xe9.py", "CAFE\u0301.py"), ("a?.py", "Aß.py")],
)
def test_a_claim_covers_every_spelling(local, ana, bo, repository, claimed, edited):
    assert [claim.glob for claim in ana.claim(claimed)] == [claimed]
    assert bo.check_edit(edited)[0] == "stop"
    with refused(local, "claimed"):
        bo.claim(edited)
    assert [claim.glob for claim in ana.release(edited)] == [claimed]


@pytest.mark.parametrize("claimed", ["a[\xe9\xe8].py", "a[E\u0301x].py"])
def test_brackets_may_hold_any_letter(ana, bo, repository, claimed):
    ana.claim(claimed)
    assert [bo.check_edit(name)[0] for name in ("a\xe9.py", "ae.py")] == ["stop", "free"]


def test_an_accent_still_makes_another_name():
    assert not globs.Comparer().overlap("caf\xe9.py", "cafe.py")


def test_a_release_in_another_spelling_takes_only_that_claim(ana, repository):
    ana.claim("src/**", "src/App.py")
    assert [claim.glob for claim in ana.release("src/app.py")] == ["src/App.py"]


@pytest.mark.parametrize("inodes", ["one", "one for each spelling"])
def test_a_claim_stops_an_edit_in_another_spelling_of_its_tree(
    ana, bo, repository, other_spelling, monkeypatch, inodes
):
    if inodes != "one":
        monkeypatch.setattr("os.path.samefile", lambda *_: False)
    ana.claim("a.py")
    bo.folder = str(other_spelling(repository))
    assert bo.check_edit("a.py")[0] == "stop"


@pytest.mark.linux
def test_two_repositories_that_differ_only_in_case_stay_apart(ana, bo, repository, tmp_path):
    (tmp_path / "REPO/.git").mkdir(parents=True)
    ana.claim("a.py")
    bo.folder = str(tmp_path / "REPO")
    assert bo.check_edit("a.py") == ("free", "")


def test_a_claim_from_before_the_upgrade_covers_every_spelling(local, ana, bo, repository):
    ana.claim("\xc9*.PY")
    migration = next(Path(up.homes.__file__).parent.glob("migrations/*_claim_spellings.sql"))
    with closing(apsw.Connection(f"{local.team.root}/team.db")) as store:
        store.execute("UPDATE claim SET head = '\xc9', tail = '.PY'")
        store.create_scalar_function("key_of", globs.key_of, 1)
        store.execute(migration.read_text())
    assert bo.check_edit("\xe9a.py")[0] == "stop"


def test_a_team_has_one_folder_and_one_name_however_it_is_typed(local, ana, other_spelling):
    """Its processes' marks and its network's keys are made from those."""
    typed = other_spelling(Path(local.team.root)).name
    with Team(typed, local.home) as team:
        assert (team.name, team.root) == (local.team.name, local.team.root)


def test_no_export_goes_into_the_store_by_another_spelling(local, ana, other_spelling, capsys):
    target = other_spelling(Path(local.team.root)) / "team.db"
    assert cli.run(["export", "--output", str(target)]) == 3
    assert "inside the team's store" in capsys.readouterr().err


def test_a_folder_holds_itself_and_what_is_not_yet_in_it_but_not_its_neighbour(tmp_path):
    paths = ("a", "a/b/c", "ab", ".", "a/../b")
    found = [disk.is_inside(f"{tmp_path}/{path}", f"{tmp_path}/a") for path in paths]
    assert found == [True, True, False, False, False]


def test_up_starts_no_second_member_for_another_spelling_of_a_folder(local, repository, other_spelling, monkeypatch):
    running = local.team.profile("ana")._replace(folder=str(repository), status="idle")
    monkeypatch.setattr(up.Startup, "_running_agents", lambda *_: [running])
    wanted = SimpleNamespace(name=None, folder=str(other_spelling(repository)), persona=Persona())
    startup = up.Startup(local.team, [wanted], None, {})
    startup.reserve()
    assert startup.wait_for_members() == ["ana: already running"]
