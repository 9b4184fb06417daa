"""The public API: each method is one transaction of the engine."""
