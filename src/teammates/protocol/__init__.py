"""The words that every other part shares: messages, records, rows, states, names, limits and errors. No I/O."""
