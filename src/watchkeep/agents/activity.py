"""Counts what an agent does, as far as it shows on its pipes."""

from collections.abc import Hashable


class Activity:
    def __init__(self) -> None:
        self.outputs = 0
        self.tool_calls = 0
        self.repeats = 0
        self._open: dict[str, None] = {}  # oldest first
        self._repeated: Hashable = None

    @property
    def open_tool(self) -> str | None:
        return next(iter(self._open), None)

    def count_output(self) -> None:
        self.outputs += 1

    def open_call(self) -> str:
        """Return an id for the call. The agent's own will not do, as some models use one again and again."""
        self.outputs += 1
        self.tool_calls += 1
        call = f"call {self.tool_calls}"
        self._open[call] = None
        return call

    def close_call(self, call: str, fingerprint: Hashable = None) -> None:
        """`fingerprint` stands for its input and its result. A call without one plays no part in `repeats`."""
        if call not in self._open:
            return
        del self._open[call]
        self.outputs += 1
        if fingerprint is not None:
            self.repeats = self.repeats + 1 if fingerprint == self._repeated else 1
            self._repeated = fingerprint

    def forget_call(self, call: str) -> None:
        self._open.pop(call, None)

    def forget_turn(self) -> None:
        self._open.clear()
        self.repeats = 0
