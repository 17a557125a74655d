"""`watchkeep open`."""

from typing import Annotated

from cyclopts import Parameter

from watchkeep.cli.parameters import Here
from watchkeep.cli.terminal import say, warn


def open_(*, only_print: Annotated[bool, Parameter(name="--print", negative=())] = False, client: Here) -> None:
    """Open the dashboard in a browser, signed in.

    Parameters
    ----------
    only_print
        Only print the link. It is good for ten minutes.
    """
    import webbrowser

    url = client.ask_here("open")["url"]
    say(url)
    if not (only_print or webbrowser.open(url)):
        warn("No browser was found. Open that link yourself, within ten minutes.")
