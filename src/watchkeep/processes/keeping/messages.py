"""What travels on a lifeline, the socket between the supervisor and one keeper: lines of JSON.

The keeper says `ready` and gets one `Order`. It answers `failed` or `started`, then sends `beat` and `exited` as they
happen, and `ended` last. The supervisor ends a tree by closing its side, which is also what its death does.
An order may have a lease, which each further line from the supervisor extends. The tree ends with it.
"""

import json
from enum import StrEnum
from typing import Any, NamedTuple


class Order(NamedTuple):
    argv: list[str]
    cwd: str
    env: dict[str, str]
    merge_stderr: bool
    grace: float
    heartbeat: float
    marker: str
    record: str  # the path of the tree's record
    sandbox: list[str]  # the command that makes one, or nothing
    lease_ends: float  # on time.monotonic()


class Report(StrEnum):
    READY = "ready"  # the keeper's pid and start
    FAILED = "failed"  # the arguments of an OSError
    STARTED = "started"  # the main process's pid and start
    BEAT = "beat"  # frozen, cpu
    EXITED = "exited"  # code, signal
    ENDED = "ended"  # how many processes were signalled


def encode(*values: object) -> bytes:
    return json.dumps(values).encode() + b"\n"


def decode(line: bytes) -> list[Any]:
    """Empty if the line is cut short: the other side is gone."""
    return list(json.loads(line)) if line.endswith(b"\n") else []
