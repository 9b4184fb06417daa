"""The team's rules. Each function is given rows and the time, and returns a verdict: no I/O, no clock, no memory."""
