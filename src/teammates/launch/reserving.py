"""This module reserves a member's name before its harness starts, and makes its worktree if it is to have one."""

from collections.abc import Mapping, Sequence

from teammates.api.member import Member
from teammates.api.team import Team
from teammates.commands.persona import Persona
from teammates.harnesses import restricting
from teammates.host import joining, worktrees
from teammates.host.assignment import Assignment
from teammates.host.joining import JoinAs, Joining
from teammates.host.shell import warn
from teammates.protocol.names import key_of, split


def reserve_name(
    asked: JoinAs,
    harness: str,
    folder: str,
    env: Mapping[str, str],
    persona: Persona,
    new_worktree: bool = False,
    is_named: bool = True,
) -> Assignment:
    """Take the seat for a moment. That decides the name, refuses early, and lets teammates write at once.

    Unless the user has named the persona, it does not take the place of an earlier one that has limits.
    """
    join = Joining(asked, folder, env, persona)
    has_worktree = new_worktree or join.worktree is not None
    with Team(asked.team or "default") as team:
        earlier_members = {key_of(member.name) for member in team.roster()}
        last = join.last_persona if key_of(join.name) in earlier_members else Persona()
        goes_on = not is_named and (last.has_limits or (bool(join.worktree) and join.persona == last))
        if goes_on:
            join.persona = restricting.fitted(last, harness)
        if has_worktree:
            folder = _make_worktree(team, join.name, join.labels)
    agent = join.take_seat(harness, wakes=True, session="")
    try:
        if has_worktree:
            worktrees.keep_persona(agent.team.root, folder, join.persona)
        else:
            worktrees.forget_given_persona(agent.team.root, agent.name)
    finally:
        joining.close(agent)
    warn(*join.persona.hints)
    if last.has_limits and goes_on:
        warn(f"{agent.name} keeps the agent file that it was last started from. --persona FILE gives it another.")
    elif last.has_limits and not join.persona.has_limits:
        warn(f"{agent.name} no longer has the limits of the agent file that it was last started from.")
    labels = split(env.get("TEAM_LABELS", ""))
    is_new = key_of(agent.name) not in earlier_members
    kept = worktrees.persona_path(agent.team.root, folder) if has_worktree else None
    assignment = Assignment(team.home, agent.team.name, agent.name, folder, harness, labels, is_new, has_worktree, kept)
    return with_persona(assignment, join.persona) if goes_on else assignment


def with_persona(assignment: Assignment, persona: Persona) -> Assignment:
    """Keep a persona that is not its folder's where the member's processes will find it."""
    if assignment.worktree:  # it is kept already
        return assignment
    path = worktrees.given_persona_path(f"{assignment.home}/{assignment.team}", assignment.name)
    worktrees.write_persona(path, persona)
    return assignment._replace(persona_path=path)


def _make_worktree(team: Team, name: str, labels: Sequence[str] | None) -> str:
    """Returns its path. One that the member has already is made again if it has been deleted.

    The setup may fail or be interrupted, and then it is by its labels that the next `team up` knows the member.
    """
    with Member(name, team, join=False) as member:
        folder = member.join(labels=labels, worktree=True).folder
    assert folder
    return folder
