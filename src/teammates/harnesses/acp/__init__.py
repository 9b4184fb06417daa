"""Any agent that speaks the Agent Client Protocol, as an unattended worker."""
