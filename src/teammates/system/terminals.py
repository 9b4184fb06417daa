"""This module says how this process stands to its terminal, and asks a question there."""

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


def has_keyboard() -> bool:
    """Whether this process is in its terminal's foreground, and that terminal is its standard input."""
    return os.isatty(0) and foreground_group() == os.getpgrp()


def answer_to(question: str) -> str:
    """The line that is typed in answer. What was typed or pasted before the question stood there is no answer."""
    import termios

    with open("/dev/tty", "w", errors="replace") as screen, open("/dev/tty", errors="replace") as keyboard:
        termios.tcflush(keyboard, termios.TCIFLUSH)
        print(question, end="", file=screen, flush=True)
        return keyboard.readline()


def is_fed() -> bool:
    """Whether standard input is a file or a pipe, as in a loop that reads its arguments from one."""
    try:
        return not stat.S_ISCHR(os.fstat(0).st_mode)
    except OSError:  # it is closed
        return False
