"""This module says how this process stands to its terminal."""

import os
import stat


def foreground_group() -> int | None:
    """The process group that has the keyboard of this process's terminal. None if it has no terminal."""
    try:
        terminal = os.open("/dev/tty", os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        return os.tcgetpgrp(terminal)
    except OSError:  # it has hung up
        return None
    finally:
        os.close(terminal)


def is_fed() -> bool:
    """Whether standard input is a file or a pipe, as in a loop that reads its arguments from one."""
    try:
        return not stat.S_ISCHR(os.fstat(0).st_mode)
    except OSError:  # it is closed
        return False
