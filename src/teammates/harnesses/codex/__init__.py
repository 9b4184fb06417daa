"""Codex as a host: its terminal UI and our bridge are two clients of one private app-server."""
