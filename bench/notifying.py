"""This measures how soon a need runs `TEAM_NOTIFY`, beside the start of a bare `team` command in the same run."""

import os
import select
import subprocess
import tempfile
import time

from common import median, timed
from teammates import Team
from teammates.api.agent import Agent

_TIMES = 10
_REST_SECONDS = 1.5  # the notifier has ended by then, so each need has to start one


def run(report):
    with tempfile.TemporaryDirectory() as home, Team("t", home, create=True) as team:
        os.mkfifo(f"{home}/told")
        told = os.open(f"{home}/told", os.O_RDWR)
        agent = Agent("bo", team, home)
        agent.take_seat(
            "bench", wakes=True, session=None, about=None, labels=None, when_busy=None, takeover=False, numbered=False
        )
        env = os.environ | {"TEAM_HOME": home, "TEAM_CHANNEL": "t"}
        command = median(timed(lambda: subprocess.run(["team", "roster"], env=env, capture_output=True), _TIMES))
        os.environ["TEAM_NOTIFY"] = f"echo > {home}/told"
        delay = median(delay_of_a_dialog(agent, told) for _ in range(_TIMES))
    report("need to TEAM_NOTIFY", delay, "ms", "under 1,000", delay < 1000)
    report("need to TEAM_NOTIFY, over `team roster`", delay / command, "x", "under 3", delay / command < 3)


def delay_of_a_dialog(agent, told):
    start = time.perf_counter()
    agent.blocked("waits at a dialog")
    assert select.select([told], [], [], 30)[0], "TEAM_NOTIFY was not run"
    took = time.perf_counter() - start
    os.read(told, 100)
    agent.blocked(None)
    time.sleep(_REST_SECONDS)
    return took * 1000
