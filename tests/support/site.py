"""A scratch home and repository, driven through the installed command as a user would drive them.

    def test_work_lands(site):
        site.shell_agent("echo hello > greeting.txt")
        site.watchkeep("run", "Greet")
        assert site.landed_file("greeting.txt") == "hello"

Agents, set-up commands and checks see `$SCRATCH`, a folder outside every repository. Through it they tell a test what
they saw (`site.wait_for_file`), and wait until it lets them go on (`until_released` and `site.release`).
"""

import copy
import json
import os
import sys
import tomllib
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.repositories import git, make_repository
from tests.support.site_processes import Background, end_leftovers, is_alive
from tests.support.waiting import PATIENCE, wait_for

PROGRAMS = Path(sys.executable).parent
LANDING_BRANCH = "watchkeep/landed"


def until_released(name):
    """A shell command that waits for `site.release(name)`."""
    return f'until [ -e "$SCRATCH/{name}" ]; do sleep 0.05; done'


class Site:
    def __init__(self, root):
        self.root = root.resolve() / "a site"
        self.home = self.root / "home"
        self.scratch = self.root / "scratch"
        self.scratch.mkdir(parents=True)
        self.repository = self._new_repository("my project")
        self.env = os.environ | {
            "PATH": os.pathsep.join([str(PROGRAMS), os.environ["PATH"]]),
            "WATCHKEEP_HOME": str(self.home),
            "SCRATCH": str(self.scratch),
            "COLUMNS": "1000",  # so that no message is wrapped in the middle of what a test looks for
        }
        self.prefix = []  # a command that runs `watchkeep` somewhere else, such as in a network namespace
        self.commands = []  # all that were started, in order

    def another_project(self, name):
        """The same home, seen from a second repository."""
        other = copy.copy(self)
        other.repository = self._new_repository(name)
        return other

    def _new_repository(self, name):
        make_repository(self.root / name, {"README.md": f"# {name}\n"})
        return self.root / name

    # Settings

    @property
    def settings_file(self):
        return self.repository / "watchkeep.toml"

    def configure(self, **settings):
        """Merge `settings` into the project's. The sandbox is off until a test asks for it: it shuts `$SCRATCH`."""
        merge_into_file(self.settings_file, settings, defaults={"sandbox": "off"})

    def configure_home(self, **settings):
        self.home.mkdir(mode=0o700, exist_ok=True)
        merge_into_file(self.home / "config.toml", settings)

    def shell_agent(self, snippet, name=None, **settings):
        """Define a command agent. One without a name is the project's default."""
        self._define_agent(name, protocol="command", command=["sh", "-ec", snippet], **settings)

    def scripted_agent(self, turns, name=None, **settings):
        """Define an ACP agent. `turns` maps words in a task to its turns, as `watchkeep.rehearsal.script` has them."""
        rules = [{"when": words, "turns": its_turns} for words, its_turns in turns.items()]
        script = self.scratch / f"{self.repository.name} {name or 'default'}.json"
        script.write_text(json.dumps({"state": "agent", "rules": rules}))
        command = [sys.executable, "-m", "watchkeep.rehearsal.scripted_agent", str(script)]
        self._define_agent(name, protocol="acp", command=command, **settings)

    def agent_log(self, log, task):
        """The `prompts`, `replies` or `requests` that scripted agents have had for a task."""
        path = self.scratch / "agent" / f"{log}.jsonl"
        entries = map(json.loads, path.read_text().split("\n")[:-1] if path.exists() else [])
        return [entry for entry in entries if entry["task"] == task]

    def _define_agent(self, name, **settings):
        default = {} if name else {"agent": "default"}
        self.configure(agents={name or "default": settings}, **default)

    # Commands

    def watchkeep(self, *arguments, code=0, cwd=None):
        """Run a command to its end, and require that it exits with `code` and no traceback."""
        return self.start(*arguments, cwd=cwd).wait(code)

    def start(self, *arguments, cwd=None):
        argv = [*self.prefix, PROGRAMS / "watchkeep", *arguments]
        logs = self.root / "output" / str(len(self.commands))
        self.commands.append(Background(argv, cwd or self.repository, self.env, logs))
        return self.commands[-1]

    def supervise(self, *arguments):
        """Start `serve`, or the given command, and return once it is this home's supervisor."""
        command = self.start(*arguments or ["serve"])

        def is_up():
            assert command.running, command
            return (self.supervisor() or {}).get("pid") == command.pid

        wait_for(is_up, "the supervisor to come up")
        return command

    def add(self, title, *options):
        return int(self.watchkeep("add", *options, "--", title).stdout)

    def json(self, *arguments):
        return json.loads(self.watchkeep(*arguments, "--json").stdout)

    def release(self, name):
        (self.scratch / name).touch()

    def wait_for_file(self, name):
        """The text of a file in `$SCRATCH`, once it has some."""
        path = self.scratch / name
        return wait_for(lambda: path.exists() and path.read_text().strip(), f"$SCRATCH/{name}")

    # The board

    def supervisor(self):
        """The `pid` and `url` of the supervisor that is up, if there is one."""
        with suppress(FileNotFoundError, json.JSONDecodeError):
            found = json.loads((self.home / "supervisor.json").read_text())
            return found if is_alive(found["pid"]) else None
        return None

    def task(self, task):
        """What `show --json` prints. It asks the supervisor where it can, since starting a command is costly."""
        if not self.prefix and (supervisor := self.supervisor()):
            with suppress(ConnectionError, HTTPException):  # it may exit at any moment
                return self._post(supervisor["url"], "show", {"task": task})
        return self.json("show", task)

    def _post(self, url, command, arguments):
        token = (self.home / "token").read_text().strip()
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        connection = HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)
        try:
            connection.request("POST", f"/v1/commands/{command}", json.dumps(arguments), headers)
            reply = json.load(connection.getresponse())
        finally:
            connection.close()
        assert reply["ok"], reply
        return reply["data"]

    def wait_for_task(self, task, status=None, *, waiting_on=None):
        """Return the task once it has this status, waits on this, or both."""
        seen = {}

        def has_arrived():
            seen.update(self.task(task))
            on = (seen["waiting"] or {}).get("on")
            return status in (None, seen["status"]) and waiting_on in (None, on)

        try:
            wait_for(has_arrived, f"task {task} to have status={status}, waiting_on={waiting_on}")
        except AssertionError as error:
            error.add_note(json.dumps(seen, indent=1))
            raise
        return seen

    # The repository

    def git(self, *arguments):
        return git(self.repository, *arguments)

    def landed_tasks(self):
        """The task of each commit on the landing branch, oldest first."""
        if not self.git("branch", "--list", LANDING_BRANCH):
            return []
        trailers = self.git("log", "--reverse", "--format=%(trailers:key=Watchkeep-Task,valueonly)", LANDING_BRANCH)
        return [int(trailer.rpartition("/")[2]) for trailer in trailers.split()]

    def landed_files(self):
        return set(self.git("ls-tree", "-r", "--name-only", LANDING_BRANCH).splitlines())

    def landed_file(self, path):
        return self.git("show", f"{LANDING_BRANCH}:{path}")

    def checkout(self):
        """All that is the user's own in the repository, to compare before and after."""
        branches = self.git("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads").splitlines()
        files = self.git("ls-files", "-z", "--cached", "--others").strip("\0").split("\0")
        return {
            "head": self.git("symbolic-ref", "HEAD"),
            "branches": [branch for branch in branches if LANDING_BRANCH not in branch],
            "index": self.git("ls-files", "--stage"),
            "files": {name: (self.repository / name).read_bytes() for name in files},
        }

    def close(self):
        """End the commands that still run, and fail if any other process of the site is left."""
        for command in self.commands:
            command.end()
        leaked = end_leftovers(self.root)
        assert not leaked, f"processes outlived the test: {leaked}"


def merge_into_file(path, settings, defaults=None):
    merged = _merged((defaults or {}) | (tomllib.loads(path.read_text()) if path.exists() else {}), settings)
    draft = path.with_suffix(".draft")
    draft.write_text("".join(f"{key} = {_as_toml(value)}\n" for key, value in merged.items()))
    draft.replace(path)  # a supervisor never sees half a file


def _merged(old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new


def _as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_as_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
