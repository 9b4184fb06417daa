"""A name from another machine is never a path, on any system."""

import ntpath
import os
from pathlib import Path, PureWindowsPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.local import Wire, breaches
from teammates import Refused, Team
from teammates.launch.log_file import LogFile
from teammates.protocol.names import file_name_of
from teammates.store import home

PATHS = ["..\\..\\x", "a:b", "C:x", "\\\\host\\share", "NUL", "con .txt", "COM1.tar.gz", ".. ", "...", "\\" * 255]
PIECES = st.sampled_from(["/", "\\", ":", ".", " ", "nul", "C", "é" * 60])


def is_one_name(name):
    stays_here = ntpath.dirname(ntpath.normpath(f"team\\{name}")) == "team" and ":" not in name
    is_device = name.partition(".")[0].rstrip().upper() in ("NUL", "CON", "COM1")
    return stays_here and not is_device and name.strip(". ") and PureWindowsPath(name).parts == (name,)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(PIECES, min_size=1, max_size=8).map("".join).filter(lambda name: len(name.encode()) <= 255))
def test_any_name_becomes_one_files_name(name):
    plain = file_name_of(name)
    assert is_one_name(plain) and len(plain.encode()) <= 255 and file_name_of(plain) == plain


def test_ordinary_names_stay_and_odd_ones_keep_their_extension():
    ordinary = ["a b.txt", ".env", "console.log", "é?.md", "Acme Inc."]
    assert list(map(file_name_of, ordinary)) == ordinary
    assert file_name_of("12:30.png").endswith("-12_30.png")
    assert file_name_of("a:b") != file_name_of("a\\b")


def test_attachments_with_such_names_arrive_whole_under_plain_ones(tmp_path):
    for name in PATHS:
        Path(name).write_text(name)
    with Wire.of(tmp_path, 2) as wire:
        ana, bo = wire.a.member("ana"), wire.b.member("bo")
        wire.flush()
        note = ana.tell("bo", "x", attach=PATHS)
        wire.flush()
        files = bo.show(note.id).attachments
        assert [file.name for file in files] == [Path(file.path).read_text() for file in files] == PATHS
        assert all(is_one_name(os.path.basename(file.path)) for file in files)
        assert not breaches(wire.b)


def test_an_attachment_that_an_earlier_version_kept_is_still_found(tmp_path):
    old = tmp_path / "files/1/0/a:b"
    old.parent.mkdir(parents=True)
    old.touch()
    assert home.path_of_attachment(str(tmp_path), "1", 0, "a:b") == str(old)


@pytest.mark.parametrize("name", ["x\\..\\..\\y", "a:b", "nul"])
def test_a_new_team_cannot_have_such_a_name_but_an_old_one_goes_on(tmp_path, name):
    with pytest.raises(Refused, match="not a valid team"):
        Team(name, tmp_path, create=True)
    (tmp_path / name).mkdir()
    assert home.root_of(name, str(tmp_path)) == f"{tmp_path}/{name}"


@pytest.mark.parametrize("name", ["x\\..\\..\\y", "a:b", "nul"])
def test_a_members_log_has_a_plain_name(tmp_path, name):
    log = LogFile(str(tmp_path), name)
    log.make_folder()
    log.add_own_line("started")
    (file,) = (tmp_path / "logs").iterdir()
    assert is_one_name(file.name)
