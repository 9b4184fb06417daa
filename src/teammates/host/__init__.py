"""Harnesses as members: `loop` is shared by all, and each folder only translates one harness's events to it."""
