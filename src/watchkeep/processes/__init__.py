"""The only place that starts a process, and the proof that it has ended."""
