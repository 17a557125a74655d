"""The driver for agents that speak the Agent Client Protocol, version 1."""
