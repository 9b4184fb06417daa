"""Claude Code as a host, by a plugin whose mod relays to `hosts/plugin.py`."""
