"""The shop story, in which a team takes the backlog of examples/shop to a branch whose tests pass.

`session` types the user's commands, and `narration` tells what the team does meanwhile. `parts` is the scripted
model, and `edits` holds the code that it writes.
"""
