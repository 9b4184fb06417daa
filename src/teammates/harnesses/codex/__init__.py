"""This is the adapter for Codex. Our host is a client of a private app-server, as is any terminal UI."""
