"""`team run` reserves a name, and then becomes the harness, so that nothing of ours stands between it and the user."""

import os
import signal
from collections.abc import Mapping
from typing import NoReturn

from teammates.api.team import Team
from teammates.commands import persona as personas
from teammates.commands.context import Context
from teammates.commands.persona import Persona
from teammates.commands.preparing import NETWORK_VARIABLES
from teammates.harnesses import catalog
from teammates.harnesses.entry import Launch, Start
from teammates.host import joining
from teammates.host.assignment import Assignment
from teammates.host.joining import INSIDE, JoinAs, Joining
from teammates.host.shell import prepared_team, warn
from teammates.protocol.errors import TeamError
from teammates.protocol.names import key_of, split
from teammates.store.home import home_of
from teammates.text.escaping import line


def run(ctx: Context, harness: str, args: list[str], headless: bool, new: bool) -> NoReturn:
    # These two may refuse, which they must do before anything is archived.
    catalog.start_of(harness, headless, args)
    persona = personas.in_folder(os.getcwd())
    with prepared_team(ctx, new):
        assignment = reserve_name(JoinAs(ctx.team_name, ctx.name), harness, os.getcwd(), os.environ, persona)
    become_harness(assignment, persona, headless, args)


def reserve_name(asked: JoinAs, harness: str, folder: str, env: Mapping[str, str], persona: Persona) -> Assignment:
    """Take the seat for a moment. That decides the name, refuses early, and lets teammates write at once."""
    join = Joining(asked, folder, env, persona)
    with Team(asked.team or "default") as team:
        earlier_members = {key_of(member.name) for member in team.roster()}
    agent = join.take_seat(harness, wakes=True, session="")
    labels = split(env.get("TEAM_LABELS", ""))
    is_new = key_of(agent.name) not in earlier_members
    assignment = Assignment(home_of(), agent.team.name, agent.name, folder, harness, labels, is_new)
    joining.close(agent)
    warn(*join.persona.hints)
    return assignment


def become_harness(assignment: Assignment, persona: Persona, headless: bool, args: list[str]) -> NoReturn:
    try:
        _execute(assignment, persona, headless, args)
    except (Exception, SystemExit):
        assignment.withdraw()
        raise


def _execute(assignment: Assignment, persona: Persona, headless: bool, args: list[str]) -> NoReturn:
    start = _start_for_installed_version(assignment, headless, args)
    os.chdir(assignment.folder)
    _change_environment(_variables_of(assignment))
    launch = _call(start, assignment, persona, args)
    _change_environment(launch.env)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would be inherited
    try:
        os.execvp(launch.argv[0], launch.argv)
    except OSError as error:
        raise TeamError("missing_harness", f"{line(launch.argv[0], 200)} cannot be run: {error.strerror}.") from None


def _call(start: Start, assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
    """Call a start function. It may come from another package, so what it does is checked."""
    blame = f"The start function of the harness {assignment.harness}"
    try:
        launch = start(assignment, persona, args)
    except (TeamError, OSError):
        raise
    except Exception as error:
        raise TeamError("bad_harness", line(f"{blame} raised {error!r}.", 600)) from error
    if not _is_runnable(launch):
        problem = f"{blame} must return a Launch with a command and variables that are all text, not {launch!r}."
        raise TeamError("bad_harness", line(problem, 600))
    return launch


def _is_runnable(launch: object) -> bool:
    if not (isinstance(launch, Launch) and isinstance(launch.argv, list) and isinstance(launch.env, Mapping)):
        return False
    texts = [*launch.argv, *launch.env, *(value for value in launch.env.values() if value is not None)]
    return bool(launch.argv) and all(isinstance(text, str | os.PathLike) for text in texts)


def _start_for_installed_version(assignment: Assignment, headless: bool, args: list[str]) -> Start:
    start = catalog.start_of(assignment.harness, headless, args)
    found = catalog.inspect(assignment.harness)
    if found.problem is None:
        return start
    if found.version is None:
        raise TeamError("broken_harness", found.problem)
    warn(found.problem)
    fallback = catalog.harness_of(assignment.harness).fallback
    if headless or fallback is None:
        return start
    warn(f"Until then {assignment.name} cannot be woken, and gets mail only by calling team_wait. Senders are told.")
    return fallback


def _variables_of(assignment: Assignment) -> dict[str, str | None]:
    """The agent's shell speaks as the member. What was meant only for the join, such as the token, is removed."""
    return {
        **dict.fromkeys(NETWORK_VARIABLES),
        "TEAM_LABELS": None,
        "TEAM_HOME": assignment.home,
        "TEAM_CHANNEL": assignment.team,
        "TEAM_NAME": assignment.name,
        INSIDE: assignment.name,
        "PWD": assignment.folder,
    }


def _change_environment(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
