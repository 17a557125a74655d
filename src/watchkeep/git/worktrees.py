"""Finds a checkout that is using a branch in a way that git's list of refs does not show."""

from pathlib import Path

# Files in a worktree's git folder that name a branch, and what is then being done with it.
USES = {
    "rebase-merge/head-name": "being rebased",
    "rebase-apply/head-name": "being rebased",
    "BISECT_START": "being bisected",
    "HEAD": "checked out",  # a branch with no commit yet is in no list
}


def find_use(common_dir: Path, branch: str) -> tuple[str, Path] | None:
    """What is being done with the branch, and in which checkout."""
    for git_folder in (common_dir, *common_dir.glob("worktrees/*")):
        for name, use in USES.items():
            if _text(git_folder / name).removeprefix("ref: ").removeprefix("refs/heads/") == branch:
                git_file = git_folder / (_text(git_folder / "gitdir") or ".")
                return use, git_file.resolve().parent
    return None


def _text(file: Path) -> str:
    try:
        return file.read_text(errors="replace").strip()
    except (FileNotFoundError, NotADirectoryError):
        return ""
