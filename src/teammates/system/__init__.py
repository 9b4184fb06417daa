"""Everything that depends on the operating system: locks, bells, files, processes and sleep."""
