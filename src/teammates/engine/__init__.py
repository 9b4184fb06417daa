"""The only writer. Each operation loads rows, asks the guard, and writes rows, records and the log in one transaction.

An offer changes its lane or state only through `moves.apply`. The asker's side and the worker's side of a request never
call each other's entry points: they post records, which `settling` hands over before the commit if both are on this
machine, and `streams` carries if they are not.
"""
