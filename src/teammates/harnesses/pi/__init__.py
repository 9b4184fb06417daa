"""The adapter for Pi. `extension/` runs inside Pi, and talks over the pipe to the host in `host.py`."""

HEADLESS = "TEAM_HEADLESS"  # set for a Pi that `headless.py` drives
