"""A host is the process that holds an agent's seat. This package has all of it that is the same for every harness."""
