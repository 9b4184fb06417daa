"""Wording, framing and escaping: `models` for what a model reads, `people` for a terminal, `remarks` for both."""
