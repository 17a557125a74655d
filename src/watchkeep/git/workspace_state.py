"""What we know about a workspace. It is kept beside the folder, where the agent's own work does not reach."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from watchkeep.git.commits import Change
from watchkeep.git.saved import SavedCommit


@dataclass(frozen=True, slots=True)
class WorkspaceState:
    base: str
    saved: SavedCommit | None = None
    leaving: str | None = None  # set while the files are on their way from this commit to `commit`
    set_up: bool = False
    setup_changes: tuple[Change, ...] = ()  # what `setup` did to files that are not ignored
    setup_in_submodules: tuple[str, ...] = ()

    @property
    def commit(self) -> str:
        """The files as we last knew them."""
        return self.saved.commit if self.saved else self.base

    @classmethod
    def read(cls, file: Path) -> Self:
        fields = json.loads(file.read_bytes())
        if saved := fields["saved"]:
            lists = {name: tuple(saved[name]) for name in ("conflicts", "labels", "unsaved")}
            fields["saved"] = SavedCommit(**saved | lists)
        fields["setup_changes"] = tuple(Change(*change) for change in fields["setup_changes"])
        fields["setup_in_submodules"] = tuple(fields["setup_in_submodules"])
        return cls(**fields)

    def write(self, file: Path) -> None:
        draft = file.with_suffix(".draft")
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(file)
