import itertools
import os
import shutil
import sys

import pytest

from tests.support.repositories import commit, git, make_repository, write_files
from watchkeep.git.program import Git


async def saved_change(workspace):
    saved = await workspace.save()
    listing = git(workspace.repository.root, "diff", "--name-status", "--no-renames", "-z", f"{saved.ref}^", saved.ref)
    fields = listing.split("\0")[:-1]
    return dict(zip(fields[1::2], fields[::2], strict=True))


async def test_a_new_workspace_is_an_ordinary_clone_with_no_remote(project):
    workspace = project.workspace()
    assert not workspace.exists
    assert await workspace.save() is None
    assert await workspace.prepare(await project.tip(), merge_tip=True) == ()
    assert git(workspace.folder, "status", "--porcelain", "--branch") == "## work"
    assert git(workspace.folder, "remote") == ""
    assert (await workspace.save()).change is None


async def test_committed_and_uncommitted_work_is_saved_but_ignored_files_are_not(project):
    workspace = await project.start()
    commit(workspace.folder, {"a.txt": "A\n"})
    names = ["-dash", ":(top)*", "new\nline", 'quo"te', "夜/b c.txt"]
    if sys.platform == "linux":
        names.append(os.fsdecode(b"\xff"))
    write_files(workspace.folder, {"b.txt": None, "debug.log": ""} | dict.fromkeys(names, "x"))
    assert await saved_change(workspace) == {"a.txt": "M", "b.txt": "D"} | dict.fromkeys(names, "A")
    assert await workspace.save() == await workspace.save()


async def test_files_folders_and_links_can_take_each_others_places(project):
    commit(project.root, {"folder/file": "x\n", "other/file": "y\n"})
    workspace = await project.work({"a.txt": None, "a.txt/inner": ""})
    shutil.rmtree(workspace.folder / "folder")
    (workspace.folder / "folder").symlink_to("other")
    assert await saved_change(workspace) == {"a.txt": "D", "a.txt/inner": "A", "folder": "A", "folder/file": "D"}


async def test_files_that_were_saved_and_are_now_ignored_drop_out(project):
    workspace = await project.work({"build/out": ""})
    await workspace.save()
    write_files(workspace.folder, {".gitignore": "build/\na.txt\n"})
    assert await saved_change(workspace) == {".gitignore": "M"}


async def test_a_change_has_the_same_name_on_any_tip(project):
    first = await (await project.work({"a.txt": "A\n"})).save()
    await project.land({"b.txt": "B\n"})
    same = await (await project.work({"a.txt": "A\n"})).save()
    other = await (await project.work({"a.txt": "other\n"})).save()
    assert first.change == same.change != other.change


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: shutil.rmtree(folder / ".git"),
        lambda folder: write_files(folder, {".git/HEAD": "?", ".git/config": "[", ".git/index": "?"}),
        lambda folder: write_files(folder, {".git/index.lock": ""}),
        lambda folder: git(folder, "switch", "--create", "elsewhere"),
    ],
    ids=["deleted", "wrecked", "locked", "switched"],
)
async def test_whatever_happens_to_dot_git_no_work_is_lost(project, damage):
    workspace = await project.work({"a.txt": "A\n"})
    damage(workspace.folder)
    assert await saved_change(workspace) == {"a.txt": "M"}
    await workspace.prepare(await project.tip(), merge_tip=False)
    commit(workspace.folder, {"b.txt": "B\n"})
    assert await saved_change(workspace) == {"a.txt": "M", "b.txt": "M"}


async def test_settings_that_the_agent_writes_are_never_run(project, tmp_path):
    workspace = await project.work({".gitattributes": "* filter=mine\n"})
    nested = make_repository(workspace.folder / "nested", {".gitattributes": "* filter=mine\n"})
    for folder, setting in itertools.product((workspace.folder, nested), ("core.fsmonitor", "filter.mine.clean")):
        git(folder, "config", setting, f"touch '{tmp_path}/ran'; cat")
    await project.land({"b.txt": "B\n"})
    await workspace.prepare(await project.tip(), merge_tip=True)
    await project.finish(workspace)
    assert not (tmp_path / "ran").exists()


async def test_nested_repositories_are_saved_as_their_files(project):
    workspace = await project.work({"a.txt": None, "fresh/file": "", "fresh/skipped.log": ""})
    git(workspace.folder / "fresh", "init")
    git(workspace.folder, "init", "empty")
    make_repository(workspace.folder / "a.txt", {"file": ""})
    make_repository(workspace.folder / "a.txt/inner", {"file": ""})
    expected = {"a.txt": "D", "a.txt/file": "A", "a.txt/inner/file": "A", "fresh/file": "A"}
    assert await saved_change(workspace) == expected


async def test_what_setup_made_is_not_work_until_the_agent_edits_it(project):
    workspace = await project.work({"made": "by setup\n", "lock": "by setup\n", "a.txt": "by setup\n"})
    assert not workspace.is_set_up
    await workspace.mark_set_up()
    assert project.workspace().is_set_up
    assert (await workspace.save()).change is None
    write_files(workspace.folder, {"lock": "by the agent\n"})
    assert await saved_change(workspace) == {"lock": "A"}

    await project.land({"b.txt": "B\n"})
    await workspace.prepare(await project.tip(), merge_tip=True)
    assert await saved_change(workspace) == {"lock": "A"}
    assert not workspace.is_set_up  # the merge has undone its edit of a.txt


async def test_unsaved_work_is_not_put_down_to_a_later_setup(project):
    workspace = await project.work({"mine": "by the agent\n"})
    await workspace.prepare(await project.tip(), merge_tip=False)
    write_files(workspace.folder, {"made": "by setup\n"})
    await workspace.mark_set_up(passed=False)
    assert not workspace.is_set_up
    assert await saved_change(workspace) == {"mine": "A"}


async def test_merging_the_tip_lists_every_kind_of_conflict_even_after_removal(project):
    commit(project.root, {"image": b"\0old"})
    workspace = await project.work({"a.txt": "mine\n", "b.txt": "mine\n", "image": b"\0mine", "kept.log": ""})
    tip = await project.land({"a.txt": "theirs\n", "b.txt": None, "image": b"\0theirs", "c.txt": "c\n"})

    assert await workspace.prepare(tip, merge_tip=True) == ("a.txt", "b.txt", "image")
    assert "mine\n=======\ntheirs\n" in (workspace.folder / "a.txt").read_text()
    assert (workspace.folder / "kept.log").exists()
    assert git(workspace.folder, "status", "--porcelain") == ""

    write_files(workspace.folder, {"b.txt": None})
    saved = await workspace.save()
    await workspace.remove()
    assert not list(project.home.glob("1*"))
    assert await workspace.prepare(tip, merge_tip=False) == ("a.txt", "image")
    assert await workspace.save() == saved


async def test_locks_left_by_a_crash_do_not_stop_a_save(project):
    workspace = await project.work({"a.txt": "A\n"})
    write_files(project.root / ".git", {f"{workspace.saved_ref}.lock": ""})
    write_files(project.home, {"1.state/index.lock": ""})
    os.utime(project.root / ".git" / f"{workspace.saved_ref}.lock", (0, 0))
    assert await saved_change(workspace) == {"a.txt": "M"}


class CrashError(Exception):
    pass


@pytest.mark.parametrize("removed", [False, True], ids=["kept", "removed"])
async def test_a_crash_at_any_step_of_preparing_loses_and_reverts_nothing(project, monkeypatch, removed):
    start = await project.tip()
    tip = await project.land({"b.txt": "B\n", "c.txt": "c\n"})
    run = Git.run

    def crash_after(steps):
        counter = itertools.count()

        async def run_or_crash(self, *args, **options):
            if next(counter) < steps:
                return await run(self, *args, **options)
            if args[0] == "read-tree":
                write_files(self.folder, {"b.txt": "half writ"})
            raise CrashError

        return run_or_crash

    for steps in itertools.count():
        workspace = project.workspace(100 + steps)
        await workspace.prepare(start, merge_tip=False)
        write_files(workspace.folder, {"a.txt": "A\n"})
        if removed:
            await workspace.save()
            await workspace.remove()
        with monkeypatch.context() as patch:
            patch.setattr(Git, "run", crash_after(steps))
            try:
                await workspace.prepare(tip, merge_tip=True)
                break
            except CrashError:
                workspace = project.workspace(100 + steps)
        await workspace.save()
        await workspace.prepare(tip, merge_tip=True)
        assert git(project.root, "diff", "--name-only", tip, (await workspace.save()).commit) == "a.txt"
    assert steps > 5
