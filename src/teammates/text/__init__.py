"""This package words what models and people read. It knows only `protocol/`, and does no input or output."""
