"""Writing a file of the user's that only they may read, without putting the old one at risk."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from teammates.store.home import sync


@contextmanager
def writing(path: str) -> Iterator[TextIO]:
    """The new text takes the place of the old only once it is whole. A link is followed."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
        with open(path, "w", encoding="utf-8") as file:
            yield file
        return
    target = os.path.realpath(path)
    if os.path.exists(target) and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    try:
        fd, draft = tempfile.mkstemp(dir=os.path.dirname(target), prefix=".team-")
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.path.dirname(target)) from None
    try:
        with open(fd, "w", encoding="utf-8") as file:
            with suppress(OSError):  # if root replaces a file, it stays its owner's
                os.fchown(fd, os.stat(target).st_uid, -1)
            yield file
            file.flush()
            sync(fd)
        os.replace(draft, target)
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(draft)
        raise
