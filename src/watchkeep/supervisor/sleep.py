"""Tells time that the supervisor lived through from time that it slept through."""

import asyncio
from collections.abc import Callable


class SleepDetector:
    def __init__(self, wall_clock: Callable[[], float]) -> None:
        self._wall_clock = wall_clock
        self._last: tuple[float, float] | None = None

    def elapsed(self, at_most: float) -> float | None:
        """Seconds since the last call. None: more than `at_most`, so the process was not running for part of them.

        A stopped process shows on the steady clock, and a suspended machine only on the wall's.
        """
        steady, wall = now = asyncio.get_running_loop().time(), self._wall_clock()
        (last_steady, last_wall), self._last = self._last or now, now
        return None if max(steady - last_steady, wall - last_wall) > at_most else steady - last_steady
