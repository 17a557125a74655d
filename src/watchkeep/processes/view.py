"""What one sandbox shows of the machine's files, as bubblewrap's arguments. A later mount covers an earlier one."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from watchkeep.processes.sandbox import TEMPORARY, Bubblewrap


@dataclass(frozen=True, slots=True)
class View:
    """No path has a link in it. `read_only` and `hidden` win over `writable`, and the workspace wins over all."""

    bubblewrap: Bubblewrap
    writable: tuple[Path, ...] = ()
    read_only: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()

    def command(self, workspace: Path) -> list[str]:
        """The program and its arguments are to follow."""
        workspace = workspace.resolve()
        # Where the agent could make a hidden folder, its place is taken.
        hidden = [path for path in self.hidden if path.is_dir() or self.can_write(path)]
        devices = {path for path in self.writable if path.is_relative_to("/dev")}
        command = self.bubblewrap.command(*_bind("--bind", {*self.writable, *self._pinned()} - devices))
        command += _bind("--dev-bind", devices)
        for path in sorted({*self.read_only, *hidden}):
            command += ["--tmpfs", str(path)] if path in hidden else _bind("--ro-bind", [path])
        command += _bind("--bind", [workspace])
        for path in hidden:
            command += ["--remount-ro", str(path)]
        return [*command, "--chdir", str(workspace), "--"]

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """A TMPDIR that the user has made writable is kept, since the private one is held in memory."""
        keep = env.get("TMPDIR") and self.can_write(Path(env["TMPDIR"]).resolve())
        return dict(env) if keep else {**env, "TMPDIR": TEMPORARY}

    def can_write(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self.writable))

    def _pinned(self) -> set[Path]:
        """Renaming a folder above a guarded one would move that out of the next sandbox's guard. A mount stays put."""
        above = (parent for path in (*self.read_only, *self.hidden) for parent in path.parents)
        return {folder for folder in above if self.can_write(folder) and folder.is_dir()}


def _bind(option: str, paths: Iterable[Path]) -> Iterator[str]:
    for path in sorted(paths):
        yield from (option, str(path), str(path))
