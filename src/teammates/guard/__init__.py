"""The team's rules. Each function is given rows and the time, and returns a verdict without any I/O.

Read `lifecycle` first, then `scheduling`. The other files can be read in any order.
"""
