from tests.support.repositories import git
from tests.support.supervising import InProcess
from tests.support.waiting import eventually
from watchkeep.supervisor.lander import Lander


async def test_a_merge_made_ahead_is_not_used_when_the_task_before_it_is_refused(tmp_path, monkeypatch):
    here = InProcess(tmp_path)
    project = here.project(check="! test -e task-2.txt", workers=1, limits={"landing_attempts": 1})
    allow = Lander.allow

    def once_all_are_ready(self, tasks):
        if len(tasks) == 4:
            monkeypatch.setattr(Lander, "allow", allow)
            allow(self, tasks)

    async def has_settled():
        return (await here.command("status"))["projects"][0]["counts"] == {"done": 3, "blocked": 1}

    monkeypatch.setattr(Lander, "allow", once_all_are_ready)
    async with here.running():
        await here.command("begin", folder=str(project), titles=["One", "Two", "Three", "Four"])
        await eventually(has_settled)
    assert git(project, "log", "--format=%s", "main..watchkeep/landed").split() == ["Four", "Three", "One"]
    assert git(project, "diff", "--name-only", "main", "watchkeep/landed").split() == [
        f"task-{n}.txt" for n in (1, 3, 4)
    ]
