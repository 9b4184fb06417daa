"""A message from its sending to its end."""
