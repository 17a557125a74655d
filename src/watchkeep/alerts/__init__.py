"""Sends stored alerts to the endpoints in `notify`."""
