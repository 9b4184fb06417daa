"""The bridge to AMQ (Agent Message Queue): whoever uses the `amq` command is a teammate."""
