"""A worktree needs more than git gives it: copies of some of the user's files, and what the setup command makes."""

import hashlib
import json
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path

from teammates.git import files, reading, running
from teammates.git.command import Git
from teammates.git.folder import Folder
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.names import GUARD
from teammates.protocol.repository import Repo

_FILES_ONE_BY_ONE = 300
_INSTALLS_COPY = (
    "installs a copy of the project, which every later check would test in place of the change. "
    "Install it as editable (`pip install -e .`), or in the check itself"
)
# The setup runs again when one of these changes, in any folder.
_LOCK_FILES = (
    *("*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "*.lock.json", "*.lock.hcl", "pylock*.toml"),
    *("npm-shrinkwrap.json", "go.sum", "Package.resolved", "requirements*.txt", "constraints*.txt", ".gitmodules"),
    *("package.json", "pyproject.toml", "pom.xml"),  # many projects have no lock file for these
)


def to_copy(repo: Repo) -> list[str]:
    """The untracked paths of the user's checkout that the patterns match. A folder ends with a slash."""
    if not repo.copy:
        return []
    patterns = [f"--exclude={pattern}" for pattern in repo.copy]
    listed = Git(None, repo.root).fields("ls-files", "-z", "--others", "--ignored", "--directory", *patterns)
    # Git also lists a folder that only holds matches, and then those. Other files in that may be a worker's own.
    found = [path for path, after in pairwise([*listed, ""]) if not (path.endswith("/") and after.startswith(path))]
    if len(found) > limits.COPIED_PATHS:
        problem = f"The patterns to copy match {len(found):,} paths, and the limit is {limits.COPIED_PATHS:,}."
        raise Refused("limit", f"{problem} Name their folders, or have the setup make them.")
    return found


def prepare(folder: Folder, commit: str, log: str) -> running.Result | None:
    """Copy and set up what a folder lacks, once it has been filled from `commit`. Returns a setup that failed."""
    repo = folder.branches.repo
    digest = _digest(folder)
    is_tied_anew = folder.state.tied_at != repo.tied_at
    if is_tied_anew or digest != folder.state.setup:
        _list_copies(folder)
    stale = _not_tracked(folder, [path for path in folder.state.copied if _is_stale(folder, path, is_tied_anew)])
    is_whole = all(os.path.lexists(f"{folder.path}/{path}") for path in folder.state.made)
    if digest == folder.state.setup and is_whole and not stale:
        folder.record(tied_at=repo.tied_at)
        return None
    folder.record(setup=None)
    for path in stale:
        _copy(folder, path)
    if repo.setup:  # also after a new copy, which it may read or add to
        folder.record(is_setting_up=True)
        result = running.run(repo, repo.setup, folder.path, folder.state.slot, log, is_check=False)
        note_what_setup_made(folder)
        folder.fill(commit)  # it may have rewritten a lock file
        if not result.passed:
            return result
        if folder.name == GUARD and _has_installed_copy(folder):
            return result._replace(passed=False, how=_INSTALLS_COPY)
    _note_stamps(folder, stale)
    folder.record(setup=digest, tied_at=repo.tied_at, made=_still_there(folder, folder.state.made))
    return None


def _has_installed_copy(folder: Folder) -> bool:
    """Whether the setup has installed this folder's own Python package as it is now, and not as editable."""
    here = Path(os.path.realpath(folder.path))
    for record in here.glob("*/lib/python*/site-packages/*.dist-info/direct_url.json"):
        with suppress(ValueError):
            source = json.loads(record.read_bytes())
            is_from_here = f"{source.get('url')}/".startswith(f"{here.as_uri()}/")
            if is_from_here and "dir_info" in source and not source["dir_info"].get("editable"):
                return True
    return False


def _digest(folder: Folder) -> str:
    """Of the settings, and of the lock files and submodules that the setup may read."""
    repo = folder.branches.repo
    read: list[str] = []
    if repo.setup:
        read = folder.git.fields("ls-files", "-z", "--stage", "--", *(f":(glob)**/{name}" for name in _LOCK_FILES))
        read += reading.submodules(folder).values()
    return hashlib.sha256(ascii((repo.setup, repo.copy, read)).encode()).hexdigest()


# Copies


def _list_copies(folder: Folder) -> None:
    """A copy that is no longer wanted is deleted, since from now on nothing would keep it out of a commit."""
    wanted = to_copy(folder.branches.repo)
    for path in _not_tracked(folder, [path for path in folder.state.copied if path not in wanted]):
        _, target = _places(folder, path)
        if not _is_behind_link(target):
            files.delete(target)
    folder.record(copied=wanted)


def _is_behind_link(target: str) -> bool:
    """A link that a worker has made must not lead us out of its folder."""
    above = os.path.dirname(target)
    return os.path.realpath(above) != above


def _is_stale(folder: Folder, path: str, is_tied_anew: bool) -> bool:
    """The queue's copy must be as it was made. A member's is its own, until the user changes theirs and ties anew."""
    source, target = _places(folder, path)
    if not os.path.exists(source) or _is_behind_link(target):
        return False
    if not os.path.lexists(target):
        return True
    stamps = folder.state.stamps.get(path)
    if folder.name == GUARD:
        return stamps != [_stamp(source), _stamp(target)]
    return stamps is None or (is_tied_anew and stamps[0] != _stamp(source))


def _places(folder: Folder, path: str) -> tuple[str, str]:
    """Where a path is in the user's checkout, and in the folder."""
    path = path.removesuffix("/")
    return f"{folder.branches.repo.root}/{path}", f"{os.path.realpath(folder.path)}/{path}"


def _stamp(path: str) -> str:
    """It changes when a file does, or any file in a folder."""
    inside = [f"{above}/{name}" for above, _, names in os.walk(path) for name in names]
    found = [os.lstat(it) for it in sorted(inside or [os.path.realpath(path)]) if os.path.lexists(it)]
    return hashlib.sha256(ascii([(it.st_size, it.st_mtime_ns) for it in found]).encode()).hexdigest()[:16]


def _note_stamps(folder: Folder, copied: list[str]) -> None:
    """A member's older copy keeps its stamp, so that a change to its source is still noticed."""
    paths = folder.state.copied if folder.name == GUARD else copied
    stamps = {path: [_stamp(place) for place in _places(folder, path)] for path in paths}
    folder.record(stamps={**folder.state.stamps, **stamps})


def _not_tracked(folder: Folder, paths: list[str]) -> list[str]:
    """A path that was copied may have come to be tracked."""
    tracked = folder.git.fields("--literal-pathspecs", "ls-files", "-z", "--", *paths) if paths else []
    return [path for path in paths if not any(f"{it}/".startswith(path.removesuffix("/") + "/") for it in tracked)]


def _copy(folder: Folder, path: str) -> None:
    source, target = _places(folder, path)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    files.delete(target)
    if os.path.isdir(source):
        shutil.copytree(source, target, symlinks=True)
    else:
        shutil.copy2(source, target)


# What the setup makes


def note_what_setup_made(folder: Folder) -> None:
    """All that is untracked after a setup is its own, even if it was cut short. Work has been saved or put aside."""
    if not folder.state.is_setting_up:
        return
    if folder.name == GUARD:  # its folder is cleaned of ignored files too, so it must know which of those to keep
        untracked, empty = _one_by_one(folder, reading.untracked(folder, "--directory", with_ignored=True))
        folder.record(made_empty=empty)
    else:
        untracked, _ = _one_by_one(folder, reading.untracked(folder, "--directory", "--no-empty-directory"))
    made = [path for path in dict.fromkeys([*folder.state.made, *untracked]) if path not in folder.state.copied]
    folder.record(made=_still_there(folder, made), is_setting_up=False)


def _one_by_one(folder: Folder, paths: list[str]) -> tuple[list[str], list[str]]:
    """These paths with small folders replaced by their files, and the empty folders among them.

    What a check adds to a small folder can then be cleaned away, and what a worker adds can land. A large one would
    take too long, and is the setup's as a whole.
    """
    found: list[str] = []
    empty: list[str] = []
    for path in paths:
        room = _FILES_ONE_BY_ONE - len(found)
        is_opened = path.endswith("/") and path not in folder.state.copied and room > 0
        inside = list(islice(files.leaves(folder.path, path), room)) if is_opened else [path]
        if not is_opened or len(inside) == room or any(".git" in it.split("/") for it in inside):
            found.append(path)
        else:
            found += [it for it in inside if not it.endswith("/")]
            empty += [it for it in inside if it.endswith("/")]
    return found, empty


def _still_there(folder: Folder, paths: Sequence[str]) -> list[str]:
    return [path for path in paths if os.path.lexists(f"{folder.path}/{path}")]
