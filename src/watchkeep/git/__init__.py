"""Workspaces, saved work and the landing branch."""
