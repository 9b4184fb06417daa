"""This is the adapter for any headless agent that speaks the Agent Client Protocol (ACP)."""

from teammates.system.entry_points import skip_malformed

skip_malformed()  # before the protocol's library is imported
