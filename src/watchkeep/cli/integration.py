"""Commands that fit Watchkeep into a person's other tools."""

from typing import Literal

from watchkeep.cli.client import refuse_inside_a_run
from watchkeep.cli.parameters import Here


def mcp(*, client: Here) -> None:
    """Serve this project's board to your own assistant, as an MCP server on stdio."""
    refuse_inside_a_run()
    from watchkeep.cli.assistant import create_server

    create_server(client).run()


def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a completion script. For bash, put this in ~/.bashrc: eval "$(watchkeep completion bash)"

    Parameters
    ----------
    shell
        Your shell.
    """
    from watchkeep.cli.arguments import create_app

    print(create_app().generate_completion(shell=shell))
