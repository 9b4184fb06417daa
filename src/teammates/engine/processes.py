"""The processes that the engine starts and does not wait for: the link, and the human's notifier."""

import sys


def detach(argv: list[str], root: str, stdin: str = "", folder: str | None = None) -> None:
    """Run a program in a session of its own, as nobody's child. What it prints goes to the team's `log`."""
    import subprocess
    import tempfile

    with tempfile.TemporaryFile() as given, open(f"{root}/log", "ab") as log:
        given.write(stdin.encode())
        given.seek(0)
        in_background = ["/bin/sh", "-c", 'exec 3<&0; "$@" <&3 3<&- &', "sh", *argv]
        subprocess.run(in_background, stdin=given, stdout=log, stderr=log, cwd=folder, start_new_session=True)


def start_link(root: str) -> None:
    detach([sys.executable, "-P", "-m", "teammates.net", root], root, folder="/")
