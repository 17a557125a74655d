import asyncio
import shutil
from dataclasses import replace

from tests.runner.harness import FOR_EVER, LIMITS, SHORT_GRACE, is_gone, shell, written
from tests.support.repositories import commit
from watchkeep.agents.command import CommandDriver
from watchkeep.model.commands import End, Launch, Prompt
from watchkeep.model.observations import Ended, FaultKind, Prepared, Ready
from watchkeep.model.work import Exit

WORKS_ON = "echo unfinished > work; echo $$ > ../pid; exec sleep 600"


async def test_nothing_starts_before_launch(bench):
    run = bench.begin(bench.scripted([]))
    assert await run.next(Prepared) == Prepared()
    ended = await run.end()
    assert (ended.exit, ended.fault, ended.saved.change) == (None, None, None)
    assert not bench.methods()


async def test_an_end_right_behind_launch_starts_nothing(bench):
    run = await bench.launch(shell("true"))
    run.send(Prompt("Do it"))
    assert (await run.end()).exit is None


async def test_a_run_that_ends_at_once_leaves_a_workspace_that_the_next_can_use(bench):
    assert (await bench.begin(shell("true")).end()).fault is None
    run = await bench.prompt(shell("cat README"))
    assert (await run.ended()).last_output == "hello\n"


async def test_setup_runs_once_in_a_workspace_and_gets_no_token(bench):
    setup = 'echo "token: $WATCHKEEP_TOKEN." | tee -a ../setups'
    first = await bench.prompt(shell("echo working"), setup=setup)
    assert (await first.ended()).last_output == "working\n"
    await (await bench.prompt(shell("true"), setup=setup)).ended()
    assert "token: .\n" in first.transcript
    assert (bench.folder / "setups").read_text() == "token: .\n"


async def test_a_failed_setup_is_a_fault_and_is_tried_again_by_the_next_run(bench):
    for _ in range(2):
        run = bench.begin(shell("true"), setup="echo no compiler >&2; exit 3")
        ended = await run.next(Ended)
        assert (ended.fault.kind, ended.exit) == (FaultKind.SETUP, None)
        assert "code 3" in ended.fault.detail
        assert ended.last_output.endswith("no compiler\n")


async def test_setup_has_a_deadline(bench):
    run = bench.begin(shell("true"), setup="sleep 600", limits=replace(LIMITS, setup=0.05))
    assert "timed out" in (await run.ended()).fault.detail


async def test_end_does_not_wait_for_setup(bench):
    run = bench.begin(shell("true"), setup=WORKS_ON)
    await written(bench.folder / "pid")
    run.send(End(linger=FOR_EVER))
    ended = await run.ended()
    assert (ended.fault, ended.saved.change) == (None, None)
    assert is_gone(bench.folder / "pid")


async def test_a_cancelled_run_still_ends_its_processes_and_saves(bench):
    run = await bench.prompt(shell(WORKS_ON))
    await written(bench.folder / "pid")
    while run.task.cancel():
        await asyncio.wait([run.task], timeout=0.001)
    assert (await run.ended()).saved.change
    assert run.task.cancelled()
    assert is_gone(bench.folder / "pid")
    assert bench.saved("work") == "unfinished"


async def test_an_agent_that_ignores_term_is_killed(bench):
    run = await bench.prompt(shell(f"trap '' TERM; {WORKS_ON}"), limits=SHORT_GRACE)
    await written(bench.folder / "pid")
    assert (await run.end()).exit == Exit(signal=9)


async def test_lingering_lets_the_agent_end_by_itself(bench):
    run = await bench.prompt(shell("echo started; until [ -e ../go ]; do sleep 0.01; done"))
    await run.shows("started")
    run.send(End(linger=FOR_EVER))
    (bench.folder / "go").touch()
    assert (await run.ended()).exit == Exit(code=0)


async def test_the_shortest_linger_holds(bench):
    run = await bench.prompt(shell(WORKS_ON))
    await written(bench.folder / "pid")
    for linger in (FOR_EVER, 0.05, FOR_EVER):
        run.send(End(linger))
    assert (await run.ended()).exit == Exit(signal=15)


async def test_merging_the_tip_reports_the_conflicts(bench):
    await (await bench.prompt(shell("echo mine > README"))).ended()
    commit(bench.repository, {"README": "theirs\n"})
    run = bench.begin(shell("true"), workspace=replace(bench.workspace, tip=bench.head(), merge_tip=True))
    assert await run.next(Prepared) == Prepared(("README",))


async def test_a_missing_repository_is_a_workspace_fault(bench):
    shutil.rmtree(bench.repository)
    ended = await bench.begin(shell("true")).ended()
    assert (ended.fault.kind, ended.saved) == (FaultKind.WORKSPACE, None)


async def test_a_failed_save_outranks_an_earlier_fault(bench):
    ended = await bench.begin(shell("true"), setup="touch work; mv ../*repository ../moved; exit 1").ended()
    assert (ended.fault.kind, ended.saved) == (FaultKind.WORKSPACE, None)
    assert (bench.workspace.folder / "work").exists()


async def test_a_bug_in_a_driver_still_ends_the_run_and_saves(bench, monkeypatch):
    run = await bench.prompt(shell(WORKS_ON))
    await written(bench.folder / "pid")
    for method in ("receive", "wind_down", "close"):
        monkeypatch.setattr(CommandDriver, method, lambda *_: 1 / 0)
    run.send(Prompt("Again"))
    assert "ZeroDivisionError" in (await run.ended()).fault.detail
    assert is_gone(bench.folder / "pid")
    assert bench.saved("work") == "unfinished"


async def test_a_repeated_launch_is_ignored(bench):
    run = await bench.prompt(shell("true"))
    run.send(Launch())
    await run.ended()
    assert run.all(Ready) == [Ready()]


async def test_salvage_saves_what_was_left(bench):
    assert await bench.runner.salvage(bench.workspace) is None
    await (await bench.prompt(shell("true"))).ended()
    (bench.workspace.folder / "left").write_text("behind")
    assert (await bench.runner.salvage(bench.workspace)).change
    assert bench.saved("left") == "behind"
