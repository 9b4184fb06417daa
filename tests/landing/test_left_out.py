"""A file that a worker means to land, and that cannot, is named and kept."""

import pytest

from landing.stepped import small_team
from landing.steps import begin
from rig.project import write


@pytest.fixture
def shop():
    with small_team() as project:
        yield project


def copies(shop, task):
    place = shop.bo.folder.parent / ".left-out" / task.id
    return {str(path.relative_to(place)): path.read_text() for path in place.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("name", "text"), [("a.txt", "one\ntwo\nthree\nfour\n"), ("other.txt", "one\ntwo\nthree\n")])
def test_a_file_that_is_moved_to_an_ignored_folder_with_those_beside_it(shop, name, text):
    task = begin(shop.ana, shop.bo)
    meant = {f"build/web/{name}": text, "build/web/util.js": "code"}
    answer = shop.bo.answer(task, meant | {"a.txt": None, "build/dep/a.txt": "unrelated"})
    assert (answer.change.left_out, copies(shop, task)) == (tuple(meant), meant)


def test_a_file_that_is_staged_even_before_an_earlier_save_but_never_a_copied_one(shop):
    write(shop.root, {".env": "KEY"})
    shop.tie(copy=(".env",), setup="echo made > deps.lock")
    task = begin(shop.ana, shop.bo)
    meant = {"build/core.js": "core", "deps.lock": "edited"}
    write(shop.bo.folder, meant | {"build/junk": "junk", "new.txt": "new"})
    shop.git("add", "-f", ".env", *meant, cwd=shop.bo.folder)
    shop.bo.member.ask("human", "Is this right?", "review")
    assert (shop.bo.answer(task).change.left_out, copies(shop, task)) == (tuple(meant), meant)
    shop.drain()
    assert shop.bo.answer(begin(shop.ana, shop.bo), {"next.txt": "next"}).change.left_out == ()


def test_the_asker_is_told_even_if_nothing_else_has_changed(shop):
    task = begin(shop.ana, shop.bo)
    write(shop.bo.folder, {"build/core.js": "core"})
    shop.git("add", "-f", "build", cwd=shop.bo.folder)
    shop.bo.answer(task)
    assert "build/core.js" in shop.ana.recv(0).text
