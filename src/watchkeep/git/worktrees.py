"""Finds a checkout that is using a branch."""

from pathlib import Path

from watchkeep.git.disk import on_disk
from watchkeep.git.repository import Repository

# Files in a worktree's git folder that name a branch, and what is then being done with it.
USES = {
    "rebase-merge/head-name": "being rebased",
    "rebase-apply/head-name": "being rebased",
    "BISECT_START": "being bisected",
    "HEAD": "checked out",
}


async def find_use(repository: Repository, branch: str) -> tuple[str, str] | None:
    """What is being done with the branch, and in which checkout."""
    if (repository.common_dir / "reftable").exists():  # no file tells where HEAD is
        folder = await repository.git.text("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
        if folder.strip():
            return "checked out", folder
    return await on_disk(_use_in_files, repository.common_dir, branch)


def _use_in_files(common_dir: Path, branch: str) -> tuple[str, str] | None:
    for git_folder in (common_dir, *common_dir.glob("worktrees/*")):
        for name, use in USES.items():
            if _text(git_folder / name).removeprefix("ref: ").removeprefix("refs/heads/") == branch:
                git_file = git_folder / (_text(git_folder / "gitdir") or ".")
                return use, str(git_file.resolve().parent)
    return None


def _text(file: Path) -> str:
    try:
        return file.read_text(errors="replace").strip()
    except (FileNotFoundError, NotADirectoryError):
        return ""
