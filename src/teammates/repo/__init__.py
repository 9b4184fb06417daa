"""These files tie a team to a repository, and land its work there.

`tying` is `team repo`, with `settings`, `environment` and `following`. `process` is the landing queue's process, which
gives each round to `queue`; `batches` builds the commits, and `checking` checks them. `cleaning` deletes what has
landed. `backlog` reads a plan, with `markdown` and `items`; `planning` sends it, with `matching` and `mentions`.
"""
