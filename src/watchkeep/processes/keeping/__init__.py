"""What runs in the keepers and in the process that forks them. Synchronous, single-threaded and light on imports."""
