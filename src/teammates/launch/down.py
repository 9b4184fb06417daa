"""`team down` stops all that `team up` started.

All of that inherits a mark in its environment, so there is no list of processes that could go stale.
"""

import os
import signal

from teammates.commands.context import Context, Output
from teammates.launch.panes import Panes
from teammates.system import marks, process_trees
from teammates.text.escaping import visible

MARK = "TEAM_UP"  # its value is the team's folder; neither may change, since an earlier version may have set it


def down(ctx: Context) -> Output:
    team = ctx.team
    root = os.path.realpath(team.root)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # this may be run from one of the panes
    online = [member.name for member in team.roster() if member.local and member.status != "offline"]
    marked = marks.marked(MARK, root)
    if not marked:
        return Output({"stopped": []}, "Nothing that `team up` started is running.")
    running = {*online, *Panes(root).running()}  # after an upgrade, a member in a pane is offline already
    process_trees.stop(marked)
    process_trees.stop(marks.marked(MARK, root))  # what they started as they ended
    stopped = [member.name for member in team.roster() if member.name in running and member.status == "offline"]
    return Output({"stopped": stopped}, visible(f"Stopped {', '.join(stopped) or 'what was left'}."))
