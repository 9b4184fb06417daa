"""This package serves the team's tools over the Model Context Protocol (MCP)."""
