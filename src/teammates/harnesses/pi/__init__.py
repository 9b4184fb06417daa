"""Pi as a host. `extension/` runs inside Pi and relays to one resident process of this package."""

HEADLESS = "TEAM_HEADLESS"  # set for a Pi that `headless.py` drives
