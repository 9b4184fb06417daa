"""Random histories of a team, which the state machine and the simulation share.

A history is a list of steps. Each is the name of an entry in the `catalog`, and a seed for that entry's choices. The
`world` plays it on its `machine`s, the `witness` checks each step, and `endings` has what must come right at last.
Only `inside` knows how the engine and the store are built.
"""

from core.histories import faults, good_work, guests, membership, needs, owners, receiving, sending

# Importing these fills the catalog.
__all__ = ["faults", "good_work", "guests", "membership", "needs", "owners", "receiving", "sending"]
