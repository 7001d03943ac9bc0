"""Reading the judges' replies of benchmarks that ask for a word or a number."""

import re

_THOUGHTS = re.compile(r"<think>.*?</think>", re.DOTALL | re.IGNORECASE)
_YES_OR_NO = re.compile(r"\b(?:yes|no)\b")


def without_thoughts(reply: str) -> str:
    return _THOUGHTS.sub("", reply)


def last_yes_or_no(reply: str) -> bool | None:
    words = _YES_OR_NO.findall(reply.lower())
    return words[-1] == "yes" if words else None


def yes_anywhere(reply: str) -> bool | None:
    """Even inside a word, or after a no, as in LongMemEval's and BEAM's scorers."""
    return True if "yes" in reply.lower() else last_yes_or_no(reply)


def stated_number(reply: str, key: str) -> float | None:
    """The last value of a JSON key, whatever prose, fence or broken quoting surrounds it."""
    values = re.findall(
        rf"""(?<!\\)["']{key}["']\s*:\s*["']?([0-9]*\.?[0-9]+)["']?\s*(?:[,}}\n]|$)""",
        without_thoughts(reply),
    )
    return float(values[-1]) if values else None
