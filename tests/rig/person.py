"""A person types `team` commands at a real terminal. What `Sandbox.team` runs is a script's."""

import json
import os
import shlex
import subprocess
import sys

from demo.errors import DemoError
from demo.script import WAIT_SECONDS

# In a new session, the first terminal that is opened becomes its own, with this process in the foreground.
# Bash 3.2 controls jobs only if its standard error is that terminal, so the command's own is kept on descriptor 9.
_TAKE_TERMINAL = """
import os, sys
os.dup2(2, 9)
os.dup2(os.open(sys.argv[1], os.O_RDWR), 0)
os.dup2(0, 2)
os.execvp(sys.argv[2], sys.argv[2:])
"""


def at_terminal(sandbox, argv, *, input="", **options):
    """Type a command at a shell's prompt, and then `input`. Returns when it has ended. Its output is piped."""
    keyboard, terminal = os.openpty()
    try:
        line = b'PS1=; eval "$LINE 2>&9"; exit 2>/dev/null\n'  # a terminal takes only so long a line
        os.write(keyboard, line + input.encode())
        env = (options.pop("env", None) or {}) | {"LINE": shlex.join(map(str, argv)), "PS1": "", "HISTFILE": ""}
        start = [sys.executable, "-ISc", _TAKE_TERMINAL, os.ttyname(terminal), "bash", "--norc", "--noediting", "-i"]
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        process = sandbox.spawn(start, env=env, start_new_session=True, encoding="utf-8", **pipes, **options)
        stdout, stderr = process.communicate(timeout=WAIT_SECONDS)
    finally:
        os.close(keyboard)
        os.close(terminal)
    return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)


def typed(sandbox, *words, status=0, **options):
    """Type `team --json WORDS`, check its exit status, and return the value that it printed. A machine is a sandbox."""
    done = at_terminal(sandbox, ["team", "--json", *words], **options)
    if done.returncode != status:
        raise DemoError(f"team {words} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return json.loads(done.stdout)
