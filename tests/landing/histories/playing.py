"""This plays the history of a seed to its end, and counts the steps and the public methods that have succeeded."""

import contextlib
from collections import Counter
from unittest.mock import patch

from landing.histories import ending
from landing.histories.steps import STEPS
from landing.histories.world import world_of
from teammates import Member
from teammates.api.codebase import Codebase

# The public methods that these histories play, and that those of the core do not.
PLAYED = {
    Member: ("land", "set_aside"),
    Codebase: (
        *(
            "repo",
            "branches",
            "tied_elsewhere",
            "tie",
            "revise",
            "trouble",
            "last_tip",
            "change_of",
            "planned",
            "send_planned",
        ),
        *("register_queue", "retire_queue", "waiting", "send_back", "ask_for_review", "answer_unchanged"),
        *("begin_landing", "not_landed", "landed", "at_work", "tell_of_overlap", "tell_human", "set_trouble"),
        *("ended_tasks", "mark_cleared", "trouble_notice", "plans", "rename_plan", "items_among", "can_move"),
        "being_edited",
    ),
}
METHODS = {getattr(cls, name) for cls, names in PLAYED.items() for name in names}
_TRIES = 3  # in one step, to find something to do


def play(seed, steps=50):
    """Every second seed has two machines."""
    succeeded = Counter()
    with _counting(succeeded), world_of(seed, machines=1 + seed % 2) as world:
        try:
            _play(world, steps, succeeded)
            ending.drain(world)
            ending.check(world)
        except BaseException as failure:
            failure.add_note("\n".join([f"Seed {seed}, with {world.settings}:", *world.story]))
            raise
    return succeeded


def _play(world, steps, succeeded):
    world.has_faults = True
    mix = _mix(world)
    for _ in range(steps):
        for step in world.dice.sample(mix, _TRIES):
            if world.attempt(step):
                succeeded[step] += 1
                break
        if world.chance(0.7):
            world.carry()
        world.later(0.1)
        for project in world.projects:
            assert project.team.breaches() == []
            assert world.is_disturbed or (project.code.trouble(), project.code.trouble_notice()) == (None, None)


def _mix(world):
    """The steps of one history, each as often as its weight. A few that often meet find more than all at once."""
    share = world.pick(0.5, 0.7, 1)
    mix = []
    for step, (weight, basic, machines) in STEPS.items():
        if machines <= len(world.projects) and (basic or world.chance(share)):
            mix += [step] * weight
    return mix


@contextlib.contextmanager
def _counting(succeeded):
    def counted(method):
        def call(*values, **options):
            result = method(*values, **options)
            succeeded[method] += 1
            return result

        return call

    with contextlib.ExitStack() as stack:
        for cls, names in PLAYED.items():
            for name in names:
                stack.enter_context(patch.object(cls, name, counted(getattr(cls, name))))
        yield
