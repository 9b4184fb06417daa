"""A team's folder: its SQLite database, write lock, bells and files. No policy."""
