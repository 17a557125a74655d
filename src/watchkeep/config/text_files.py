"""Reads a file that a person wrote."""

import sys
from pathlib import Path

from watchkeep.model.errors import Code, WatchkeepError
from watchkeep.model.sizes import MEGABYTE


def read_text(path: Path, limit: int) -> str:
    """`-` is standard input."""
    name = "Standard input" if str(path) == "-" else str(path)
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise WatchkeepError(Code.TOO_LARGE, f"{name} is past the limit of {limit // MEGABYTE} MB.", "Shorten it.")
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise WatchkeepError(Code.INVALID_INPUT, f"{name}: {error.strerror}.", "Check the path.") from error
    except UnicodeDecodeError as error:
        raise WatchkeepError(Code.INVALID_INPUT, f"{name} is not UTF-8 text.", "Save it as UTF-8.") from error
