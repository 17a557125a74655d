"""The demo's repository and tasks, built from `sample.toml`."""

import json
import os
import shlex
import sys
import tomllib
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from watchkeep.config.home import SETTINGS_FILE, Home
from watchkeep.model.errors import Code, WatchkeepError
from watchkeep.processes.programs import run_program

_IDENTITY = {"NAME": "Watchkeep demo", "EMAIL": "demo@watchkeep.invalid"}


class Sample:
    def __init__(self, folder: Path) -> None:
        self.repository = folder / "textkit"
        self.home = Home(folder / "home")
        self._folder = folder
        self._plan = tomllib.loads(files("watchkeep.rehearsal").joinpath("sample.toml").read_text("utf-8"))
        self.introduction: str = self._plan["introduction"]

    @property
    def tasks(self) -> list[dict[str, Any]]:
        return [{key: value for key, value in task.items() if key != "turns"} for task in self._plan["tasks"]]

    async def create(self) -> None:
        script = self._folder / "script.json"
        rules = [{"when": task["title"], "turns": task["turns"]} for task in self._plan["tasks"]]
        rules.append(self._plan["trial"])
        script.write_text(json.dumps({"state": str(self._folder / "agent"), "rules": rules}))
        settings = Template(self._plan["settings"]).substitute(
            check=json.dumps(f"{shlex.quote(sys.executable)} -B -m unittest -q", ensure_ascii=False),
            state=json.dumps(str(self._folder / "agent").replace("$", "$$"), ensure_ascii=False),
            command=json.dumps(
                [sys.executable, "-m", "watchkeep.rehearsal.scripted_agent", str(script)], ensure_ascii=False
            ),
        )
        self.home.create()
        self.home.settings.write_text(self._plan["home_settings"])
        self.repository.mkdir()
        for name, text in (self._plan["files"] | {SETTINGS_FILE: settings}).items():
            (self.repository / name).write_text(text)
        await self._git("init", "--quiet", "--initial-branch=main")
        await self._git("add", "--all")
        await self._git("commit", "--quiet", "--message=Start textkit")

    async def landed_log(self) -> str:
        return await self._git("log", "--format=%h %s", "watchkeep/landed")

    async def _git(self, *arguments: str) -> str:
        """The user's own git settings could ask for a passphrase or run a hook."""
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        env |= {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in _IDENTITY.items()}
        done = await run_program(["git", *arguments], cwd=self.repository, env=env, timeout=60)
        if done.code:
            cause = done.stderr.decode(errors="replace").strip()
            raise WatchkeepError(Code.UNAVAILABLE, f"git failed: {cause}", "Watchkeep needs git 2.38 or later.")
        return done.stdout.decode(errors="replace")
