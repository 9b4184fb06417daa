"""Bridges to other messaging systems, whose users take part in a team as guests."""
