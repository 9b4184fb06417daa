"""This package has the commands that start and stop agents: `team run`, `team up` and `team down`."""
