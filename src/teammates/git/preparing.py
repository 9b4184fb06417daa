"""A worktree needs more than git gives it: copies of some of the user's files, and what the setup command makes."""

import hashlib
import os
import shutil
from contextlib import suppress

from teammates.git import running
from teammates.git.command import Git
from teammates.git.folder import Folder
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.names import GUARD
from teammates.protocol.repository import Repo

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
    found: list[str] = []
    for path in Git(None, repo.root).fields("ls-files", "-z", "--others", "--ignored", "--directory", *patterns):
        if not (found and found[-1].endswith("/") and path.startswith(found[-1])):
            found.append(path)
    if len(found) > limits.COPIED_PATHS:
        problem = f"The patterns to copy match {len(found):,} paths, and the limit is {limits.COPIED_PATHS:,}."
        raise Refused("limit", f"{problem} Name their folders, or have the setup make them.")
    return found


def prepare(folder: Folder, commit: str, log: str, copy_again: bool = False) -> running.Result | None:
    """Copy and set up what a folder lacks, once it has been filled from `commit`. Returns a setup that failed."""
    repo = folder.branches.repo
    digest = _digest(folder)
    if digest != folder.state.setup:
        folder.record(copied=list(dict.fromkeys([*folder.state.copied, *to_copy(repo)])))
    for path in folder.state.copied:
        if copy_again or not os.path.lexists(f"{folder.path}/{path}"):
            _copy(folder, path)
    if digest != folder.state.setup and repo.setup:
        folder.record(is_setting_up=True, setup=None)
        result = running.run(repo, repo.setup, folder.path, folder.state.slot, log, is_check=False)
        note_what_setup_made(folder)
        folder.fill(commit)  # it may have rewritten a lock file
        if not result.passed:
            return result
    folder.record(setup=digest)
    return None


def _digest(folder: Folder) -> str:
    """Of the settings, and of the lock files and submodules that the setup may read."""
    repo = folder.branches.repo
    read: list[str] = []
    if repo.setup:
        read = folder.git.fields("ls-files", "-z", "--stage", "--", *(f":(glob)**/{name}" for name in _LOCK_FILES))
    if any(entry.endswith("\t.gitmodules") for entry in read):
        read += [entry for entry in folder.git.fields("ls-files", "-z", "--stage") if entry.startswith("160000")]
    return hashlib.sha256(ascii((repo.setup, repo.copy, read)).encode()).hexdigest()


def _copy(folder: Folder, path: str) -> None:
    """A link that a worker has made must not lead the copy out of the folder, so none is followed or kept."""
    source = f"{folder.branches.repo.root}/{path}".removesuffix("/")
    target = f"{os.path.realpath(folder.path)}/{path}".removesuffix("/")
    above = os.path.dirname(target)
    if os.path.realpath(above) != above or not os.path.exists(source):
        return
    if folder.git.fields("--literal-pathspecs", "ls-files", "-z", "--", path):  # it has come to be tracked
        return
    os.makedirs(above, exist_ok=True)
    if os.path.isdir(target) and not os.path.islink(target):
        shutil.rmtree(target)
    with suppress(FileNotFoundError):
        os.unlink(target)
    if os.path.isdir(source):
        shutil.copytree(source, target, symlinks=True)
    else:
        shutil.copy2(source, target)


def note_what_setup_made(folder: Folder) -> None:
    """All that is untracked after a setup is its own, even if it was cut short. Work has been saved or put aside."""
    if not folder.state.is_setting_up:
        return
    # The queue's folder is cleaned of ignored files too, so it must know which of those to keep.
    untracked = folder.untracked("--directory", "--no-empty-directory", with_ignored=folder.name == GUARD)
    made = dict.fromkeys([*folder.state.made, *untracked])
    still_there = [path for path in made if os.path.lexists(f"{folder.path}/{path}")]
    folder.record(made=[path for path in still_there if path not in folder.state.copied], is_setting_up=False)
