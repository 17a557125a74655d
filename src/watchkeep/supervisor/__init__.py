"""Loops that observe, decide and act."""
