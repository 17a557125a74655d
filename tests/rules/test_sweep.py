from dataclasses import replace

import pytest

from tests.support.situations import NOW, PROJECT, run, settings, task
from watchkeep.model.lead import Lead, Message, MessageKind
from watchkeep.model.run import Actor, Cause, Ending, Role
from watchkeep.model.snapshot import Snapshot
from watchkeep.model.status import Status
from watchkeep.rules.sweep import due_sweep, is_idle

SHIPPED = settings(lead={}).lead
IDLE, FALLBACK = MessageKind.IDLE_SWEEP, MessageKind.FALLBACK_SWEEP
HOUR = 3600
RESTING = run(None, role=Role.LEAD)
IN_TURN = replace(RESTING, in_turn=True)
BACKLOG = task(9, status=Status.BACKLOG)


def board(*tasks, runs=(RESTING,), project=PROJECT, messages=(), last_change=0, **lead):
    return Snapshot(
        {1: project},
        {one.id: one for one in tasks},
        tuple(runs),
        leads={1: Lead(**{"project": 1, "live_since": NOW} | lead)},
        messages=messages,
        last_changes={1: last_change},
    )


def due(snapshot, after=0):
    return due_sweep(1, snapshot, SHIPPED, NOW + after)


def test_the_shipped_defaults():
    assert (SHIPPED.sweep_interval, SHIPPED.sweep_gap, SHIPPED.sweep_fallback) == (60, 2 * HOUR, 6 * HOUR)


GOAL = task(1, goal=True, status=Status.RUNNING)


@pytest.mark.parametrize(
    ("snapshot", "idle"),
    [
        (board(), True),
        (board(runs=()), False),
        (board(runs=[replace(RESTING, ending=Ending(Cause.CRASHED, Actor.AGENT, ""))]), False),
        (board(runs=[IN_TURN]), False),
        (board(messages=(Message(project=1, kind=MessageKind.TELL, at=NOW),)), False),
        (board(GOAL), False),
        (board(GOAL, task(2, parent=1)), True),
        (board(task(2, status=Status.RUNNING), runs=[RESTING, run(2)]), False),
        (board(task(2, status=Status.RUNNING)), True),
        (board(task(2, project=2, status=Status.RUNNING), runs=[RESTING, run(2, project=2)]), True),
    ],
)
def test_when_a_lead_is_idle(snapshot, idle):
    assert is_idle(1, snapshot) == idle


def test_an_idle_lead_is_swept_at_once_and_then_once_a_gap():
    assert due(board()) is IDLE
    swept = board(BACKLOG, swept_at=NOW)
    assert [due(swept, 2 * HOUR - 1), due(swept, 2 * HOUR)] == [None, IDLE]


@pytest.mark.parametrize("clock", [{"live_since": NOW}, {"live_since": NOW - 99 * HOUR, "swept_at": NOW}])
def test_a_busy_lead_is_swept_after_the_fallback_from_its_last_sweep_or_else_its_start(clock):
    busy = board(BACKLOG, runs=[IN_TURN], **clock)
    assert [due(busy, 6 * HOUR - 1), due(busy, 6 * HOUR)] == [None, FALLBACK]


def test_a_sleeping_or_stopped_lead_and_a_worker_are_never_swept():
    assert due(board(BACKLOG, asleep=True), 99 * HOUR) is None
    assert due(board(BACKLOG, project=replace(PROJECT, stopped_at=NOW)), 99 * HOUR) is None
    assert due(board(task(2, status=Status.RUNNING), runs=[run(2)]), 99 * HOUR) is None


@pytest.mark.parametrize("lead", [RESTING, IN_TURN])
def test_a_clock_that_goes_backwards_sweeps_no_one(lead):
    assert due(board(BACKLOG, runs=[lead], swept_at=NOW), -99 * HOUR) is None


def test_an_empty_and_unchanged_board_is_not_swept_again():
    swept = {"swept_at": NOW, "swept_event": 7}
    assert due(board(last_change=7, **swept), 99 * HOUR) is None
    assert due(board(last_change=8, **swept), 2 * HOUR) is IDLE
