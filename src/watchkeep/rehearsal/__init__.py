"""A scripted agent, the sample project that it works on, and the night of faults."""
