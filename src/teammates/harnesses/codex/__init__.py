"""This is the adapter for Codex. Its terminal UI and our host are two clients of one private app-server."""
