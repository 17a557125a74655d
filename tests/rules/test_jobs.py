import pytest

from tests.support.situations import job, judge, run, task
from watchkeep.model.job import JobStatus
from watchkeep.model.status import Status
from watchkeep.rules.actions import BeginJob, SignalJob

QUEUED = job(JobStatus.QUEUED)


def orders(one, *, prepared=True, **more):
    decisions = judge(task(1, status=Status.RUNNING), runs=[run(1, prepared=prepared)], board={"jobs": (one,)}, **more)
    return [type(action) for action in decisions.actions]


def test_a_job_begins_once_it_has_a_workspace_and_room_on_the_disk():
    assert orders(QUEUED) == [BeginJob]
    assert orders(QUEUED, prepared=False) == orders(QUEUED, here={"free_disk": 0}) == []


@pytest.mark.parametrize(("cause", "expected"), [(None, []), ("its call was cancelled", [SignalJob])])
def test_a_running_job_is_signalled_only_after_the_cause_is_stored(cause, expected):
    assert orders(job(JobStatus.RUNNING, cancel_cause=cause)) == expected
