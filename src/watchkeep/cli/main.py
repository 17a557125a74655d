"""The `watchkeep` command."""

import atexit
import gc
import os
import sys

from watchkeep.cli.terminal import escape_what_cannot_be_encoded, warn
from watchkeep.model.errors import WatchkeepError

# What is imported is no garbage, and at Python's own threshold a fifth of the time to start goes to finding that out.
_OBJECTS_AT_START = 300_000


def main() -> None:
    gc.set_threshold(_OBJECTS_AT_START)
    atexit.register(gc.freeze)  # spares the last collection, of all that was imported
    from watchkeep.cli.arguments import parse

    escape_what_cannot_be_encoded()
    try:
        parse(sys.argv[1:])()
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
