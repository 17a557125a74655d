import heapq
from collections.abc import Hashable, Iterable, Mapping
from graphlib import TopologicalSorter
from typing import TypeVar

K = TypeVar("K", bound=Hashable)


def stable_order(after: Mapping[K, Iterable[K]]) -> list[K]:
    """The keys, each after those of them that it names, and otherwise as given. Raises graphlib.CycleError."""
    keys = list(after)
    position = {key: number for number, key in enumerate(keys)}
    sorter = TopologicalSorter({key: [other for other in others if other in position] for key, others in after.items()})
    sorter.prepare()
    ordered: list[K] = []
    ready: list[int] = []
    while sorter.is_active():
        for key in sorter.get_ready():
            heapq.heappush(ready, position[key])
        ordered.append(keys[heapq.heappop(ready)])
        sorter.done(ordered[-1])
    return ordered
