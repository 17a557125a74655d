"""Watchkeep runs a team of coding agents on a git repository while nobody is watching."""
