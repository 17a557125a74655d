import json
import os
import signal


def test_the_log_is_json_on_request_and_a_restart_keeps_the_dashboards_address(site):
    site.shell_agent("echo done > work.txt")
    assert "No supervisor is up" in site.watchkeep("open", "--print", code=1).stderr
    supervisor = site.supervise("serve", "--log-format", "json")
    url = site.supervisor()["url"]
    site.wait_for_task(site.add('A "title"\nof two lines'), "done")
    os.kill(supervisor.pid, signal.SIGTERM)

    lines = [json.loads(line) for line in supervisor.wait().stderr.splitlines()]
    assert [line["event"] for line in lines if line.get("task") == 1][-1] == "done"
    site.supervise("serve")
    assert site.watchkeep("open", "--print").stdout.startswith(f"{url}/sign-in?ticket=")
