"""Real git repositories for tests, made without the machine's own git settings."""

import os
import subprocess
from pathlib import Path

ISOLATED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Test User",
    "GIT_AUTHOR_EMAIL": "user@example.com",
    "GIT_COMMITTER_NAME": "Test User",
    "GIT_COMMITTER_EMAIL": "user@example.com",
}


def git(path, *args) -> str:
    """Run git in `path` and return its output, stripped. A failure fails the test with git's words."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    result = subprocess.run(
        ["git", *map(str, args)], cwd=path, env=inherited | ISOLATED, stdin=subprocess.DEVNULL, capture_output=True
    )
    assert result.returncode == 0, f"git {args} failed: {os.fsdecode(result.stderr + result.stdout)}"
    return os.fsdecode(result.stdout).strip()


def write_files(path, files: dict) -> None:
    """Each value is text, bytes, or None to delete the file."""
    for name, content in files.items():
        file = Path(path, name)
        if content is None:
            file.unlink()
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.encode() if isinstance(content, str) else content)


def commit(path, files: dict, message="Change some files") -> str:
    """Write `files`, commit everything in the checkout and return the commit."""
    write_files(path, files)
    git(path, "add", "--all")
    git(path, "commit", "--quiet", "--allow-empty", "--message", message)
    return git(path, "rev-parse", "HEAD")


def make_repository(path, files: dict | None = None, branch="main") -> Path:
    """A repository with one commit, which holds `files` or else a README."""
    path = Path(path)
    path.mkdir(parents=True, exist_ok=True)
    git(path, "init", "--quiet", f"--initial-branch={branch}")
    commit(path, {"README.md": "A sample project.\n"} if files is None else files, "Start the project")
    return path.resolve()
