import pytest

from tests.support.real_agents import install_agent, needs_real_agents
from tests.support.scripted_model import HUNG_STREAM, UNAUTHORIZED, USAGE_LIMIT, say, shell, verb
from tests.support.waiting import wait_for

pytestmark = needs_real_agents

TITLE = "Greet the world"
HANGS_ONCE = HUNG_STREAM | {"lasting": False}
WORK = (shell("echo hello > greeting.txt"), verb("finish", summary="Added a greeting."), say("All done."))


def paused_after(site, model, fault, runs):
    """Asking the model is free, and each `show` is a command, so the model is asked first."""
    wait_for(lambda: fault in [request["step"] for request in model.requests()], "the agent to meet the fault")

    def paused():
        task = site.task(1)
        return len(task["runs"]) == runs and (task["waiting"] or {}).get("on") == "agent" and task

    return wait_for(paused, "the agent to be paused")


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_real_agent_meets_a_401_a_usage_limit_and_a_hung_stream_and_its_task_lands(site, model, agent):
    install_agent(site, agent, model)
    site.configure(agent=agent, limits={"silence": "8s"})
    site.configure_home(limits={"heartbeat": "1s"})
    model.script(TITLE, UNAUTHORIZED)
    site.supervise()
    site.add(TITLE)

    task = paused_after(site, model, UNAUTHORIZED, runs=1)
    assert task["runs"][0]["cause"] == "sign_in"
    [alert] = site.json("status")["projects"][0]["alerts"]
    assert "not signed in" in alert["text"]

    model.script(TITLE, USAGE_LIMIT)
    site.watchkeep("resume")
    task = paused_after(site, model, USAGE_LIMIT, runs=2)
    assert task["runs"][1]["cause"] == "usage_limit"

    model.script(TITLE, HANGS_ONCE, *WORK)
    site.watchkeep("resume")
    wait_for(site.landed_tasks, "the task to land", timeout=120)
    task = site.wait_for_task(1, "done")
    assert len(task["runs"]) == 3
    assert "prompted_again" in [event["kind"] for event in task["events"]]
    assert site.landed_file("greeting.txt") == "hello"
    assert task["cost"] > 0 if agent == "claude" else task["cost"] is None
