"""An answer from a folder that we do not manage says whether its commit can be taken for the work."""

import os
from contextlib import suppress

from teammates.git.command import Git, GitFailed
from teammates.protocol.messages import Place

_SECONDS = 5


def inspect(where: Place, tree: str, git_folder: str, since: float) -> Place:
    """`since` is when the task was seen. If git cannot say in time, the place is returned as it is."""
    with suppress(GitFailed):
        options = ("--porcelain", "--untracked-files=normal", "--ignore-submodules")
        words = ("status", *options, "--", ".", ":(exclude,glob)**/persona.yaml")
        status = Git(git_folder, tree, has_files=True).run(*words, seconds=_SECONDS)
        where = where._replace(uncommitted=bool(status.output))
    with suppress(OSError):  # git adds a line to this file whenever HEAD moves
        where = where._replace(no_new_commit=os.stat(f"{git_folder}/logs/HEAD").st_mtime < since)
    return where
