"""Reads from an agent's error when its usage limit ends. Agents state that only in words that are meant for people."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
UNIT_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
# A time that has only just passed is not tomorrow's.
JUST_PASSED = timedelta(minutes=15)

_CUE = r"\b(?:try\sagain|retry|resets?)\s+"
_AMOUNT = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(days?|d|hours?|h|minutes?|min|m|seconds?|sec|s)(?![a-z])", re.IGNORECASE)
_DELAY = re.compile(rf"{_CUE}(?:in|after) (?:{_AMOUNT.pattern}(?:,? (?:and )?)?)+", re.IGNORECASE)
_CLOCK = re.compile(
    rf"""{_CUE}(?:(?:at|on)\s)?
    (?:(?P<month>{"|".join(MONTHS)})[a-z]*\s(?P<day>\d\d?)(?:st|nd|rd|th)?,?\s(?:(?P<year>\d{{4}}),?\s)?(?:at\s)?)?
    (?P<hour>1[0-2]|0?[1-9])(?::(?P<minute>\d\d))?\s?(?P<half>[ap])m
    (?:\s\((?P<zone>[\w/+-]{{1,64}})\))?""",
    re.IGNORECASE | re.VERBOSE,
)


def stated_reset(text: str, now: float) -> float | None:
    if delay := _DELAY.search(text):
        return now + sum(float(number) * UNIT_SECONDS[unit[0].lower()] for number, unit in _AMOUNT.findall(delay[0]))
    if clock := _CLOCK.search(text):
        try:
            return _next_time(clock, now)
        except (ValueError, OverflowError, OSError, ZoneInfoNotFoundError):
            return None
    return None


def _next_time(clock: re.Match[str], now: float) -> float:
    """Without a zone, the agent means this machine's."""
    present = datetime.fromtimestamp(now, ZoneInfo(clock["zone"]) if clock["zone"] else None)
    hour = int(clock["hour"]) % 12 + (12 if clock["half"].lower() == "p" else 0)
    # The seconds were cut off, so only the end of that minute is sure.
    reset = present.replace(hour=hour, minute=int(clock["minute"] or 0), second=59, microsecond=0)
    if clock["month"]:
        month = MONTHS.index(clock["month"].lower()) + 1
        year = int(clock["year"] or present.year + (month < present.month))
        reset = reset.replace(year=year, month=month, day=int(clock["day"]))
    elif reset < present - JUST_PASSED:
        reset += timedelta(days=1)
    return reset.timestamp()
