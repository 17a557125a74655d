import subprocess
import sys
from dataclasses import replace

import pytest

from tests.runner.harness import LIMITS, SHORT_GRACE, shell
from tests.support.waiting import eventually
from watchkeep.config.presets import PRESETS
from watchkeep.model.commands import ToolsListed
from watchkeep.model.observations import FaultKind, Ready
from watchkeep.model.run_spec import AgentSpec, Permissions, Protocol
from watchkeep.model.work import Exit


def fake(script, **settings):
    return replace(shell(script, **settings), protocol=Protocol.ACP)


def answering(*replies):
    """Shell that reads one request for each reply."""
    lines = (f"""read r; echo '{{"jsonrpc":"2.0","id":{n},{reply}}}'""" for n, reply in enumerate(replies) if reply)
    return "; ".join(lines)


GREETING = '"result":{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}'
OPENED = '"result":{"sessionId":"new"}'


def test_the_sdk_is_not_loaded_until_it_is_needed():
    probe = "import sys, watchkeep.runner.local; print('acp' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "False\n"


async def test_the_agent_gets_the_verbs_and_ends_without_a_signal(bench):
    run = await bench.one_turn(bench.scripted([{"write": {"a/b": "new"}}, {"verb": ["finish", {"summary": "Done"}]}]))
    ended = await run.ended()
    assert (ended.exit, ended.fault, ended.processes) == (Exit(code=0), None, 0)
    assert bench.saved("a/b") == "new"
    assert bench.methods() == ["initialize", "session/new", "session/close"]
    assert bench.recorded("prompts") == [{"task": 7, "run": 1, "resumed": False, "text": "Do it"}]
    assert bench.recorded("replies")[0]["reply"]["data"] == {
        "path": "/mcp",
        "bearer": "Bearer the-token",
        "session": "the-session",
        "name": "finish",
        "arguments": {"summary": "Done"},
    }


@pytest.mark.parametrize(
    ("script", "method"), [({}, "session/resume"), ({"capabilities": {"loadSession": True}}, "session/load")]
)
async def test_a_session_continues_in_its_mode_and_without_its_history(bench, script, method):
    agent = bench.scripted([{"say": "first"}], [{"say": "second"}], script=script, preset="claude")
    first = await bench.one_turn(agent)
    second = await bench.one_turn(agent, session=first.ready.session)
    assert second.ready == Ready(first.ready.session, resumed=True)
    assert second.transcript == "second\n"
    assert bench.methods()[bench.methods().index(method) + 1] == "session/set_mode"


async def test_a_session_that_is_lost_is_replaced(bench):
    run = await bench.one_turn(bench.scripted([]), session="forgotten")
    assert not run.ready.resumed
    assert run.ready.session not in (None, "forgotten")
    assert "No such session" in run.transcript


async def test_a_session_that_hangs_on_loading_is_replaced(bench):
    await bench.one_turn(bench.scripted([]))  # loads the SDK, which would otherwise use up the short limit
    script = f"{answering(GREETING)}; read load; read cancel; {answering(None, None, OPENED)}; read end"
    run = await bench.launch(fake(script), session="old", limits=replace(LIMITS, start=3))
    assert await run.next(Ready) == Ready("new", resumed=False)


async def test_no_session_is_offered_that_could_not_be_continued(bench):
    run = await bench.one_turn(bench.scripted([], script={"capabilities": {}}), session="earlier")
    assert run.ready == Ready(None, resumed=False)
    assert bench.methods() == ["initialize", "session/new"]


@pytest.mark.parametrize(
    ("preset", "permissions", "setting", "environment"),
    [
        ("codex", Permissions.ALLOW, {"modeId": "agent-full-access"}, "NO_BROWSER=1"),
        ("codex", Permissions.DENY, {"modeId": "read-only"}, "NO_BROWSER=1"),
        ("gemini", Permissions.ALLOW, {"modeId": "default"}, "GEMINI_CLI_TRUST_WORKSPACE=true"),
        ("opencode", Permissions.ASK, {"configId": "mode", "value": "build"}, 'OPENCODE_PERMISSION={"*": "ask"'),
    ],
)
async def test_a_preset_gets_its_mode_and_its_defaults(bench, preset, permissions, setting, environment):
    step = {"shell": f"env | grep ^{environment.partition('=')[0]}="}
    run = await bench.one_turn(bench.scripted([step], preset=preset, permissions=permissions))
    assert bench.recorded("requests")[2]["params"] == {"sessionId": run.ready.session} | setting
    assert f"[result] {environment}" in run.transcript


async def test_codex_is_told_to_wait_for_the_verbs_whenever_a_session_opens(bench):
    agent = bench.scripted([], preset="codex")
    await bench.one_turn(agent, session=(await bench.one_turn(agent)).ready.session)
    told = {request["method"]: request["params"].get("_meta") for request in bench.recorded("requests")}
    assert told["session/new"] == told["session/resume"] == {"mcpStartupAwaitTimeoutMs": 60_000}


async def test_an_agent_that_lists_tools_late_is_ready_only_once_it_has(bench):
    run = await bench.launch(bench.scripted([], preset="qwen"))
    await eventually(lambda: "session/set_mode" in bench.methods())
    assert not run.all(Ready)
    run.send(ToolsListed())
    await run.next(Ready)


async def test_an_agent_that_is_not_installed_is_told_how_to_be(bench):
    agent = AgentSpec("claude", Protocol.ACP, PRESETS["claude"].command, "claude", {"PATH": str(bench.folder)})
    ended = await (await bench.launch(agent)).ended()
    assert (ended.fault.kind, ended.exit) == (FaultKind.START, None)
    assert PRESETS["claude"].install in ended.fault.detail


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (answering('"result":{"protocolVersion":2}'), "version 2"),
        (answering('"error":"Sign in first"'), "Sign in first"),
        (answering(GREETING, '"result":null'), "without a usable id"),
        (answering(GREETING, OPENED, '"error":{"code":-32602,"message":"No"}'), "refused the mode 'default'"),
        ("exec >&-", "closed its stdout"),
    ],
    ids=["version", "error", "no session", "mode", "hangs up"],
)
async def test_a_failed_handshake_gives_its_cause(bench, script, cause):
    run = await bench.launch(fake(f"{script}; exec sleep 600", preset="claude"), limits=SHORT_GRACE)
    fault = (await run.ended()).fault
    assert fault.kind is FaultKind.START
    assert cause in fault.detail


async def test_an_agent_that_exits_at_once_leaves_its_last_words(bench):
    ended = await (await bench.launch(fake("echo Node is too old >&2; exit 9"))).ended()
    assert (ended.fault.kind, ended.exit) == (FaultKind.START, Exit(code=9))
    assert "Node is too old" in ended.last_output


async def test_starting_has_a_deadline(bench):
    ended = await (await bench.launch(fake("exec sleep 600"), limits=replace(LIMITS, start=0.05))).ended()
    assert ended.fault.kind is FaultKind.START
    assert "limits.start" in ended.fault.detail


async def test_end_does_not_wait_for_the_handshake(bench):
    run = await bench.launch(fake("read request; echo heard; exec sleep 600"))
    await run.shows("heard")
    ended = await run.end()
    assert (ended.fault, ended.exit) == (None, Exit(signal=15))
