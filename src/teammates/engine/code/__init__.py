"""These files keep the store's side of the team's code. None of them runs git.

`tying` has the repository's settings, and `changes` has what each task has done. `folders` says what a worktree must
hold before a message is delivered. An answer enters by `proposing`, may wait in `reviewing`, and leaves by `landing`.
`aftermath` is what follows when a request ends, and `plans` remembers the items of plans.
"""
