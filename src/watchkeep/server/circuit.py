"""Tells an agent that is making the same refused call over and over to do something else."""

from collections import OrderedDict
from dataclasses import replace

from watchkeep.model.errors import Code
from watchkeep.server.reply import Reply

REFUSALS = 3
_RUNS_REMEMBERED = 10_000
# These say that the caller has no standing, or that the call may well have worked.
_NOT_COUNTED = {Code.UNAUTHENTICATED, Code.RUN_ENDED, Code.OUTCOME_UNKNOWN}


class Circuits:
    """In memory, as no run outlives its supervisor. Another refusal starts a new count; a successful write ends it.

    The call is still tried each time, so an open circuit never refuses what has become possible.
    """

    def __init__(self) -> None:
        self._streaks: OrderedDict[str, tuple[str, int]] = OrderedDict()

    def close(self, token: str) -> None:
        self._streaks.pop(token, None)

    def refused(self, token: str, call: str, reply: Reply) -> Reply:
        if reply.retryable or reply.error in _NOT_COUNTED:
            return reply
        last, times = self._streaks.pop(token, (call, 0))
        times = times + 1 if last == call else 1
        self._streaks[token] = call, times
        if len(self._streaks) > _RUNS_REMEMBERED:
            self._streaks.popitem(last=False)
        if times <= REFUSALS:
            return reply
        return replace(
            reply,
            error=Code.CIRCUIT_OPEN,
            message=f"This same call has been refused {times} times in a row, with {reply.error}: {reply.message}",
            next=f"Do not repeat it. {reply.next} If you cannot, call `ask`.",
        )
