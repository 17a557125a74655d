"""`watchkeep rehearse`."""

import sys

from watchkeep.cli.client import refuse_inside_a_run
from watchkeep.cli.parameters import AsJson, Switch


def rehearse(*, seed: int | None = None, as_json: AsJson = False, keep: Switch = False) -> None:
    """Put a real supervisor through a night of faults on a scratch repository, and count what went wrong. Needs no key.

    Parameters
    ----------
    seed
        Decides the tasks, the faults and their moments. Default: a random one, which is printed.
    keep
        Keep the repository, its home and the agents' ledger, to look around in.
    """
    refuse_inside_a_run()
    from watchkeep.cli.rehearsing import show_rehearsal

    sys.exit(0 if show_rehearsal(seed, as_json=as_json, keep=keep) else 1)
