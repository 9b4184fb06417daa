"""`team up` starts the members that are not running, each in a pane or headless. `team restart` starts one anew."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from teammates.api.codebase import Codebase
from teammates.api.team import Team
from teammates.commands import repository, team_file
from teammates.commands.context import Context, Output
from teammates.commands.persona import Persona
from teammates.host import readiness, worktrees
from teammates.host.joining import INSIDE, JoinAs
from teammates.host.shell import prepared_team, warn
from teammates.launch import conversations, down, elsewhere, neighbours, remembering, started, starting, wanted
from teammates.launch.inspecting import inspect_meanwhile
from teammates.launch.panes import Panes
from teammates.launch.remembering import Remembered
from teammates.launch.reserving import reserve_name
from teammates.launch.start import MemberStart
from teammates.launch.starting import State
from teammates.launch.wanted import Wanted
from teammates.protocol.errors import Refused, TeamError, Usage
from teammates.protocol.views import Profile
from teammates.repo.settings import Settings
from teammates.repo.tying import Tie
from teammates.store import home as homes
from teammates.system import disk
from teammates.text.escaping import argument, visible

_REVIEW_LABEL = "review"
_NO_REVIEWS = "The team has no reviewer, so @review gets no work. Run `team repo --review @review` where it was tied."


def up(ctx: Context, members: list[str], args: list[str], headless: bool, new: bool, **repo_options: Any) -> Output:
    with prepared(ctx, members, args, headless, new, repo_options) as startup:
        startup.start()
    return startup.report()


@contextmanager
def prepared(
    ctx: Context, members: list[str], args: list[str], headless: bool, new: bool, repo_options: dict[str, Any]
) -> Iterator["Startup"]:
    """Tie the team if need be, and reserve its members' names. Inside this, it is the caller's turn to start them."""
    given = repository.settings_of(**repo_options)
    everyone = wanted.members_of(members, headless, args)
    needs_repository = any(member.folder is None for member in everyone)
    failures: dict[str, State] = {}
    if not (everyone or members):
        everyone, failures = _remembered(ctx, headless, args)
        needs_repository = new and any(member.folder is None for member in everyone)
    if not (everyone or failures):
        advice = f"Give some, such as `claude:2 codex@review`, or list them under `members` in {team_file.FILE}."
        raise Usage("usage", f"There are no members to start. {advice}")
    _check_tmux(everyone)
    inspections = inspect_meanwhile((member.harness for member in everyone), homes.home_of(ctx.home))
    team_was_named = bool(ctx.team_name or os.environ.get("TEAM_CHANNEL"))
    ties = needs_repository or given != Settings()
    ctx.team_name = repository.team_and_checkout(ctx)[0] if ties else _team_for_folders(ctx)
    defaults = _default_settings(ctx, everyone, new) if ties else None
    with ExitStack() as stack:
        with prepared_team(ctx, new):  # a refusal in here brings the old team back
            tie = repository.tie_team(ctx, given, always_check=False, defaults=defaults) if ties else None
            startup = Startup(ctx.open(create=True), everyone, tie, failures)
            stack.enter_context(remembering.turn(startup.team.root))
            startup.reserve()
        warn(*neighbours.warnings(startup.team, startup.folders(), team_was_named))
        if tie and not tie.repo.review and any(_REVIEW_LABEL in member.labels for member in everyone):
            tie.hints.append(_NO_REVIEWS)
        for inspection in inspections:
            inspection.join()
        yield startup


def restart(ctx: Context, name: str) -> Output:
    team = ctx.team
    profile = team.profile(name)
    if not profile.local:
        return elsewhere.restart(ctx, profile)
    name = profile.name
    remembered = remembering.require(team, name)
    everyone = [wanted.again(team.root, remembered)]  # this may refuse, which it must do before anything is stopped
    _check_tmux(everyone)
    startup = Startup(team, everyone, None, {})
    with remembering.turn(team.root):
        down.stop(team, [name])
        startup.reserve()
        startup.start()
    return startup.report()


def _remembered(ctx: Context, headless: bool, args: list[str]) -> tuple[list[Wanted], dict[str, State]]:
    """Nobody may be watching, as after a reboot. So one that cannot be started is reported, and stops no other."""
    if args and ctx.caller.is_a_member:  # they would be remembered, and may grant permissions
        raise Refused("needs_human", "Only the human may change the arguments that the members were started with.")
    everyone = []
    failures = {}
    for name, member in remembering.members(ctx.team).items():
        changed = member._replace(headless=headless or member.headless, shared_args=args or member.shared_args)
        try:
            everyone.append(wanted.again(ctx.team.root, changed))
        except (TeamError, OSError) as error:
            failures[name] = starting.failed(str(error))
    return everyone, failures


def _check_tmux(everyone: list[Wanted]) -> None:
    if not all(member.headless for member in everyone) and not shutil.which("tmux"):
        cure = "Install it (`brew install tmux` or `apt install tmux`), or use --headless."
        raise TeamError("missing_tmux", f"tmux is not installed. {cure}")


def _team_for_folders(ctx: Context) -> str:
    if named := ctx.team_name or os.environ.get("TEAM_CHANNEL"):
        return named
    home = homes.home_of(ctx.home)
    teams = homes.teams_in(home)
    return teams[0] if len(teams) == 1 else homes.tied_team(home) or "default"


def _default_settings(ctx: Context, everyone: list[Wanted], new: bool) -> Settings:
    """What holds where the options and `team.yaml` are silent."""
    code = Codebase(ctx.team)
    before = code.repo()
    reviewer = f"@{_REVIEW_LABEL}" if any(_REVIEW_LABEL in member.labels for member in everyone) else None
    if code.tied_elsewhere():  # the machine that tied the team has chosen
        reviewer = None
    if before is None:
        return Settings(review=reviewer)
    defaults = Settings(review=before.review or reviewer)
    if not new:
        return defaults
    # The settings are archived with the rest, and work must not begin to land unchecked.
    branch = None if before.branch == f"{before.prefix}main" else before.branch
    earlier = Settings(before.check, before.red, before.setup, before.copy, None, branch, before.remote)
    return defaults.over(earlier._replace(check_seconds=before.check_seconds))


class Startup:
    """The members of one command. Call `reserve` and `start` with the team's turn, and then `report`."""

    def __init__(self, team: Team, everyone: list[Wanted], tie: Tie | None, failures: dict[str, State]) -> None:
        self.team = team
        self._everyone = everyone
        self._tie = tie
        self._panes = Panes(os.path.realpath(team.root))
        self._states = dict(failures)
        self._starts: list[tuple[MemberStart, Remembered]] = []
        self._looks: dict[str, starting.Look] = {}

    def reserve(self) -> None:
        """Take a name for each that is not running."""
        kept = started.kept(self.team.root)
        agents = self._running_agents(kept)
        names: list[str] = []
        for member in self._everyone:
            name = member.name
            if name is None and member.folder is None:
                name = wanted.name_for(member, self.team.roster(), names)
                names.append(name)
            found = [it for it in agents if (it.name == name if name else disk.is_same(it.folder, member.folder))]
            # Whoever has mended the cause of a crash should not have to wait for the keeper's pause to end.
            pausing = [agent.name for agent in found if agent.has_crashed and agent.name in kept]
            if len(found) > len(pausing):
                self._states |= {agent.name: _already_running(self.team, agent, member) for agent in found}
                continue
            if pausing:
                down.stop(self.team, pausing)
            try:
                self._reserve(member, name)
            except (TeamError, OSError) as error:
                if member.name is None:
                    raise
                self._states[member.name] = starting.failed(str(error))

    def _running_agents(self, kept: set[str]) -> list[Profile]:
        """One that is offline counts too if it has a pane or a keeper, since it may be starting or asking its human."""
        alive = {*kept, *self._panes.running()}
        agents = [member for member in self.team.roster() if member.local and (member.harness or member.worktree)]
        return [agent for agent in agents if agent.status != "offline" or agent.name in alive]

    def _reserve(self, member: Wanted, name: str | None) -> None:
        """A name and labels come from a persona, not from the caller's variables."""
        env = {key: value for key, value in os.environ.items() if key not in ("TEAM_NAME", "TEAM_LABELS", INSIDE)}
        before = remembering.members(self.team)
        harnesses = {profile.name: profile.harness for profile in self.team.roster()}
        asked = JoinAs(self.team.name, name, may_take_over=False)
        folder = member.folder or os.getcwd()
        assignment = reserve_name(asked, member.harness, folder, env, member.persona, member.folder is None)
        name = assignment.name
        own_args = list(member.persona.args)
        shared_args = member.args[len(own_args) :]
        now = Remembered(
            name, member.harness, assignment.folder, assignment.worktree, own_args, shared_args, member.headless
        )
        now = now._replace(key_names=remembering.key_names(env))
        resume = []
        if name in before and harnesses[name] == member.harness:  # or the conversation is another harness's
            resume = conversations.resume_words(self.team, name, member.harness, member.args)
        self._starts.append((MemberStart(assignment, member.args, resume), now))

    def folders(self) -> dict[str, str]:
        """Of those that are to be started with no worktree."""
        return {member.name: member.folder for _, member in self._starts if not member.worktree}

    def start(self) -> None:
        if leftovers := started.by_member(self.team.root).keys() & {member.name for _, member in self._starts}:
            down.stop(self.team, [name for name in leftovers if name])  # as of a keeper that has just been killed
        for start, member in self._starts:
            remembering.remember(self.team.root, member)
            readiness.expect(self.team.root, member.name)
            if member.headless:
                self._looks[member.name] = starting.under_keeper(start, self.team.root)
            else:
                self._looks[member.name] = starting.in_pane(start, self._panes)

    def lines_on_tie(self) -> list[str]:
        return [f"Work lands on {self._tie.repo.branch}.", *self._tie.hints] if self._tie else []

    def wait_for_members(self) -> list[str]:
        """Wait for those that were started, and say how each member stands."""
        self._states |= starting.wait_until_ready(self.team, self._looks)
        lines = [f"{name}: {state.text}" for name, state in self._states.items()]
        return lines + [state.advice for state in self._states.values() if state.advice]

    def report(self) -> Output:
        lines = self.lines_on_tie() + self.wait_for_members()
        states = self._states
        team = argument(self.team.name)
        has_panes = not all(member.headless for member in self._everyone)
        if has_panes:
            lines.append(f"See them: {' '.join(self._panes.command)} attach")
            lines.append(f"Go to one: team open NAME --team {team}")
        if any(member.headless for member in self._everyone):
            lines.append(f"Their output: team logs NAME --team {team}")
        lines.append(f"Stop them: team down --team {team}")
        value = {
            "team": self.team.name,
            "remarks": self._tie.hints if self._tie else [],
            "members": [{"name": name, "state": state.text, "advice": state.advice} for name, state in states.items()],
            "tmux": self._panes.command if has_panes else None,
        }
        failed = any(state.failed for state in states.values())
        return Output(value, visible("\n".join(lines)), status=1 if failed else 0)


def _already_running(team: Team, agent: Profile, member: Wanted) -> State:
    """An upgrade ends the hosts of the older version, and leaves their harnesses in their panes without a seat."""
    advice = starting.advice_on(team, agent)
    kept = worktrees.kept_persona(team.root, agent.folder) if agent.worktree and agent.folder else Persona()
    if member.persona.has_limits and not kept.has_limits_of(member.persona):
        cure = f"Run `team down {argument(agent.name)}`, and then this again."
        advice = f"{agent.name} does not have the limits that its agent file has now. {cure} {advice or ''}".strip()
    if advice or agent.status != "offline":
        return State("already running", advice=advice)
    cure = "Unless it is starting, or its pane is waiting for you, run `team down` and then `team up` again."
    return State("already running", advice=f"{agent.name} is offline. {cure}")
