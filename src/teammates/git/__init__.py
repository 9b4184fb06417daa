"""These files work on the repository and on our worktrees, through the `git` command. They know nothing of the store.

`command` runs git. `branches`, `merging`, `differences` and `snapshots` work on commits, and need no folder.

`folder` is one worktree as files. `reading` makes a tree of them, `saving` commits that, and `strays` keeps what a
worker's own git has left elsewhere. `worktree` is how a folder follows its member's tasks: `starting` says what it is
to hold, and `aside` has what no commit can. `preparing` gives it what git does not, and `running` runs the user's own
commands there.
"""
