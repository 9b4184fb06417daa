"""The catalog of harnesses, and one adapter for each. An adapter only translates its harness's events for the host."""
