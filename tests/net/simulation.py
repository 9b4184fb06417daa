"""Three machines in one process, on the real engine, store and link logic. One seed decides all that happens."""

import random

from core.histories import catalog, endings
from core.histories.world import small_world

MACHINES, STEPS = 3, 120


def history(seed, entries=None, steps=STEPS, machines=MACHINES):
    """The steps of a seed: from these entries of the catalog, or else from a random part of it."""
    dice = random.Random(seed)
    entries = entries or catalog.mix(dice, machines)
    return [(dice.choice(entries), dice.getrandbits(32)) for _ in range(steps)]


def simulate(seed, entries=None, strict=True, machines=MACHINES):
    with small_world(seed, machines, strict) as world:
        for name, choices in history(seed, entries, machines=machines):
            world.step(name, choices)
        endings.finish(world, endings.ENDINGS[seed % len(endings.ENDINGS)])
    return world
