"""Moves each live run's clocks on."""

import asyncio

from watchkeep.supervisor.live_runs import LiveRuns

_TICK = 0.5


class Ageing:
    def __init__(self, live: LiveRuns) -> None:
        self._live = live
        self._last: float | None = None

    async def step(self) -> float:
        now = asyncio.get_running_loop().time()
        elapsed, self._last = now - (self._last or now), now
        for live in self._live.all():
            live.age(elapsed)
        return _TICK
