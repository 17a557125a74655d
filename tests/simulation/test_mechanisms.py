"""The proof can fail: a night that keeps every promise breaks one when the mechanism that protects it is taken away."""

import pytest

from tests.simulation import promises
from tests.simulation.night import Night


def _nothing(*_, **__):
    return None


STOP_GATE = {f"rules.{module}.stop_in_force": _nothing for module in ("stop", "decide", "lead")}
# The mechanism, what takes its place, the seed, the promise, and how it breaks.
CASES = {
    "breaker": ({"rules.breaker.struck": lambda breaker, *_, **__: breaker}, 0, promises.NothingLoops, "in a row"),
    "verb's deadline": (
        {"server.verbs.call.Call.deadline": float("inf")},
        0,
        promises.NothingWaitsUnexplained,
        "never answered",
    ),
    "delegation watchdog": (
        {"rules.watchdog.judge_delegation": _nothing},
        0,
        promises.NothingWaitsUnexplained,
        "without its children's results",
    ),
    "reconciliation guard": (
        {"board.job_requests.job_in_the_way": _nothing},
        0,
        promises.NothingIsRepeatedBlindly,
        "nobody has looked",
    ),
    "job cancellation": ({"server.verbs.jobs.cancel_job": _nothing}, 0, promises.NothingIsRepeatedBlindly, "runs on"),
    "idle sweep": ({"supervisor.sweeper.due_sweep": _nothing}, 0, promises.NothingWaitsUnexplained, "has been idle"),
    "Stop gate": (STOP_GATE, 0, promises.StopIsFinal, "Stop"),
}


@pytest.mark.parametrize(("substitutes", "seed", "promise", "words"), CASES.values(), ids=CASES)
def test_a_promise_breaks_without_its_mechanism(substitutes, seed, promise, words, tmp_path, monkeypatch):
    assert Night(seed, tmp_path).play() is None

    for name, substitute in substitutes.items():
        monkeypatch.setattr(f"watchkeep.{name}", substitute)
    failure = Night(seed, tmp_path).play()

    assert isinstance(failure, promises.Broken)
    assert failure.promise is promise
    assert words in str(failure)
