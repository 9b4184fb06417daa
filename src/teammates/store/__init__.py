"""A team's folder on one machine: its SQLite database, its attachments and its archives. It holds no rules."""
