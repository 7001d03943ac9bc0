"""Dates and times, in the spellings that cannot be taken two ways."""

import re
from contextlib import suppress
from datetime import datetime

from memrepro.benchmarks.fields import Field

_WEEKDAY = re.compile(
    r"\(\w+\)|\b(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b", re.IGNORECASE
)
_ISO = re.compile(r"[0-9]{4}-|[0-9]{8}(?![0-9])")  # a longer number is a Unix time, which would be misread
_CLOCK = re.compile(r"([0-9]{1,2}:[0-9]{1,2})(:[0-9]{2})?\s*([ap]m)?", re.IGNORECASE)
_FILLER = re.compile(r"\b(?:on|at)\b|(?<=[0-9])(?:st|nd|rd|th)\b|[,./-]", re.IGNORECASE)
_DAYS = ("%d %B %Y", "%B %d %Y", "%d %b %Y", "%b %d %Y", "%Y %m %d")


def time_of(field: Field) -> datetime:
    """A zone is ignored."""
    written = " ".join(_WEEKDAY.sub("", field.words()).split())
    if _ISO.match(dashed := written.replace("/", "-")):
        with suppress(ValueError):
            return datetime.fromisoformat(dashed).replace(tzinfo=None)
    clock, clock_layout = _clock(written)
    day = " ".join(_FILLER.sub(" ", _CLOCK.sub(" ", written, count=1)).split())
    for layout in _DAYS:
        with suppress(ValueError):
            return datetime.strptime(day + clock, layout + clock_layout)
    raise field.error(
        f"{field.words()!r} is not a time, year first or with its month named",
        "Write it as 2024-03-09, 2024-03-09 14:30 or 9 March 2024.",
    )


def _clock(written: str) -> tuple[str, str]:
    """The time of day in it, and its layout."""
    if not (found := _CLOCK.search(written)):
        return "", ""
    minutes, seconds, half = found.groups("")
    return f" {minutes}{seconds or ':00'}{half}", " %I:%M:%S%p" if half else " %H:%M:%S"
