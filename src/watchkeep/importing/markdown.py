"""A Markdown list or checklist. Each outer item is a task, and what is indented beneath it is its body."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field

from watchkeep.importing.rows import Entry, bad_line

ITEM = re.compile(r"^([^\S\n]*)(?:[-*+•–]|\d{1,9}[.)])(?:[^\S\n]+|(?=\[[ xX]\])|$)(\[[^\S\n]?[xX]?\](?!\())?(.*)", re.M)
_BREAK = re.compile(r"\s*(#{1,6}(\s|$)|([-*_=]\s*){3,}$)")
_ASIDE = re.compile(r"\s*(```|~~~|<!--)")


@dataclass
class _Item:
    line: int
    indent: int
    title: str
    ticked: bool
    body: list[str] = field(default_factory=list)

    def entry(self) -> Entry:
        return Entry(self.line, {"title": self.title, "body": textwrap.dedent("\n".join(self.body))}, self.ticked)


def read_markdown(text: str) -> Iterator[Entry]:
    item: _Item | None = None
    lines = _without_front_matter(text)
    for number, line in lines:
        indent = _indent_of(line)
        if item and (not line.strip() or indent >= item.indent + 2):
            item.body.append(" " * indent + line.lstrip())
            continue
        aside, opening = _ASIDE.match(line), None if _BREAK.match(line) else ITEM.match(line)
        if item and not (aside or opening or _BREAK.match(line)) and (not item.body or item.body[-1].strip()):
            item.body.append(" " * (item.indent + 2) + line.strip())  # a wrapped line belongs to its item
            continue
        if item:
            yield item.entry()
        item = None
        if aside:
            _skip(aside, number, lines)
        elif opening and opening[3].strip():
            item = _Item(number, indent, opening[3], "x" in (opening[2] or "").lower())
    if item:
        yield item.entry()


def _indent_of(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))


def _skip(aside: re.Match[str], number: int, lines: Iterator[tuple[int, str]]) -> None:
    """A code block or a comment, whose lines only look like items."""
    end = "-->" if aside[1] == "<!--" else aside[1]
    if end not in aside.string[aside.end() :] and not any(end in line for _, line in lines):
        raise bad_line(number, f"{aside[1]} is never closed, so the rest of the file would be skipped", f"Add {end}.")


def _without_front_matter(text: str) -> Iterator[tuple[int, str]]:
    front = re.match(r"---\n\w+:.*?\n---\n", text, re.S)
    skipped = front[0] if front else ""
    return enumerate(text[len(skipped) :].split("\n"), 1 + skipped.count("\n"))
