"""The commands, which are the same in the shell, after `/team` in Pi, as a model's tools and in `team top`.

`table/` says what each command takes. `parsing.py` turns a shell's words into a call of one, `lines.py` does so for a
line after `/team`, and `tools.py` for a model's JSON. `run.py` runs the call, whichever surface it came from. It finds
the handler through `handlers.py`, or through a binding that the surface brings for commands in a higher layer.
"""
