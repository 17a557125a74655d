"""Drivers that speak to an agent's process: over ACP, or as a plain command."""
