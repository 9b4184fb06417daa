"""Members: who is on the team, who holds each seat, and what follows from their runs."""
