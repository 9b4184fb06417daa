"""The adapter for Claude Code: a plugin whose mod, `mod.js`, talks over the pipe to `host/plugin.py`."""
