"""This package has the commands that start and stop agents, such as `team up`, and the keeper of a headless worker."""
