"""Which paths a claim covers, which claims a release means, and what others are told."""

import pytest

from core.local import logged
from core.probes import refused
from teammates.protocol import limits


@pytest.fixture(autouse=True)
def repository(tmp_path):
    (tmp_path / ".git").mkdir()


def globs(claims):
    return [claim.glob for claim in claims]


def move_to_repository(member, folder, origin):
    (folder / ".git").mkdir(parents=True)
    (folder / ".git/config").write_text(f'[remote "origin"]\nurl = https://example.com/{origin}\n')
    member.folder = str(folder)


def test_a_plain_name_is_taken_for_a_folder_unless_a_file_has_it(ana, tmp_path):
    (tmp_path / "Makefile").touch()
    assert globs(ana.claim("docs", "Makefile", "new.py")) == ["docs/**", "Makefile", "new.py"]


def test_brackets_in_a_name_that_exists_are_part_of_it(ana, bo, tmp_path):
    (tmp_path / "[org]-[repo]").mkdir()
    for name in ("[id].tsx", "[code].tsx", "{a,b}.txt"):
        (tmp_path / name).touch()
    assert globs(ana.claim("[id].tsx", "{a,b}.txt")) == ["[id].tsx", "{a,b}.txt"]
    assert globs(bo.claim("[code].tsx", "[org]-[repo]")) == ["[code].tsx", "[org]-[repo]/**"]
    assert globs(bo.claim("[org]-[repo]/*.{c,h}")) == ["[org]-[repo]/*.c", "[org]-[repo]/*.h"]
    assert [bo.check_edit(name)[0] for name in ("[id].tsx", "d.tsx")] == ["stop", "free"]
    (tmp_path / "[id].tsx").unlink()
    assert globs(ana.release("[id].tsx")) == ["[id].tsx"]


def test_a_release_that_overlaps_everyones_claims_takes_only_ones_own(local, ana, bo, cy):
    ana.claim("a.py"), bo.claim("b.py"), cy.claim("c.py")
    assert globs(bo.release("*.py")) == ["b.py"]
    assert globs(local.human().release("*.py")) == ["a.py", "c.py"]
    assert logged(local, "release") == ["b.py: released", "a.py: broken by the human", "c.py: broken by the human"]


@pytest.mark.parametrize(("typed", "released"), [("src/a.py", "src/a.py"), ("src/b.py", "src/**")])
def test_a_release_takes_the_claim_that_it_spells_or_else_those_that_it_overlaps(ana, typed, released):
    ana.claim("src/**", "src/a.py")
    assert globs(ana.release(typed)) == [released]


def test_a_claim_that_overlaps_several_is_refused_in_the_name_of_the_oldest(local, ana, bo, cy):
    bo.claim("b.py"), ana.claim("a.py")
    with refused(
        local, "claimed", "*.py is not free: bo claimed b.py 0s ago. Ask bo to release it, or work elsewhere."
    ):
        cy.claim("*.py")


@pytest.mark.parametrize(
    ("glob", "shown"),
    [("a b.py", '"a b.py"'), (" a.py", '"a.py"'), ("x" * 220 + ".py", "x" * 200)],
    ids=["a space inside", "a space in front", "long"],
)
def test_a_teammates_glob_is_quoted_if_it_has_spaces_and_cut_if_it_is_long(ana, bo, glob, shown):
    ana.claim(glob)
    text = f"Do not edit {glob}: ana claimed {shown} 0s ago. Ask them to release it, or work elsewhere."
    assert bo.check_edit(glob) == ("stop", text)


@pytest.mark.parametrize("origin", ["app", "lib", "web"])
def test_a_claim_warns_only_in_clones_of_its_own_repository(ana, bo, tmp_path, origin):
    move_to_repository(ana, tmp_path / "one", "lib")
    move_to_repository(bo, tmp_path / "two", origin)
    ana.claim("a.py")
    warning = "Warning: ana claimed a.py 0s ago, in another worktree. Your change to a.py may clash with theirs."
    assert bo.check_edit("a.py") == (("warn", warning) if origin == "lib" else ("free", ""))


def test_looking_up_many_claims_counts_towards_the_limit_on_comparing(local, ana, bo, tmp_path, monkeypatch):
    move_to_repository(ana, tmp_path / "other", "lib")
    ana.claim("*", "?", "a*", "*a", "a")
    monkeypatch.setattr(limits, "GLOB_STEPS", 25)
    assert bo.check_edit("a") == ("free", "")
    monkeypatch.setattr(limits, "GLOB_STEPS", 24)
    with refused(local, "limit"):
        bo.check_edit("a")


def test_looking_up_a_long_path_counts_towards_the_limit_on_comparing(local, bo, monkeypatch):
    monkeypatch.setattr(limits, "GLOB_STEPS", 25)
    assert bo.check_edit("x" * 20) == ("free", "")
    with refused(local, "limit"):
        bo.check_edit("x" * 40)
