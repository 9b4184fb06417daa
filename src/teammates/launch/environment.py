"""This module says how the environment of an agent differs from that of the shell in which it was started."""

import os
import shutil

from teammates.api.team import Team
from teammates.commands.callers import MARKS_OF_SUBAGENTS
from teammates.commands.preparing import NETWORK_VARIABLES
from teammates.host.assignment import Assignment
from teammates.host.joining import INSIDE, KEPT_PERSONA
from teammates.protocol.names import key_of

Changes = dict[str, str | None]  # None removes a variable

# Each is a path, or a list of paths, from which tests would take the user's code and not the worktree's.
_SEARCHED = ("PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "NODE_PATH")


def of_member(assignment: Assignment) -> Changes:
    """The agent's shell speaks as the member. What was meant only for the join, such as the token, is removed."""
    return {
        **dict.fromkeys(NETWORK_VARIABLES),
        **dict.fromkeys(MARKS_OF_SUBAGENTS),
        "TEAM_LABELS": None,
        "TEAM_HOME": assignment.home,
        "TEAM_CHANNEL": assignment.team,
        "TEAM_NAME": assignment.name,
        INSIDE: assignment.name,
        KEPT_PERSONA: assignment.persona_path,
        "PWD": assignment.folder,
    }


def of_worktree(assignment: Assignment, program: str) -> Changes:
    """The agent gets its slot, and is not led back to the user's checkout. `program` is the harness's."""
    # These are imported late, since most agents have no worktree.
    from teammates.api.codebase import Codebase
    from teammates.git.command import without_git_variables
    from teammates.git.folder import Folder
    from teammates.repo.environment import leads_into, plain

    with Team(assignment.team, assignment.home) as team:
        branches = Codebase(team).branches()
    checkout = branches.repo.root
    changes: Changes = dict.fromkeys(os.environ.keys() - without_git_variables(os.environ).keys())
    for name in _SEARCHED:
        paths = os.environ.get(name, "").split(os.pathsep)
        changes[name] = os.pathsep.join(path for path in paths if not leads_into(path, checkout)) or None
    path = plain(os.environ, checkout)[0]["PATH"]
    installed = shutil.which(program)
    if installed and not shutil.which(program, path=path):  # the harness itself is installed in the checkout
        path += os.pathsep + os.path.dirname(installed)
    slot = Folder(branches, key_of(assignment.name)).state.slot
    return changes | {"PATH": path, "OLDPWD": None, "TEAM_SLOT": str(slot)}
