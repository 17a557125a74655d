import pytest

from tests.runner.harness import update
from watchkeep.model.observations import Usage


def cost(amount, currency="USD"):
    return update("usage_update", used=100, cost={"amount": amount, "currency": currency})


def fill(used):
    return update("usage_update", used=used)


def reply(tokens):
    return update("agent_message_chunk", content={"text": ""}, _meta={"usage": {"totalTokens": tokens}})


NONSENSE = [cost(0), cost(-1), cost(float("nan")), cost("1"), cost(1, "EUR"), reply(10**30), reply(None)]
WAYS = {
    "claude": ([fill(90), fill(100), cost(0.5), cost(0.5), {"tokens": 300}], [Usage(cost=0.5), Usage(tokens=300)]),
    "codex": ([fill(100), fill(100), fill(150), {"tokens": 300}], [Usage(tokens=n) for n in (100, 150, 50)]),
    "gemini": ([fill(100), fill(150), {"tokens": 250}], [Usage(tokens=100), Usage(tokens=150)]),
    None: ([*NONSENSE, reply(100), reply(100)], [Usage(tokens=100)] * 2),
}


@pytest.mark.parametrize("preset", WAYS)
async def test_usage_comes_in_increments_and_nothing_counts_twice(bench, preset):
    steps, expected = WAYS[preset]
    assert (await bench.one_turn(bench.scripted(steps, preset=preset))).all(Usage) == expected


async def test_a_continued_session_may_count_on_or_start_again(bench):
    agent = bench.scripted([cost(1), cost(3)], [cost(3.5)], [cost(0.25), cost(1)], [cost(8)])
    first = await bench.one_turn(agent)
    counting_on = await bench.one_turn(agent, session=first.ready.session, session_cost=3)
    starting_again = await bench.one_turn(agent, session=first.ready.session, session_cost=3.5)
    replaced = await bench.one_turn(agent, session="forgotten", session_cost=4.5)
    costs = [[usage.cost for usage in run.all(Usage)] for run in (first, counting_on, starting_again, replaced)]
    assert costs == [[1, 2], [0.5], [0.25, 0.75], [8]]


async def test_a_turn_that_the_stop_ladder_cancels_is_counted(bench):
    run = await bench.prompt(bench.scripted([{"tokens": 70}, {"say": "working"}, {"hang": True}]))
    await run.shows("working")
    await run.end()
    assert run.all(Usage) == [Usage(tokens=70)]
