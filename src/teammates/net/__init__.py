"""This package lets one team span several machines.

The link (`python -m teammates.net ROOT`) is the only process of a team that touches the network. A record passes
through three layers on its way from the store to another machine:

    exchange    decides what to send, acknowledge and send again, and who is reachable; it has no socket or clock
    sealing     turns an envelope into a signed, encrypted packet and back, the same in every mode
    transport   moves packets, and may lose them; there is one for each mode: `broker`, `mesh` and `swim`

`link` joins these three to the clock and the team's bell.

Commands run in other processes. They use `connecting` and `control` to start, ask and stop the link, `machines` to
list the other machines, and `health` to say what is wrong.
"""
