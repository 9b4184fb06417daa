"""The MCP library takes longer to import than Codex takes to start, so a headless host has that begin early.

It runs this with `wait`. What Codex later starts as its MCP server is this with `hand-over`, which passes its input and
output to the waiting process. With no such process, as for a second server, it turns into an ordinary one.
"""

import contextlib
import gc
import os
import select
import socket
import sys

from teammates.system.processes import python

_SOCKET = "standby"  # in the given folder, whose own path may be too long for a socket
_STREAMS = (0, 1)


def wait(folder: str, assignment: str) -> None:
    """Until Codex asks for a server, or the host's end closes our input."""
    os.makedirs(folder, 0o700, exist_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        with contextlib.chdir(folder):
            _remove(_SOCKET)
            listener.bind(_SOCKET)
        listener.listen()
        gc.disable()  # it would find nothing, and costs a tenth of the import
        from teammates.harnesses.codex import tools

        gc.freeze()
        gc.enable()
        is_asked = listener in select.select([listener, sys.stdin], [], [])[0]
        _remove(f"{folder}/{_SOCKET}")
        if not is_asked:
            return
        connection, _ = listener.accept()
    with connection:
        _, received, _, _ = socket.recv_fds(connection, 1, len(_STREAMS))
        for given, stream in zip(received, _STREAMS, strict=True):
            os.dup2(given, stream)
            os.close(given)
        connection.sendall(b".")
        tools.main(assignment)


def _remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)


def hand_over(folder: str, assignment: str) -> None:
    with socket.socket(socket.AF_UNIX) as connection, contextlib.suppress(OSError):
        with contextlib.chdir(folder):
            connection.connect(_SOCKET)
        socket.send_fds(connection, [b"."], _STREAMS)
        if connection.recv(1):
            with contextlib.suppress(OSError):
                connection.recv(1)  # Codex takes the end of this process for that of its server
            return
    argv = python("teammates.harnesses.codex.tools", assignment)
    os.execv(argv[0], argv)


if __name__ == "__main__":
    {"wait": wait, "hand-over": hand_over}[sys.argv[1]](*sys.argv[2:])
