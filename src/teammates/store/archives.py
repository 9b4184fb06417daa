"""Bringing back and deleting whole folders of teams. Each step is one rename, so a kill leaves every store whole."""

import errno
import os
import re
import shutil
import stat
from contextlib import suppress

from teammates.protocol.errors import TeamError
from teammates.store import home as homes
from teammates.store.home import ARCHIVE, DATABASE, NETWORK
from teammates.system import disk

_DOOMED = ".deleted-"
_COPY = ".copy-"


def team_of(archive: str) -> str | None:
    """The team that an archive was made of, if it still has the name that it was given."""
    found = re.fullmatch(r"(.+)-\d{8}-\d{6}-[0-9a-f]{4}", os.path.basename(archive))
    return found[1] if found else None


def archives_of(root: str) -> list[str]:
    """A team's archives, the newest first."""
    home, team = os.path.split(root)
    names = os.listdir(f"{home}/{ARCHIVE}") if os.path.isdir(f"{home}/{ARCHIVE}") else []
    return [f"{home}/{ARCHIVE}/{name}" for name in sorted(names, reverse=True) if team_of(name) == homes.stem_of(team)]


def bring_back(archive: str, root: str) -> str | None:
    """Put an archive in the team's place. Returns the archive of the data that was there, if there was any."""
    replaced = homes.set_aside(root) if os.path.lexists(root) else None
    _hand_over_network([replaced, archive] if replaced else [archive], archive, root)
    try:
        disk.move(archive, root)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
            raise
        problem = f"Another process started a team at {root} meanwhile. Nothing is lost: `team teams` lists it all."
        raise TeamError("team_started", f"{problem} Try again.") from None
    if replaced and not os.path.exists(f"{replaced}/{DATABASE}"):
        _remove_if_empty(replaced)
        return None
    return replaced


def _hand_over_network(first: list[str], archive: str, root: str) -> None:
    """Give the archive the machine's key. After a move that was cut short, that lies in another of the archives."""
    candidates = (*first, *archives_of(root))
    source = next((folder for folder in candidates if os.path.isdir(f"{folder}/{NETWORK}")), archive)
    if source == archive:
        return
    if os.path.lexists(f"{archive}/{NETWORK}"):
        disk.move(f"{archive}/{NETWORK}", f"{archive}/{NETWORK}-replaced-{os.urandom(4).hex()}")
    disk.move(f"{source}/{NETWORK}", f"{archive}/{NETWORK}")


def _remove_if_empty(root: str) -> None:
    with suppress(OSError):
        os.unlink(f"{root}/lock")
    for folder in (f"{root}/bells", f"{root}/files", root):
        with suppress(OSError):
            os.rmdir(folder)


def copy_in(source: str, root: str) -> str:
    """Make an archive of this team from a folder that lies elsewhere, and that is left as it is."""
    target = homes.new_archive(root)
    draft = f"{os.path.dirname(target)}/{_COPY}{os.urandom(4).hex()}"
    try:
        shutil.copytree(source, draft, symlinks=True, ignore=lambda folder, _: ["bells"] if folder == source else [])
        _make_ours(draft)
        disk.move(draft, target)
    except BaseException as error:
        shutil.rmtree(draft, ignore_errors=True)
        if isinstance(error, shutil.Error):
            _, _, cause = error.args[0][0]  # of the first file that failed
            raise TeamError("io", f"{source} could not be copied, so nothing was restored: {cause}.") from None
        raise
    return target


def _make_ours(copy: str) -> None:
    """A copy has the owner and the modes of its source, which may be a backup that is read-only."""
    os.chmod(copy, 0o700)
    for folder, _, names in os.walk(copy):
        for path in (folder, *(f"{folder}/{name}" for name in names)):
            disk.give_to_owner(path)
            if os.path.islink(path):
                continue
            if path == folder or not folder.startswith(f"{copy}/files"):  # attachments are never written again
                os.chmod(path, os.stat(path).st_mode | stat.S_IWUSR)
            disk.sync_path(path)


def doom(root: str) -> str:
    """Take a team or an archive out of sight at one stroke. `erase` then frees its space, with no lock held."""
    doomed = f"{os.path.dirname(root)}/{_DOOMED}{os.urandom(8).hex()}"
    disk.move(root, doomed)
    return doomed


def erase(doomed: str) -> None:
    """Delete what was doomed, and whatever an earlier deletion left beside it. No link is followed."""
    folder = os.path.dirname(doomed)
    for name in os.listdir(folder):
        if re.fullmatch(re.escape(_DOOMED) + "[0-9a-f]{16}", name):
            shutil.rmtree(f"{folder}/{name}", ignore_errors=True)
    if os.path.lexists(doomed):
        raise TeamError("io", f"The team is gone, but some of its files could not be deleted. They are in {doomed}.")
