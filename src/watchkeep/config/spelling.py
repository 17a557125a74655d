from collections.abc import Iterable
from difflib import get_close_matches


def suggestion(word: str, valid: Iterable[str]) -> str:
    """The nearest valid name, or all of them when none is near."""
    names = list(valid)
    if near := get_close_matches(word.lower(), names, n=1):
        return f"Did you mean {near[0]!r}?"
    return f"Valid names: {', '.join(names)}."
