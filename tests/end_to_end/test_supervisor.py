import signal

from tests.support.site import until_released
from tests.support.waiting import wait_for


def test_one_supervisor_serves_every_project_of_a_home(site):
    other = site.another_project("другой проект")
    site.shell_agent("touch first.txt")
    other.shell_agent("touch second.txt")
    first = site.add("Work on the first project")
    supervisor = site.supervise()
    second = other.add("Work on the second project")

    assert str(supervisor.pid) in other.watchkeep("serve", code=1).stderr
    assert site.json("status")["supervisor"]["pid"] == supervisor.pid

    site.wait_for_task(first, "done")
    other.wait_for_task(second, "done")
    assert site.landed_files() == {"README.md", "first.txt"}
    assert other.landed_files() == {"README.md", "second.txt"}
    assert [task["id"] for task in other.json("list")["tasks"]] == [second]

    other.watchkeep("forget")
    projects = site.watchkeep("projects").stdout
    assert str(site.repository) in projects
    assert str(other.repository) not in projects

    supervisor.signal(signal.SIGTERM)
    supervisor.wait()
    assert site.json("status")["supervisor"] is None


def test_a_second_run_attaches_its_project_and_takes_over_when_the_first_exits(site):
    other = site.another_project("other project")
    site.shell_agent(f"{until_released('first')}; touch first.txt")
    other.shell_agent(f"{until_released('second')}; touch second.txt")
    first_task, second_task = site.add("First"), other.add("Second")

    first = site.supervise("run")
    site.wait_for_task(first_task, "running")
    assert other.task(second_task)["runs"] == []

    second = other.start("run")
    other.wait_for_task(second_task, "running")
    assert site.supervisor()["pid"] == first.pid

    site.release("first")
    first.wait()
    wait_for(lambda: (site.supervisor() or {}).get("pid") == second.pid, "the second run to take over")
    site.release("second")
    second.wait()
    assert (site.landed_tasks(), other.landed_tasks()) == ([first_task], [second_task])


def test_an_edit_of_the_settings_is_taken_up_and_a_broken_one_keeps_the_last_good(site):
    site.shell_agent(f"{until_released('go')}; echo old > task-$WATCHKEEP_TASK.txt")
    site.configure(workers=1)
    first, second = site.add("First"), site.add("Second")
    third = site.add("Third", "--after", first, "--after", second)
    site.supervise()
    site.wait_for_task(first, "running")
    site.wait_for_task(second, waiting_on="slot")

    site.shell_agent("echo new > task-$WATCHKEEP_TASK.txt")
    site.configure(workers=2)
    site.wait_for_task(second, "done")

    site.configure(wrokers=3)
    wait_for(lambda: "wrokers" in site.watchkeep("status").stdout, "status to tell of the broken settings")
    site.release("go")
    site.wait_for_task(third, "done")
    assert [site.landed_file(f"task-{task}.txt") for task in (first, second, third)] == ["old", "new", "new"]
