"""One table of commands, and their handlers. The CLI, `/team`, the model's tools and the reference all come from it."""
