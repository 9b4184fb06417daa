"""This is the adapter for any headless agent that speaks the Agent Client Protocol (ACP)."""
