"""Virtual time, and an event loop that skips to its next timer instead of waiting for it."""

import asyncio
from itertools import count

EVENING = 1_800_000_000.0


class Clock:
    def __init__(self):
        self.awake = 0.0  # the time that was lived through, which is what the promises are measured in
        self.frozen = 0.0  # shows on the steady clock and on the wall's
        self.shifted = 0.0  # shows on the wall's alone
        self.set_back = 0.0

    def steady(self):
        return self.awake + self.frozen

    def wall(self):
        return EVENING + self.steady() + self.shifted

    def shift(self, seconds):
        self.shifted += seconds
        self.set_back += max(0.0, -seconds)


class _Task(asyncio.Task):
    """Hashed by its number instead of its address, so that a set of tasks has the same order each time."""

    def __init__(self, number, coroutine, **options):
        self.number = number
        super().__init__(coroutine, **options)

    def __hash__(self):
        return self.number


class VirtualLoop(asyncio.BaseEventLoop):
    def __init__(self, clock):
        super().__init__()
        self._clock = clock
        self._selector = self
        numbers = count()
        self.set_task_factory(lambda loop, coroutine, **options: _Task(next(numbers), coroutine, loop=loop, **options))
        self.set_debug(False)

    def time(self):
        return self._clock.steady()

    def select(self, timeout):
        assert timeout is not None, "every task waits, and no timer is set"
        self._clock.awake += timeout
        return ()

    def _process_events(self, events):
        """There is no I/O."""

    def discard(self):
        """Unwind whatever is left, with no time passing."""
        while tasks := asyncio.all_tasks(self):
            for task in tasks:
                task.cancel()
            self.call_soon(self.stop)
            self.run_forever()
        self.close()
