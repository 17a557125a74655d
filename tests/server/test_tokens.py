from tests.support.repositories import make_repository
from tests.support.serving import OPERATOR, authorized, reply_of


async def test_a_verb_is_the_same_over_http_and_mcp(board, server):
    run = await board.start(title="Ünïcode 題")
    async with server.mcp(run.token) as mcp:
        assert {tool.name for tool in (await mcp.list_tools()).tools} <= set(board.gateway.verbs)
        assert reply_of(await mcp.call_tool("note", {"text": "Chose B", "kind": "decision"}))["ok"]
        over_mcp = reply_of(await mcp.call_tool("get_task", {}))
    assert over_mcp == (await server.post(run.token, "get_task")).json()
    assert [(note["kind"], note["text"]) for note in over_mcp["data"]["notes"]] == [("decision", "Chose B")]


async def test_loopback_is_not_an_identity(board, server):
    await board.start()
    for path in ("/v1/verbs/get_task", "/v1/commands/status", "/mcp"):
        for headers in ({}, authorized("a guess")):
            response = await server.http.post(path, json={}, headers=headers)
            assert (response.status_code, response.json()["error"]) == (401, "unauthenticated")


async def test_a_run_cannot_lift_a_stop(board, server):
    stopped = await board.add()
    await board.command("stop", task=stopped)
    run = await board.start()
    response = await server.http.post("/v1/commands/resume", json={"task": stopped}, headers=authorized(run.token))
    assert (response.status_code, await board.status(stopped)) == (403, "stopped")
    await server.http.post("/v1/commands/resume", json={"task": stopped}, headers=authorized(OPERATOR))
    assert await board.status(stopped) == "pending"


async def test_a_run_reads_its_project_changes_its_task_and_sees_no_other_project(board, tmp_path):
    run, neighbour = await board.start(), await board.add(backlog=True)
    elsewhere = make_repository(tmp_path / "other", {"watchkeep.toml": 'agent = "claude"'})
    foreign = (await board.command("add", folder=str(elsewhere.resolve()), title="Secret"))["task"]
    assert (await run.call("get_task", task=neighbour)).ok
    assert (await run.call("note", text="x", task=neighbour)).error == "forbidden"
    assert (await run.call("get_task", task=foreign)).error == "not_found"
    assert [task["id"] for task in (await run.do("list_tasks"))["tasks"]] == [run.task, neighbour]


async def test_an_ended_runs_token_is_good_for_nothing(board, server):
    run = await board.start()
    await run.exit(code=1)
    await board.next_run()
    response = await server.post(run.token, "get_task")
    assert (response.status_code, response.json()["error"]) == (409, "run_ended")
    async with server.mcp(run.token) as mcp:
        assert reply_of(await mcp.call_tool("finish", {}))["error"] == "run_ended"
