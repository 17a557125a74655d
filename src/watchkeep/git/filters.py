"""Keeps the user's git filters from running anything of an agent's.

Git starts a filter in the work tree. In a workspace, `./clean.sh` or `python -m clean` would be the agent's copy.
"""

import re
from dataclasses import replace

from watchkeep.git.program import Git

FILTER_COMMANDS = r"^filter\..*\.(clean|smudge|process)$"
BACK_TO_THE_CHECKOUT = 'cd "$WATCHKEEP_CHECKOUT" || exit; export GIT_WORK_TREE="$PWD"; unset GIT_INDEX_FILE; '
# It runs nothing from the work tree, and takes the size of what it is sent from the file of that name there.
GIT_LFS = re.compile(r"git[- ]lfs (clean|smudge|filter-process)( --skip)?( --)?( %f)?")


async def with_filters_in_checkout(git: Git) -> Git:
    """`git` is bound to the checkout. Its filters go on running there, whichever work tree it is given."""
    records = await git.records("config", "--null", "--get-regexp", FILTER_COMMANDS, accept=(0, 1))
    commands = {name: command for name, _, command in (record.partition("\n") for record in records)}
    moved = {
        name: BACK_TO_THE_CHECKOUT + command
        for name, command in commands.items()
        if command and not GIT_LFS.fullmatch(command)
    }
    variables = {**git.variables, "WATCHKEEP_CHECKOUT": str(git.folder)}
    return replace(git, settings={**git.settings, **moved}, variables=variables)
