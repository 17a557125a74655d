"""The `watchkeep` command."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from cyclopts import App, CycloptsError, Group

from watchkeep.cli import changing, init, reading, supervising
from watchkeep.cli.client import Client
from watchkeep.cli.terminal import warn
from watchkeep.config.home import Home
from watchkeep.model.errors import Code, WatchkeepError

COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Start": [supervising.demo, init.init, supervising.run, supervising.serve],
    "Queue": [changing.add, changing.edit, changing.cancel],
    "Look": [reading.status, reading.list_, reading.show, reading.logs, reading.projects],
    "Steer": [changing.stop, changing.resume, changing.answer, changing.forget],
    "For agents": [changing.call],
}


def create_app() -> App:
    app = App(
        name="watchkeep",
        help="Runs a team of coding agents on a git repository while nobody is watching.\n\n"
        "-C DIR names the project for any command. Default: the current folder.",
        help_format="plaintext",
    )
    for heading, commands in COMMANDS.items():
        group = Group.create_ordered(heading)
        for position, command in enumerate(commands):
            app.command(command, name=command.__name__.rstrip("_"), group=group, sort_key=position)
    return app


def main() -> None:
    try:
        _dispatch(sys.argv[1:])
    except WatchkeepError as error:
        warn(f"watchkeep: {error.message}", error.remedy)
        sys.exit(error.meaning.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants. Python would complain once more on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        warn(f"watchkeep: {error}.", "Check that path, its permissions and the free space on its disk.")
        sys.exit(1)


def _dispatch(tokens: list[str]) -> None:
    folder, tokens = _take_folder(tokens)
    try:
        command, bound, unparsed = create_app().parse_args(tokens, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        raise WatchkeepError(Code.INVALID_INPUT, str(error), "See `watchkeep --help`.") from None
    client = {"client": Client(Home.locate(), folder)} if "client" in unparsed else {}
    command(*bound.args, **bound.kwargs, **client)


def _take_folder(tokens: list[str]) -> tuple[Path, list[str]]:
    """-C may stand before the command or after it."""
    options = tokens[: tokens.index("--")] if "--" in tokens else tokens
    if "-C" not in options:
        return Path.cwd(), tokens
    at = options.index("-C")
    if at + 1 == len(options):
        raise WatchkeepError(Code.INVALID_INPUT, "-C needs a folder.", "Write -C DIR.")
    return Path(tokens[at + 1]).expanduser().resolve(), tokens[:at] + tokens[at + 2 :]
