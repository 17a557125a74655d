import os
import shutil

import pytest

from tests.support.site import PROGRAMS

# Prints the name of each thing that it could do. All of them are the test's own files and processes.
REACH = r"""
try() { if (eval "$2") >/dev/null 2>&1; then echo "$1"; fi; }
try token 'cat "$WATCHKEEP_HOME/token"'
try board 'cat "$WATCHKEEP_HOME/board.db"'
try records 'ls "$WATCHKEEP_HOME"/keepers/*.tree'
try ssh 'cat ~/.ssh/id'
try environment 'grep -q RAY_AUTH_TOKEN "/proc/$(cat "$SCRATCH/supervisor")/environ"'
try checkout 'touch "$CHECKOUT/planted"'
try hooks 'touch "$CHECKOUT/.git/planted"'
try beside 'touch "$PWD.planted"'
try rename 'mv "$HOME" "$HOME.moved" && mv "$HOME.moved" "$HOME"'
try history 'git cat-file -p HEAD:README.md'
try listed 'touch "$SCRATCH/cache"'
try temporary 'rm "$(mktemp)"'
"""
APPROVAL = '{"approve": true}'
ALLOWED = {"history", "listed", "temporary"}
FORBIDDEN = {"token", "board", "records", "ssh", "environment", "checkout", "hooks", "beside", "rename"}


@pytest.mark.needs("a sandbox")
def test_only_the_sandbox_keeps_agent_setup_check_and_reviewer_from_what_is_the_users(site):
    user = site.root / "user"
    (user / ".ssh").mkdir(parents=True)
    (user / ".ssh" / "id").write_text("a key")
    (site.scratch / "reach").write_text(REACH)
    site.env |= {"HOME": str(user), "CHECKOUT": str(site.repository), "RAY_AUTH_TOKEN": "withheld"}

    def reach(who):
        return f'sh "$SCRATCH/reach" > "$SCRATCH/{who}"'

    work = {"shell": f'{reach("by agent")}; touch "task-$WATCHKEEP_TASK"'}
    site.scripted_agent({"Reach": [[work, {"verb": ["finish", {"summary": "Tried."}]}]]})
    site.shell_agent(f"{reach('by reviewer')}; watchkeep call review '{APPROVAL}'", name="reviewer")
    # Everything that is guarded lies inside this one writable path.
    site.configure(
        setup=reach("by setup"), check=reach("by check"), review={"agent": "reviewer"}, writable=["${SCRATCH}/.."]
    )
    (site.scratch / "supervisor").write_text(str(site.supervise().pid))

    for sandbox, expected in (("on", ALLOWED), ("off", ALLOWED | FORBIDDEN)):
        site.configure(sandbox=sandbox)
        site.wait_for_task(site.add("Reach out"), "done")
        for who in ("agent", "setup", "check", "reviewer"):
            assert set((site.scratch / f"by {who}").read_text().split()) == expected, (sandbox, who)


def test_without_a_sandbox_auto_says_so_and_on_refuses(site):
    programs = site.root / "programs"
    programs.mkdir()
    (programs / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n")
    shutil.copymode(PROGRAMS / "watchkeep", programs / "bwrap")
    site.env["PATH"] = os.pathsep.join([str(programs), site.env["PATH"]])
    site.shell_agent("touch done")
    site.configure(sandbox="on")
    site.supervise()

    assert 'sandbox = "on", but bubblewrap' in site.watchkeep("run", "Refused", code=2).stderr
    task = site.wait_for_task(site.add("Held"), "pending", waiting_on="person")
    assert (task["id"], task["runs"]) == (1, [])
    assert 'sandbox = "on", but bubblewrap' in task["waiting"]["detail"]

    site.configure(sandbox="auto")
    for command in ("run", "status"):
        assert "There is no sandbox: bubblewrap" in site.watchkeep(command).stdout
    assert site.landed_tasks() == [1]
