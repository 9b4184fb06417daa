"""Starting and stopping agents: `team run`, `team up` and `team down`."""
