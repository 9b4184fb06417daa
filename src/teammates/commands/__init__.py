"""The commands, which are the same in the shell, after `/team` in Pi, as a model's tools and in `team top`.

`table/` says what each command takes, and `parsing.py` turns typed words into a call of one. `run.py` runs that call,
whichever surface it came from. It finds the handler through `handlers.py`, or through a binding that the surface
brings for commands whose code is in a higher layer.
"""
