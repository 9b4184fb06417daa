"""These files work on the repository and on our worktrees, through the `git` command. They know nothing of the store.

`command` runs git. `branches`, `merging` and `differences` work on commits, and need no folder. `folder` is one
worktree as files, `saving` commits it, and `worktree` is how it follows its member's tasks. `preparing` gives a folder
what git does not, and `running` runs the user's own commands there.
"""
