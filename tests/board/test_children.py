import asyncio
from functools import partial

import pytest

from tests.support.waiting import eventually
from watchkeep.board.spending import book_usage
from watchkeep.model.observations import Usage
from watchkeep.model.vitals import Vitals


@pytest.fixture
async def parent(board):
    board.configure(workers=1)
    return await board.start()


async def delegate(run, title="Part"):
    return (await run.do("delegate", title=title))["task"]


async def test_a_waiting_parent_gives_up_its_slot_and_gets_the_results(board, parent):
    await delegate(parent)
    assert await board.dispatch() == []
    waiting = asyncio.create_task(parent.do("wait"))
    [child] = await eventually(board.dispatch)
    assert (await board.waiting(parent.task))["on"] == "children"
    await child.do("finish", summary="Made it")
    await board.complete(child)
    result = await waiting
    assert result["settled"]
    assert [(task["status"], task["summary"], task["commit"]) for task in result["tasks"]] == [
        ("done", "Made it", f"{child.task:040}")
    ]


async def test_a_parent_that_polls_instead_does_not_starve_its_child(board, parent):
    child = await delegate(parent)
    board.now += 75
    assert (await board.next_run()).task == child
    assert board.excused == {parent.id}


async def test_wait_answers_unsettled_when_its_time_is_up(board, parent):
    board.configure(limits={"wait": "0.01s"})
    await delegate(parent)
    assert (await parent.do("wait"))["settled"] is False


async def test_a_parent_that_went_back_to_its_own_work_after_an_unsettled_wait_is_left_alone(board, parent):
    board.configure(workers=2, limits={"wait": "0.01s"})
    await delegate(parent)
    await parent.do("wait")
    await board.complete(await board.next_run())
    parent.vitals = Vitals(in_turn=True, owed=1000)
    await board.dispatch()
    assert not parent.signalled


async def test_a_parent_whose_child_is_at_its_cap_waits_without_a_run_until_that_is_raised(board, parent):
    board.configure(workers=2, limits={"task_cost": 1})
    await delegate(parent)
    child = await board.next_run()
    await board.store.write(partial(book_usage, run_id=child.id, usage=Usage(cost=2)))
    await board.dispatch()
    await child.exit(code=1)
    waiting = asyncio.create_task(parent.do("wait"))
    await eventually(lambda: dispatched(board, until=lambda: parent.signalled))
    assert not (await waiting)["settled"]
    await parent.exit(code=1)
    assert await board.dispatch() == []
    assert not (await board.here("status"))["projects"][0]["moving"]

    board.configure(limits={"task_cost": 10})
    await board.complete(await board.next_run())
    assert (await board.next_run()).task == parent.task
    assert (await board.task(parent.task)).breakers == ()


async def dispatched(board, until):
    await board.dispatch()
    return until()


async def test_nothing_to_wait_for_is_refused_and_earns_no_exemption(board, parent):
    assert (await parent.call("wait")).error == "invalid_state"
    await board.add()
    assert (await board.dispatch(), board.excused) == ([], set())


async def test_a_second_delegation_ignores_the_first_ones_children(board, parent):
    board.configure(workers=2, limits={"wait": "0.01s"})
    await delegate(parent)
    await board.complete(await board.next_run())
    await parent.do("wait")
    second = await delegate(parent, "Another part")
    result = await parent.do("wait")
    assert (result["settled"], [task["id"] for task in result["tasks"]]) == (False, [second])


async def test_an_exit_with_open_children_means_wait_and_the_parent_comes_back_above_the_cap(board, parent):
    await delegate(parent)
    assert (await parent.call("finish")).error == "invalid_state"
    await parent.exit()
    other = await board.add()
    child = await board.next_run()
    await child.exit(change="a")
    assert (await board.next_run()).task == other
    await board.land(child.task)
    back = await board.next_run()
    task = await board.task(parent.task)
    assert (back.task, task.merge_tip) == (parent.task, True)
    assert f"Task {child.task} (Part) is done" in task.handover[-1].text
    await back.exit()
    assert await board.status(parent.task) == "landing"
    assert (await board.task(parent.task)).spent.runs == 1


async def test_a_parent_with_a_blocked_child_is_told_once_then_waits_without_runs(board, parent):
    await delegate(parent)
    await parent.exit()
    child = await board.next_run()
    await child.do("ask", question="Which?")
    await child.exit()
    await (await board.next_run()).exit()
    board.now += 86400
    assert await board.dispatch() == []
    assert (await board.waiting(parent.task))["on"] == "children"
    assert not (await board.here("status"))["projects"][0]["moving"]
    await board.command("answer", task=child.task, text="That")
    await board.complete(await board.next_run())
    assert (await board.next_run()).task == parent.task


async def test_a_child_that_is_queued_behind_a_blocked_one_has_settled(board, parent):
    await parent.do("note", text="Why", kind="decision")
    subtasks = [{"title": "First"}, {"title": "Second", "after_index": [0]}]
    first, _ = (await parent.do("plan", approach="x" * 150, subtasks=subtasks))["tasks"]
    await board.command("stop", task=first)
    assert (await parent.do("wait"))["settled"]


async def test_depth_and_number_bound_the_tree(board, parent):
    board.configure(workers=2, delegation={"depth": 1, "children": 1})
    await delegate(parent)
    assert "delegation.children" in (await parent.call("delegate", title="More")).message
    assert "delegation.depth" in (await (await board.next_run()).call("delegate", title="Deeper")).message


async def test_stop_and_cancel_cover_descendants_and_resume_leaves_a_childs_own_stop(board, parent):
    board.configure(workers=3)
    apart = await delegate(parent, "Stopped apart")
    await board.command("stop", task=apart)
    await delegate(parent)
    child = await board.next_run()
    family = [parent.task, child.task, await delegate(child), apart]

    async def statuses():
        return [await board.status(task) for task in family]

    await board.command("stop", task=parent.task)
    assert await statuses() == ["stopped"] * 4
    await board.command("resume", task=parent.task)
    assert await statuses() == ["pending"] * 3 + ["stopped"]
    await board.command("cancel", task=parent.task)
    assert await statuses() == ["canceled"] * 4


async def test_a_parent_may_cancel_its_child_but_not_a_stopped_one_or_a_stranger(board, parent):
    child, stopped, stranger = await delegate(parent), await delegate(parent, "Stopped"), await board.add()
    await board.command("stop", task=stopped)
    for task in (stopped, stranger, parent.task):
        assert (await parent.call("update_task", task=task, cancel=True)).error == "forbidden"
    await parent.do("update_task", task=child, cancel=True)
    assert await board.status(child) == "canceled"
