"""Reads tasks from the files in which people already keep them."""
