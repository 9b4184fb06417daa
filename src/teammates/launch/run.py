"""`team run` reserves a name, and then becomes the harness, so that nothing of ours stands between it and the user."""

import os
import signal
from collections.abc import Mapping
from typing import NoReturn

from teammates.api.team import Team
from teammates.commands.context import Context
from teammates.commands.persona import Persona
from teammates.harnesses import catalog, restricting
from teammates.harnesses.entry import Launch, Start
from teammates.host import unused
from teammates.host.assignment import Assignment
from teammates.host.joining import JoinAs, persona_in
from teammates.host.shell import prepared_team, warn
from teammates.launch import conversations, environment, neighbours
from teammates.launch.inspecting import inspect_once
from teammates.launch.reserving import reserve_name, with_persona
from teammates.protocol.errors import TeamError
from teammates.store.home import home_of
from teammates.text.escaping import line


def run(
    ctx: Context, harness: str, args: list[str], persona: str | None, worktree: bool, headless: bool, new: bool
) -> NoReturn:
    # These may refuse, which they must do before anything is archived.
    harness, given = _harness_and_persona(harness, persona)
    if given and given.harness in (None, harness):
        args = [*given.args, *args]
    catalog.start_of(harness, headless, args)
    chosen = given or persona_in(os.getcwd(), home_of())
    team_was_named = bool(ctx.team_name or os.environ.get("TEAM_CHANNEL"))
    with prepared_team(ctx, new):
        asked = JoinAs(ctx.team_name, ctx.name)
        if worktree and not (ctx.name or os.environ.get("TEAM_NAME")):
            asked = JoinAs(ctx.team_name, _free_name(ctx, harness, chosen), may_take_over=False)
        assignment = reserve_name(asked, harness, os.getcwd(), os.environ, chosen, worktree, is_named=bool(given))
    if given:
        assignment = with_persona(assignment, given)
    if not assignment.worktree:
        with Team(assignment.team, assignment.home) as team:
            warn(*neighbours.warnings(team, {assignment.name: assignment.folder}, team_was_named))
    become_harness(assignment, assignment.persona() if assignment.persona_path else chosen, headless, args)


def _harness_and_persona(word: str, path: str | None) -> tuple[str, Persona | None]:
    """A persona's file may stand in the place of its harness."""
    looks_like_a_file = os.path.isfile(word) or bool(os.path.splitext(word)[1])
    is_a_file = path is None and looks_like_a_file and not catalog.is_known(word)
    if not (path or is_a_file):
        return word, None
    from teammates.launch import wanted  # imported late, since it loads YAML

    persona = wanted.from_file(path or word)
    harness = (persona.harness or wanted.DEFAULT_HARNESS) if is_a_file else catalog.harness_of(word).name
    return harness, restricting.fitted(persona, harness)


def _free_name(ctx: Context, harness: str, persona: Persona) -> str:
    """For an agent that is to have a worktree. It takes up one that an earlier start has left, as `team up` does."""
    from teammates.launch.wanted import Wanted, name_for  # imported late, since it loads YAML

    with Team(ctx.team_name) as team:
        roster = team.roster()
    running = [member.name for member in roster if member.status != "offline"]
    return name_for(Wanted(harness, persona, [], None), roster, running)


def become_harness(assignment: Assignment, persona: Persona, headless: bool, args: list[str]) -> NoReturn:
    try:
        _execute(assignment, persona, headless, args)
    except (Exception, SystemExit):
        assignment.withdraw()
        raise


def _execute(assignment: Assignment, persona: Persona, headless: bool, args: list[str]) -> NoReturn:
    start = _start_for_installed_version(assignment, headless, args)
    os.chdir(assignment.folder)
    _change_environment(environment.of_member(assignment))
    if assignment.worktree:
        program = catalog.harness_of(assignment.harness).program or args[0]
        _change_environment(environment.of_worktree(assignment, program))
    launch = _call(start, assignment, persona, [*restricting.arguments(persona, assignment.harness), *args])
    _change_environment(launch.env)
    is_new = headless and not conversations.is_chosen(assignment.harness, args)
    unused.note_start(f"{assignment.home}/{assignment.team}", assignment.name, is_new)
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
    found = inspect_once(assignment.harness, assignment.home)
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


def _change_environment(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
