"""This package serves the team's tools over the Model Context Protocol (MCP)."""

from teammates.system.entry_points import skip_malformed

skip_malformed()  # before the protocol's library is imported
