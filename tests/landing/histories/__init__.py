"""Random histories of landing, with real git. A seed gives one.

The `world` plays `steps` on one machine or two, and kills workers and queues in the middle of them. The `ledger`
notes each piece of work, and `ending` has what must hold once the faults have stopped. `playing` runs it all.
"""
