"""JSON, JSON Lines, and what `gh issue list --json` prints."""

import json
import re
from collections.abc import Iterator
from typing import Any

from watchkeep.importing.rows import Entry, bad_line, column_name

_SPACE = re.compile(r"\s*")
_COMMA = re.compile(r"\s*,?\s*")
_WRAPPER = re.compile(r'\{\s*"tasks"\s*:\s*(?=\[)', re.I)
_WRAPPER_END = re.compile(r"\s*\}")
_decode = json.JSONDecoder().raw_decode


def read_json(text: str) -> Iterator[Entry]:
    line, counted = 1, 0
    try:
        for position, value in _values(text):
            line, counted = line + text.count("\n", counted, position), position
            yield _entry(line, value)
    except json.JSONDecodeError as error:
        raise bad_line(error.lineno, f"this is not valid JSON: {error.msg.lower()}") from None
    except (RecursionError, ValueError):
        raise bad_line(line, "a value here or just below is too large or too deeply nested") from None


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Each task with its position, one at a time, from any mix of lists and single values."""
    position = _past(_SPACE, text, 0)
    while position < len(text):
        wrapper = _WRAPPER.match(text, position)
        position = wrapper.end() if wrapper else position
        if text.startswith("[", position):
            position = _past(_SPACE, text, position + 1)
            while not text.startswith("]", position):
                value, end = _decode(text, position)
                yield position, value
                position = _past(_COMMA, text, end)
            position += 1
        else:
            value, end = _decode(text, position)
            yield position, value
            position = end
        if wrapper and (position := _past(_WRAPPER_END, text, end := position)) == end:
            raise json.JSONDecodeError('expected } after the list of "tasks"', text, position)
        position = _past(_COMMA, text, position)


def _past(pattern: re.Pattern[str], text: str, position: int) -> int:
    return match.end() if (match := pattern.match(text, position)) else position


def _entry(line: int, value: object) -> Entry:
    if isinstance(value, str):
        return Entry(line, {"title": value})
    if not isinstance(value, dict):
        raise bad_line(line, "this is not a task", 'Write each as an object, such as {"title": "..."}.')
    fields = {column_name(name): item for name, item in value.items()}
    if "title" not in fields:
        raise bad_line(line, "there is no `title`", "Add one. For gh, use: gh issue list --json number,title,body")
    if not isinstance(number := fields.pop("number", None), int):
        return Entry(line, fields)
    # An issue's `id` is an opaque name of GitHub's. People know it by its number.
    closed = str(fields.pop("state", "")).upper() in ("CLOSED", "MERGED")
    is_own_id = "id" in fields and not re.match(r"(I_|PR_|MD)[\w=-]{10,}", str(fields["id"]))
    return Entry(line, fields if is_own_id else fields | {"id": f"#{number}"}, closed)
