"""Settings files and the layout of the home."""
