"""The landing queue is a process that runs only while there are proposals. Any transaction starts it when needed."""

import fcntl
import os
import sys

from teammates.api.codebase import Codebase
from teammates.api.team import Team
from teammates.protocol.errors import TeamError
from teammates.protocol.messages import path_as_text
from teammates.repo.queue import Queue
from teammates.system import marks  # noqa: F401 (it loads while the first proposal is being committed, and not after)
from teammates.system.bells import Bell

_LINGER_SECONDS = 1.0  # the queue is started while its first proposal is still being committed


def main(root: str) -> None:
    home, name = os.path.split(root)
    try:
        with Team(name, home) as team:
            _serve(Codebase(team))
    except TeamError as error:
        if error.code != "team_gone":
            sys.exit(f"The landing queue has failed: {error.message}")


def _serve(code: Codebase) -> None:
    repo = code.repo()
    if repo is None or (os.path.exists(repo.git) and not os.access(repo.git, os.W_OK)):
        return  # this process is in a sandbox, and one outside will start another
    with open(f"{code.branches().private}/queue.lock", "ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            _work(code, code.register_queue())
        except TeamError:
            raise
        except Exception as error:  # its shell starts it again, and may do so for ever with nobody the wiser
            code.set_trouble(f"the landing queue has failed, with {error!a}. See {path_as_text(code.team.root)}/log.")
            raise


def _work(code: Codebase, bell: Bell) -> None:
    queue = Queue(code)
    while True:
        bell.drain()
        if proposals := code.waiting():
            bell.sleep(queue.work(proposals))
            continue
        bell.sleep(_LINGER_SECONDS)
        if bell.is_rung():
            continue
        queue.tidy()
        if code.retire_queue():
            return
