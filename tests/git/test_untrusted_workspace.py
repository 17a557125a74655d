"""The supervisor's own git runs nothing that an agent wrote."""

import os

import pytest

from tests.support.repositories import commit, git, write_files
from watchkeep.git.workspace import scratch_checkout

HOOKS = ("reference-transaction", "post-index-change", "post-checkout", "pre-commit", "post-merge", "fsmonitor")


def write_script(path, body):
    write_files(path.parent, {path.name: f"#!/bin/sh\n{body}\n"})
    path.chmod(0o755)


async def take_every_step(project, workspace):
    await workspace.unsaved_changes()
    await workspace.save()
    await workspace.prepare(await project.tip(), merge_tip=False)
    await workspace.prepare(await project.land({"other.txt": "other\n"}), merge_tip=True)
    landed = await project.finish(workspace)
    async with scratch_checkout(project.repository, project.home / "check", landed):
        return landed


async def test_an_agents_hooks_and_settings_are_never_run(project, tmp_path):
    workspace = await project.work({".gitattributes": "* filter=theirs diff=theirs merge=theirs\n", "a.txt": "new\n"})
    for hook in HOOKS:
        write_script(workspace.folder / ".git" / "hooks" / hook, f"touch '{tmp_path}/ran'; exit 1")
    commands = ("filter.theirs.clean", "filter.theirs.smudge", "diff.theirs.textconv", "merge.theirs.driver")
    for setting in (*commands, "core.fsmonitor", "diff.external"):
        git(workspace.folder, "config", setting, ".git/hooks/fsmonitor")
    git(workspace.folder, "status")
    (tmp_path / "ran").unlink()  # an ordinary git does run them

    await take_every_step(project, workspace)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "command", ["./tools/shout", "sh tools/shout", '"$(git rev-parse --show-toplevel)"/tools/shout']
)
async def test_the_users_filter_runs_the_users_copy_of_its_script(project, root, tmp_path, command):
    write_script(root / "tools" / "shout", "tr a-z A-Z")
    commit(root, {".gitattributes": "*.words filter=shout\n"})
    for direction in ("clean", "smudge"):  # set after the repository was opened
        git(root, "config", f"filter.shout.{direction}", command)
    workspace = await project.work({"z.words": "quiet\n"})
    write_script(workspace.folder / "tools" / "shout", f"touch '{tmp_path}/ran'; cat")

    landed = await take_every_step(project, workspace)
    assert git(root, "show", f"{landed}:z.words") == "QUIET"
    assert not (tmp_path / "ran").exists()


async def test_a_relative_folder_on_path_finds_no_filter_in_the_workspace(root, open_project, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join(["tools", os.environ["PATH"]]))
    git(root, "config", "filter.lfs.clean", "git-lfs clean -- %f")
    project = await open_project(root)
    workspace = await project.work({".gitattributes": "*.large filter=lfs\n", "z.large": "large\n"})
    write_script(workspace.folder / "tools" / "git-lfs", f"touch '{tmp_path}/ran'; cat")

    await workspace.save()
    assert not (tmp_path / "ran").exists()
