"""Dates and times, in the spellings that cannot be taken two ways."""

import re
import unicodedata
from contextlib import suppress
from datetime import datetime

from memrepro.benchmarks.fields import Field

_WEEKDAY = re.compile(
    r"\(\w+\)|\b(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b"
    r"|(?:星期|[周週])[一二三四五六日天]|[月火水木金土日]曜日?|[월화수목금토일]요일",
    re.IGNORECASE,
)
_ISO = re.compile(r"[0-9]{4}-|[0-9]{8}(?![0-9])")  # a longer number is a Unix time, which would be misread
_CLOCK = re.compile(r"([0-9]{1,2}:[0-9]{1,2})(:[0-9]{2})?\s*([ap]m)?", re.IGNORECASE)
_FILLER = re.compile(r"\b(?:on|at)\b|(?<=[0-9])(?:st|nd|rd|th)\b|[,./-]", re.IGNORECASE)
_DAYS = ("%d %B %Y", "%B %d %Y", "%d %b %Y", "%b %d %Y", "%Y %m %d")
# Chinese, Japanese and Korean name each number's unit, and put the half of the day first.
_CJK_DAY = re.compile(r"([0-9]{4}) ?[年년] ?([0-9]{1,2}) ?[月월] ?([0-9]{1,2}) ?[日号號일]")
_CJK_CLOCK = re.compile(r"([0-9]{1,2}) ?[时時点點시](?: ?([0-9]{1,2}) ?[分분](?: ?([0-9]{1,2}) ?[秒초])?)?")
_CJK_HALF = re.compile(r"(?:(上午|午前|오전)|下午|午後|오후) ?([0-9:]+)")


def time_of(field: Field) -> datetime:
    """A zone is ignored."""
    written = " ".join(_in_figures(_WEEKDAY.sub("", unicodedata.normalize("NFKC", field.words()))).split())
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


def _in_figures(written: str) -> str:
    written = _CJK_DAY.sub(r"\1.\2.\3 ", written)
    written = _CJK_CLOCK.sub(lambda clock: ":".join(part.zfill(2) for part in clock.groups("")), written)
    return _CJK_HALF.sub(lambda half: f" {half[2]} {'am' if half[1] else 'pm'}", written)


def _clock(written: str) -> tuple[str, str]:
    """The time of day in it, and its layout."""
    if not (found := _CLOCK.search(written)):
        return "", ""
    minutes, seconds, half = found.groups("")
    return f" {minutes}{seconds or ':00'}{half}", " %I:%M:%S%p" if half else " %H:%M:%S"
