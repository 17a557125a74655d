"""Durations and sizes as people write them."""

import re

from watchkeep.model.sizes import MEGABYTE

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_BYTES = {"b": 1, "kb": 1024, "mb": MEGABYTE, "gb": 1024 * MEGABYTE, "tb": MEGABYTE * MEGABYTE}
_NUMBER = r"(\d{1,15}(?:\.\d+)?)\s*"
_DURATION_PART = re.compile(rf"\s*{_NUMBER}(ms|s|m|h|d)\s*")
_SIZE = re.compile(rf"\s*{_NUMBER}([kmgt]?b)\s*")
_LONGEST = 3650 * 86400


def parse_duration(text: object) -> float:
    if not isinstance(text, str) or not text or _DURATION_PART.sub("", text.lower()):
        raise ValueError('expected a duration with its unit, such as "90s", "5m" or "1h30m"')
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in _DURATION_PART.findall(text.lower()))
    if not 0 < seconds <= _LONGEST:
        raise ValueError("a duration must be more than zero and at most ten years")
    return seconds


def parse_size(text: object) -> int:
    if not isinstance(text, str) or not (match := _SIZE.fullmatch(text.lower())):
        raise ValueError('expected a size with its unit, such as "500MB" or "1GB"')
    return int(float(match[1]) * _BYTES[match[2]])
