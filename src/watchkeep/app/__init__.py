"""Wiring: puts the layers together into a supervisor, or into one command without one."""
