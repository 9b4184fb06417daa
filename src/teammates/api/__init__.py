"""The Python API: `Member` takes part in a team, and `Team` looks at one. `Agent` and `Guests` serve hosts and bridges.

A method checks its arguments, runs an operation of the engine in a transaction, and returns values
that stay good after that transaction has ended.
"""
