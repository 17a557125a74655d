"""What a direct look at a tree's processes shows."""

from enum import StrEnum


class Probe(StrEnum):
    RUNNING = "running"
    FROZEN = "frozen"  # the main process or its keeper is stopped
    GONE = "gone"
    UNKNOWN = "unknown"  # the system would not say
