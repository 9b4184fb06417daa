"""The engine is the only code that writes to the store.

Each operation loads rows, asks the guard, and writes rows, records and the log, all in one transaction. Read it in this
order, after `guard/lifecycle.py` and `guard/scheduling.py`:

1. `transaction` is what every function here is given, and `engine` opens and commits it.
2. `moves` is the one place where an offer changes its lane or its state.
3. `mail/` follows a message from its sending to its end.
4. `settling` carries a transaction's changes through to their consequences, just before it commits.
5. `members/` has the roster, seats and runs. Its other files each add a feature, such as claims or budgets.
6. `upkeep` is done first by whichever transaction finds it due. Most of it is `timers`, which `faults` keeps apart.
7. `queries/` reads the store. `pausing`, `pruning`, `mending` and `needs/` each add one feature.
8. `code/` has worktrees, proposals, reviews and plans. A team with no repository needs none of it.
9. `machines/` exchanges records with other machines. A team on one machine needs none of it.

The asker's side and the worker's side of a request talk by posting records. If both are on this machine, `settling`
hands a record over before the commit. If they are not, `machines/streams` carries it.
"""
