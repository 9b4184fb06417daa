"""The adapter for OpenCode. With a screen it is `plugin.js`, which talks over the pipe to `host/plugin.py`.

A headless OpenCode is driven by the Agent Client Protocol instead.
"""
