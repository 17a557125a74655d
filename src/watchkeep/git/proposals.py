"""Turns saved work into the commit that would land, or says why there can be none."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

from watchkeep.git.commits import changes_between, commit_tree, merge
from watchkeep.git.program import Git, GitError, readable
from watchkeep.git.saved import SavedCommit

SETTINGS_FILE = "watchkeep.toml"


@dataclass(frozen=True, slots=True)
class Candidate:
    commit: str
    tree: str


@dataclass(frozen=True, slots=True)
class Conflict:
    files: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Protected:
    files: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Markers:
    """These files still hold markers from merging the tip into the workspace."""

    files: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Empty:
    """Landing the work would change nothing."""


Proposal = Candidate | Conflict | Protected | Markers | Empty


async def propose(
    git: Git, onto: str, work: str, message: str, protect: Sequence[str], ancestors: Container[str]
) -> Proposal:
    """`ancestors` are some of those of `onto`. For work based on one, git finds the merge base itself."""
    saved = await SavedCommit.find(git, work)
    if saved is None:
        raise GitError.of(f"The saved work {work} is not in the repository.", "Run the task again.")
    if saved.unsaved:
        return Protected(_listed(saved.unsaved))
    tree = saved.tree
    if saved.base != onto:
        merged = await merge(git, saved.commit, onto, since=None if saved.base in ancestors else saved.base)
        if not merged.clean:
            return Conflict(_listed(merged.conflicts))
        tree = merged.tree

    changes = await changes_between(git, onto, tree)
    if not changes:
        return Empty()
    # In any letter case, because on macOS they are all the same file.
    protected = {change.path for change in changes if change.path.split("/")[0].casefold() == SETTINGS_FILE}
    if any(glob.strip() and not glob.startswith("!") for glob in protect):
        pathspecs = [pathspec for glob in protect if glob.strip() for pathspec in _pathspecs(glob)]
        protected |= {change.path for change in await changes_between(git, onto, tree, pathspecs)}
    if protected:
        return Protected(_listed(protected))
    if marked := await saved.marked_files(git):
        return Markers(_listed(marked))
    return Candidate(await commit_tree(git, tree, [onto], message), tree)


def _pathspecs(glob: str) -> list[str]:
    """As in .gitignore: a bare name matches at any depth, a folder covers all that it holds, and `!` exempts."""
    magic = ":(glob,exclude)" if glob.startswith("!") else ":(glob)"
    glob = glob.removeprefix("!")
    path = glob.rstrip("/")
    path = path.lstrip("/") if "/" in path else f"**/{path}"
    contents = f"{magic}{path}/**"
    return [contents] if glob.endswith("/") else [contents, f"{magic}{path}"]


def _listed(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(readable, sorted(paths)))
