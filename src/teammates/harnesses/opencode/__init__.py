"""OpenCode as a host: by a plugin that relays to `hosts/plugin.py`, or headless by the Agent Client Protocol."""
