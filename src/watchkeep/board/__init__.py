"""The only writer. Each function is one step of a transaction, and records the event that explains it."""
