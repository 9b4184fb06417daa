"""The random histories leave nothing out: each public method is played by them, or is shown to be a mere read."""

import inspect
from collections import Counter

import pytest

from core.histories import inside
from core.histories.catalog import CATALOG
from core.histories.machine import GUEST
from core.histories.world import small_world
from landing.histories.playing import METHODS as PLAYED_WITH_GIT
from net.simulation import history
from teammates import Member, Team
from teammates.api.agent import Agent
from teammates.api.codebase import Codebase
from teammates.api.guests import Guests
from teammates.api.needs import Needs

ID = object()  # stands for the id of a request to bo
MESSAGE = object()  # and for that request itself
READS = {
    Member.peers: (),
    Member.status: (),
    Member.show: (ID,),
    Member.may_read: (ID,),
    Member.roster: (),
    Member.pending: (),
    Member.as_human: (),
    Member.as_typed: (),
    Agent.count_due: (),
    Agent.last_served: (),
    Agent.may_work_on: (ID,),
    Agent.is_folder_in_doubt: (),
    Agent.is_leaving_task: (),
    Agent.is_stopping: (),
    Agent.has_served_run: (),
    Agent.has_note_since: (MESSAGE,),
    Team.check_exists: (),
    Team.transaction: (),
    Team.is_networked: (),
    Team.has_code: (),
    Team.unreachable_machines: (),
    Team.breaches: (),
    Team.stuck_mail: (),
    Team.hints_on: (MESSAGE,),
    Team.now: (),
    Team.show_as_to_models: (),
    Team.new_bell: (),
    Team.until_due: (),
    Team.name_of_human: (),
    Team.roster: (),
    Team.profile: ("bo",),
    Team.name_for: ("bo", "/elsewhere"),
    Team.session_of: ("bo",),
    Team.is_paused: (),
    Team.show: (ID,),
    Team.whole_id: ("abcdef",),
    Team.shortened: (ID,),
    Team.thread: (ID,),
    Team.history: (),
    Team.numbered: ([1, 2],),
    Team.messages: (),
    Team.count: (),
    Team.tasks: (),
    Team.held: (),
    Team.dead_letters: (),
    Team.decisions: (),
    Team.search: ("work",),
    Team.claims: (),
    Team.events: (),
    Team.last_event: (),
    Team.close: (),
    Needs.alerts: (),
    Needs.unread_count: (),
    Needs.stalls: (),
    Needs.stopped_at: (),
    Needs.unwanted: ([],),
    Needs.rejections: ({"@qa"},),
    Needs.has_news: (),
    Needs.not_dismissed: ([],),
    Needs.not_announced: ([],),
    Guests.non_guests: (),
    Guests.untaken: (GUEST,),
    Guests.owes: (GUEST, "ana"),
    Guests.find_mail: (GUEST, ID),
}


def methods_of(*classes):
    members = (pair for cls in classes for pair in inspect.getmembers(cls, inspect.isfunction))
    return {method for name, method in members if not name.startswith("_")}


def test_every_entry_and_every_public_method_is_drawn_and_sometimes_succeeds():
    wanted = set(CATALOG) | methods_of(Member, Agent, Team, Guests, Needs) - set(READS) - PLAYED_WITH_GIT
    succeeded = Counter()
    for seed in range(300):
        machines = 3 if seed % 4 == 0 else 1  # One store is quicker.
        steps = history(seed, machines=machines)
        left = wanted - set(succeeded)
        if left <= set(CATALOG) and left.isdisjoint(name for name, _ in steps):
            continue  # It could show nothing new.
        with small_world(seed, machines, strict=False) as world:
            for name, choices in steps:
                world.step(name, choices)
        succeeded += world.succeeded
        if wanted <= set(succeeded):
            break
    missing = sorted(getattr(it, "__qualname__", it) for it in wanted - set(succeeded))
    assert not missing, "Give each an entry of the catalog that can succeed, or list it among the reads."


def test_every_public_method_for_the_teams_code_is_in_the_histories_of_landing():
    """`landing/test_histories.py` shows that those do play them."""
    assert sorted(it.__qualname__ for it in methods_of(Codebase) - PLAYED_WITH_GIT) == []


@pytest.mark.parametrize("seed", range(2))
def test_reads_change_nothing(seed):
    busy = ["ask", "tell", "ask_anyone", "decide", "claim", "deliver", "answer", "write_to_the_guest", "shut_the_door"]
    with small_world(seed, 1, strict=False) as world:
        for name, choices in history(seed, busy, steps=50):
            world.step(name, choices)
        (machine,) = world.machines
        machine.guests.admit(f"/mail/{GUEST}", machine.clock())
        request = machine.human.ask("bo", "work")
        machine.team.roster()  # Timers that are due fire, and crashes are noticed.
        before = inside.contents(machine.team)
        for method, values in READS.items():
            with Team(machine.team.name, machine.home, clock=machine.clock) as team:
                inside.prepare(team, machine.team.engine.slept)
                owners = Agent("bo", team, "/"), team, Guests(team, "amq"), Needs(team)
                owner = next(it for it in owners if method in methods_of(type(it)))
                result = method(owner, *(request.id if it is ID else request if it is MESSAGE else it for it in values))
                if inspect.isgenerator(result):
                    list(result)
            assert inside.contents(machine.team) == before, method.__qualname__
