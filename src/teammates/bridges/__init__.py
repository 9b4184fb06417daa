"""A bridge carries mail to and from another messaging system, whose users take part in a team as guests."""
