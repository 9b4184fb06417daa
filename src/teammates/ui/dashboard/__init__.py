"""These are the parts of `team top`, whose loop is in `ui/top.py`.

`board` reads the team, and `panes` draws its rows. A row stands for a `choice`, which decides the `keys` that apply.
`acting` turns a key into a command, asking through `dialogs` first, and `shared` runs that command. The screens are
`overview`, `detail` and `readers`.
"""
