"""Frozen records, the transition table and errors. Standard library only."""
