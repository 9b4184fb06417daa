"""`team work` runs a whole backlog unattended. It joins commands of `launch/` and `ui/`, and so stands above both."""
