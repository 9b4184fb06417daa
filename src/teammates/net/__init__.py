"""One team across machines.

The link (`python -m teammates.net ROOT`) is the only process of a team that touches the network. From the
engine outwards:

    exchange   what to send, acknowledge and send again, and who is reachable; no socket or clock
    sealing    frames to signed, encrypted packets and back; the same bytes in every mode
    transport  moves packets, and may lose them: `broker`, `mesh` or `swim`

`link` joins these to the clock and the bell. `control` starts, asks and stops the link from another process,
and `health` says what is wrong with it.
"""
