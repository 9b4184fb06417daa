"""The link starts this process for an order of the machine's owner. It stops or restarts a member, or reads its log.

The link may lack the keys that a worker needs, and they are never written down. So a member starts with the variables
that its own processes have. While an order has it stopped, a sleeping process holds those for it.
"""

import os
import subprocess
import sys
from contextlib import closing, suppress

import psutil

from teammates.api.team import Team
from teammates.commands.context import Context
from teammates.host.joining import INSIDE
from teammates.launch import down, logs, remembering, started, up
from teammates.launch.remembering import Remembered
from teammates.net import orders
from teammates.protocol.errors import Refused, TeamError
from teammates.protocol.orders import Action, Step
from teammates.system import ancestors
from teammates.system.processes import STARTED_BY_UP

_OF_ONE_PROCESS = (STARTED_BY_UP, INSIDE, "TEAM_NAME", "TEAM_CHECK", "TEAM_SETUP", "TEAM_SLOT")
_WHILE_THE_TEAM_LASTS = "import os, sys, time\nwhile os.path.isdir(sys.argv[2]): time.sleep(600)"


def obey(team: Team, id: str) -> None:
    order = orders.begin(team, id)
    if order is None:
        return
    result: Step
    try:
        result, text = "done", _carry_out(team, *order)
    except Refused as refusal:
        result, text = "refused", refusal.message
    except Exception as error:  # whatever it is, somebody is waiting to hear of it
        result, text = "failed", str(error) or repr(error)
    orders.finish(team, id, result, text)


def _carry_out(team: Team, action: Action, name: str) -> str:
    if action == "log":
        return logs.end_of(team, name)
    member = remembering.require(team, name)
    variables = _variables_of(team.root, name)
    try:
        return _stop(team, name) if action == "down" else _restart(team, member, variables)
    finally:
        if variables and not started.by_member(team.root)[name]:
            _hold(team.root, name, variables)


def _stop(team: Team, name: str) -> str:
    """Returns nothing if it was not running."""
    was_running = bool(down.stop(team, [name]))
    if team.profile(name).status != "offline":
        raise TeamError("still_running", f"{name} is still running, since `team up` did not start it this time.")
    return "stopped" if was_running else ""


def _restart(team: Team, member: Remembered, variables: dict[str, str] | None) -> str:
    """Returns its state, and on a second line any advice."""
    if variables is None:
        variables = dict(os.environ)
        if missing := [name for name in member.key_names if not variables.get(name)]:
            problem = f"{member.name} was started with {', '.join(missing)}, which no process of ours has any longer."
            raise Refused("no_keys", f"{problem} Run `team up` on that machine.")
    os.environ.clear()
    os.environ.update({name: value for name, value in variables.items() if name not in _OF_ONE_PROCESS})
    os.environ["TEAM_HOME"] = team.home
    with closing(Context("cli", team.name, home=team.home)) as ctx:
        output = up.restart(ctx, member.name)
    (state,) = output.value["members"]
    if output.status:
        raise TeamError("not_started", f"{member.name}: {state['state']}")
    return f"{state['state']}\n{state['advice'] or ''}"


def _variables_of(root: str, name: str) -> dict[str, str] | None:
    """Those of the member's oldest process, which are nearest to what `team up` had. None if it has no process."""
    found = []
    for process in started.by_member(root)[name]:
        with suppress(psutil.Error):
            if variables := ancestors.variables_of(process.pid):
                found.append((not started.is_keeper(process), process.create_time(), process.pid, variables))
    return min(found)[-1] if found else None


def _hold(root: str, name: str, variables: dict[str, str]) -> None:
    """The process has the member's marks, so that `team up`, `down` and `remove` on this machine end it.

    It cannot be a shell, since macOS shows nobody the variables of its own programs.
    """
    nothing = subprocess.DEVNULL
    argv = [sys.executable, "-I", "-S", "-c", _WHILE_THE_TEAM_LASTS, f"team: the variables of {name}", root]
    subprocess.Popen(argv, stdin=nothing, stdout=nothing, stderr=nothing, env=variables, start_new_session=True)


def main() -> None:
    root, id = sys.argv[1:]
    with Team(os.path.basename(root), os.path.dirname(root)) as team:
        obey(team, id)


if __name__ == "__main__":
    main()
