import pytest

APPROACH = "Split the work by module, so that each part can be checked alone. " * 3
SUBTASKS = [{"title": "Docs", "after_index": [2]}, {"title": "Schema"}, {"title": "API", "after_index": [1]}]


async def planned_events(board, task):
    return [event for event in (await board.show(task))["events"] if event["kind"] == "planned"]


async def test_the_claim_commits_and_the_gate_is_never_skipped(board):
    run = await board.start()
    await run.do("note", text="Not a decision")
    for _ in range(2):
        reply = await run.call("plan", approach=APPROACH, subtasks=SUBTASKS)
        assert (reply.error, reply.missing) == ("tracing_gap", ("decision",))
    shown = await board.show(run.task)
    assert (shown["approach"], shown["children"]) == (APPROACH, [])
    assert len(await planned_events(board, run.task)) == 1


async def test_subtasks_are_made_once_as_children_in_their_order(board):
    run = await board.start()
    await run.do("note", text="By module", kind="decision")
    docs, schema, api = (await run.do("plan", approach=APPROACH, subtasks=SUBTASKS))["tasks"]
    assert (await run.do("plan", approach=APPROACH + "Again.", subtasks=SUBTASKS))["tasks"] == [docs, schema, api]
    tasks = {task["id"]: task for task in (await run.do("list_tasks"))["tasks"] if task["parent"] == run.task}
    assert {number: task["after"] for number, task in tasks.items()} == {schema: [], api: [schema], docs: [api]}


@pytest.mark.parametrize(
    "arguments",
    [
        {"approach": "x" * 149},
        {"approach": APPROACH, "subtasks": [{"title": "A", "after_index": [1]}]},
        {"approach": APPROACH, "subtasks": [{"title": "A", "after_index": [1]}, {"title": "B", "after_index": [0]}]},
    ],
)
async def test_a_short_approach_or_an_impossible_order_claims_nothing(board, arguments):
    run = await board.start()
    assert (await run.call("plan", **arguments)).error == "invalid_input"
    assert await planned_events(board, run.task) == []


async def test_a_worker_plans_only_its_own_task(board):
    run = await board.start()
    assert (await run.call("plan", approach=APPROACH, task=await board.add())).error == "forbidden"
