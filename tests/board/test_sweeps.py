from functools import partial

import pytest

from tests.support.board import Board
from tests.support.lead import LEAD, PlayedLead
from tests.support.repositories import make_repository
from tests.support.site import merge_into_file
from watchkeep.board import leads

HOUR = 3600


@pytest.fixture
async def lead(board):
    return await PlayedLead.seated(board)


async def events(board, kind):
    return [event.text for event in await board.store.read(lambda tx: tx.events.find(kind=kind))]


async def test_one_sweep_after_a_full_interval_and_none_in_twelve_empty_hours(board, lead):
    assert await lead.prompts(after=59) == []
    assert await lead.prompts(after=1) == ["idle_sweep"]
    await lead.do("update_task", task=(await lead.do("add_task", title="Own", backlog=True))["task"], cancel=True)
    assert [await lead.prompts(after=HOUR / 2) for _ in range(24)] == [[]] * 24


async def test_each_project_has_its_own_clock(board, lead, tmp_path):
    other = make_repository(tmp_path / "other").resolve()
    merge_into_file(other / "watchkeep.toml", LEAD | {"agent": "chief"})
    board.now += 30
    await board.command("register", folder=str(other))
    second = PlayedLead(board, await board.next_run())
    await second.end_turn()
    assert [await lead.prompts(after=30), await second.prompts()] == [["idle_sweep"], []]
    assert [await lead.prompts(after=30), await second.prompts()] == [[], ["idle_sweep"]]

    await board.command("stop", folder=str(other))
    await second.run.exit()
    await board.command("forget", folder=str(other))
    assert len(await board.store.read(lambda tx: tx.leads.find())) == 1


async def test_the_gap_and_queued_prompts_survive_a_restart(tmp_path):
    board = Board(tmp_path)
    async with board.opened():
        lead = await PlayedLead.seated(board)
        await board.add(backlog=True)
        assert await lead.prompts(after=60) == ["idle_sweep"]
        for text in ("First", "Second"):
            await board.here("tell", text=text)
        assert (await lead.begin_turn()).text == "First"
        assert await lead.begin_turn() is None, "the second queues behind the running turn"
        await lead.run.exit(code=137)
    async with board.opened():
        lead = await PlayedLead.seated(board)
        assert await lead.prompts(after=2 * HOUR - 60) == ["tell", "tell"]
        assert await lead.prompts(after=59) == []
        assert await lead.prompts(after=1) == ["idle_sweep"]


async def test_a_busy_leads_sweep_queues_behind_its_turn_once_a_period(board, lead):
    await board.here("tell", text="Think hard")
    await lead.begin_turn()
    for _ in range(11):
        assert await lead.prompts(after=HOUR) == []
    await lead.end_turn()
    assert await lead.prompts() == ["fallback_sweep"]


async def sleep_and_wake(board, lead, hours):
    await board.here("lead", asleep=True)
    await board.dispatch()
    assert lead.run.signalled
    await lead.run.exit()
    board.now += hours * HOUR
    assert await board.dispatch() == []
    await board.here("lead", asleep=False)
    return PlayedLead(board, await board.next_run())


async def test_sleep_keeps_the_gap(board, lead):
    await board.add(backlog=True)
    await lead.prompts(after=60)
    lead = await sleep_and_wake(board, lead, hours=1)
    await lead.end_turn()
    assert [await lead.prompts(after=HOUR - 60), await lead.prompts(after=60)] == [[], ["idle_sweep"]]


async def test_for_a_lead_not_yet_swept_the_fallback_counts_from_the_wake(board, lead):
    lead = await sleep_and_wake(board, lead, hours=10)
    await lead.prompts(after=6 * HOUR - 60)
    assert await events(board, "swept") == []
    await lead.prompts(after=60)
    assert len(await events(board, "swept")) == 1


async def test_a_failed_delivery_stamps_nothing_and_each_episode_warns_once(board, lead, monkeypatch):
    await board.add(backlog=True)
    full_queue = partial(monkeypatch.setattr, leads, "MOST_QUEUED", 0)
    full_queue()
    for _ in range(3):
        assert await lead.prompts(after=60) == []
    lead = await sleep_and_wake(board, lead, hours=1)
    await lead.end_turn()
    await lead.prompts(after=60)
    [warning] = await events(board, "sweep_failed")
    assert "(chief): The lead's queue is full" in warning

    monkeypatch.undo()
    assert await lead.prompts(after=60) == ["idle_sweep"]
    full_queue()
    await lead.prompts(after=2 * HOUR)
    assert [len(await events(board, kind)) for kind in ("sweep_failed", "sweep_recovered")] == [2, 1]
