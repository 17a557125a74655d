from dataclasses import replace
from functools import partial

import pytest
from sqlalchemy.exc import IntegrityError

from watchkeep.board import runs
from watchkeep.model.observations import Fault, FaultKind


async def test_the_database_allows_a_task_one_live_run(board):
    run = await board.start()
    with pytest.raises(IntegrityError):
        await board.store.write(lambda tx: tx.runs.add(replace(tx.runs[run.id], token_hash="another")))


async def test_a_finish_is_a_claim_until_the_processes_are_gone(board):
    run = await board.start()
    await run.do("finish", summary="All good")
    assert await board.status(run.task) == "running"
    await run.exit(code=1, change="a")
    shown = await board.show(run.task)
    assert (shown["status"], shown["commit"]) == ("landing", None)
    assert (shown["runs"][0]["cause"], shown["runs"][0]["actor"]) == ("finished", "agent")


async def test_an_empty_change_is_not_a_finish_unless_the_agent_says_so(board):
    run = await board.start()
    await run.exit()
    assert await board.status(run.task) == "pending"
    run = await board.next_run()
    await run.do("finish", no_change=True)
    await run.exit()
    assert await board.status(run.task) == "landing"


async def test_work_that_could_not_be_saved_does_not_go_to_landing(board):
    run = await board.start()
    await run.do("finish")
    await run.exit(change="a", fault=Fault(FaultKind.WORKSPACE, "The disk is full."))
    assert await board.status(run.task) == "pending"


async def test_progress_does_not_lift_the_ceiling_on_runs_and_resume_does(board):
    board.configure(limits={"task_runs": 2})
    task = await board.add()
    for change in "ab":
        await (await board.next_run()).exit(code=1, change=change)
    assert await board.dispatch() == []
    assert await board.status(task) == "blocked"
    await board.command("resume", task=task)
    await board.next_run()


async def test_stops_and_continuations_count_toward_no_ceiling(board):
    run = await board.start()
    await board.command("stop", task=run.task)
    await run.exit(code=143)
    await board.command("resume", task=run.task)
    run = await board.next_run()
    await run.do("ask", question="Which?")
    await run.exit()
    await board.command("answer", task=run.task, text="That one")
    await (await board.next_run()).exit(code=1)
    assert (await board.task(run.task)).spent.runs == 1


async def test_an_answer_that_comes_before_the_run_has_ended_waits_for_that(board):
    run = await board.start()
    await run.do("ask", question="Which?")
    await board.command("answer", task=run.task, text="That one")
    assert await board.dispatch() == []
    await run.exit()
    await board.next_run()
    assert "That one" in (await board.task(run.task)).handover[-1].text


async def test_a_permission_allowed_after_its_run_has_gone_is_not_asked_for_again(board):
    async def ask(played):
        return await board.store.write(lambda tx: runs.ask_permission(tx, tx.runs[played.id], "Run make"))

    run = await board.start()
    assert await ask(run) is None
    assert await ask(run) is None  # as after a commit of unknown outcome
    await run.exit(code=1)
    await board.command("answer", task=run.task, text="Yes")
    run = await board.next_run()
    assert await ask(run) is True
    assert await ask(run) is True
    await board.store.write(partial(runs.spend_permission, task_id=run.task))
    assert await ask(run) is None


async def test_the_gate_is_shut_for_a_run_that_was_stopped_after_it_was_recorded(board):
    run = await board.start()
    gate = partial(runs.gate_is_open, run_id=run.id)
    assert await board.store.read(gate)
    await board.here("stop")
    await board.here("resume")
    assert not await board.store.read(gate)
