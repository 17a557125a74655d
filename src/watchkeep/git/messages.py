"""The message of a landed commit. Its last line is ours, and nothing in a title or a summary can pass for it."""

import re

TRAILER = "Watchkeep-Task"

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_FORGED_TRAILER = re.compile(rf"({TRAILER})\s*:", re.IGNORECASE)
_END_OF_MESSAGE = re.compile(r"^(?=---|\S+ -+ >8 -)", re.MULTILINE)  # git looks for no trailer below such a line


def landing_message(board: str, task: int, title: str, summary: str | None) -> str:
    subject = " ".join(_printable(title).split()) or f"Task {task}"
    text = f"{subject}\n\n{_printable(summary or '').strip()}".rstrip()
    text = _END_OF_MESSAGE.sub(" ", _FORGED_TRAILER.sub(r"\1 (quoted):", text))
    return f"{text}\n\n{TRAILER}: {board}/{task}\n"


def task_named_by(message: str, board: str) -> int | None:
    trailer = re.search(rf"\n\n{TRAILER}: {re.escape(board)}/([0-9]+)\n*\Z", message)
    return int(trailer[1]) if trailer else None


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub(" ", "\n".join(text.splitlines()))
