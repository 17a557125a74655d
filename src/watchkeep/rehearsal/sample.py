"""The demo's repository and tasks, built from `sample.toml`."""

import json
import shlex
import sys
import tomllib
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from watchkeep.config.home import SETTINGS_FILE
from watchkeep.rehearsal.scratch import Scratch, as_toml


class Sample(Scratch):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "textkit")
        self._plan = tomllib.loads(files("watchkeep.rehearsal").joinpath("sample.toml").read_text("utf-8"))
        self.introduction: str = self._plan["introduction"]

    @property
    def tasks(self) -> list[dict[str, Any]]:
        return [{key: value for key, value in task.items() if key != "turns"} for task in self._plan["tasks"]]

    async def create(self) -> None:
        script = self.folder / "script.json"
        rules = [{"when": task["title"], "turns": task["turns"]} for task in self._plan["tasks"]]
        rules.append(self._plan["trial"])
        script.write_text(json.dumps({"state": str(self.agent_state), "rules": rules}))
        settings = Template(self._plan["settings"]).substitute(
            check=as_toml(f"{shlex.quote(sys.executable)} -B -m unittest -q"),
            state=self.state_as_setting,
            command=as_toml([sys.executable, "-m", "watchkeep.rehearsal.scripted_agent", str(script)]),
        )
        await self.fill(self._plan["files"] | {SETTINGS_FILE: settings}, self._plan["home_settings"])

    async def landed_log(self) -> str:
        return await self.git("log", "--format=%h %s", "watchkeep/landed")
