"""Finds edits inside a workspace's submodules. They cannot be saved, so work that has any must not land as done."""

from pathlib import Path

from watchkeep.git.clone import pinned_submodules, users_copy
from watchkeep.git.commits import staged_changes
from watchkeep.git.disk import delete, on_disk
from watchkeep.git.repository import Repository
from watchkeep.git.staging import stage_everything


async def edits_in_submodules(repository: Repository, folder: Path, commit: str, index: Path) -> set[str]:
    """The paths that differ from what `commit` pins. `index` is scratch. No `.git` in `folder` is opened."""
    edits: set[str] = set()
    if not (repository.root / ".gitmodules").exists() and not (folder / ".gitmodules").exists():
        return edits
    for path, pinned in await pinned_submodules(repository, commit):
        inside = folder / path
        if not inside.is_dir() or inside.resolve() != folder.resolve() / path:
            edits.add(path)
        # Without the user's copy there is nothing to compare with, and an empty folder was never checked out.
        elif any(inside.iterdir()) and (submodule := await users_copy(repository.root / path, pinned)):
            await on_disk(delete, index, index.with_suffix(".lock"))
            git = await submodule.git_on(inside, index)
            await git.run("read-tree", pinned)
            await stage_everything(git, pinned, store=False)
            edits |= {f"{path}/{change.path}" for change in await staged_changes(git, pinned)}
    return edits
