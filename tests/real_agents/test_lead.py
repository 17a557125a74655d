import pytest

from tests.support.lead import APPROACH
from tests.support.real_agents import install_agent, needs_real_agents
from tests.support.scripted_model import say, verb

pytestmark = needs_real_agents


@pytest.mark.slow
def test_a_real_lead_plans_a_goal_that_lands_in_order_and_a_sweep_promotes_a_backlog_task(site, model):
    install_agent(site, "claude", model)
    # Listed last to first, so that only their dependencies can put them in order.
    subtasks = [{"title": "Third", "after_index": [1]}, {"title": "Second", "after_index": [2]}, {"title": "First"}]
    model.script(
        "You are the lead",
        say("There is one goal."),
        verb("note", task=1, kind="decision", text="Three steps."),
        verb("plan", task=1, approach=APPROACH, subtasks=subtasks),
        say("Planned."),
        verb("update_task", task=2, backlog=False),
        say("My pick is task 2."),
    )
    site.shell_agent("head -n 1 >> done.txt")
    site.configure(lead={"agent": "claude"})
    goal = site.add("Build it", "--goal")
    site.add("Promoted", "--backlog")

    site.start("run").wait(timeout=150)

    assert site.landed_file("done.txt").split() == ["First", "Second", "Third", "Promoted"]
    assert site.task(goal)["status"] == "done"
    promoting = next(request for request in model.requests() if request["step"].get("name") == "update_task")
    assert "Nothing is in flight" in promoting["conversation"]
