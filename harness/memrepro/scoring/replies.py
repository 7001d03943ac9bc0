"""Reading a model's reply: its thoughts set aside, and the word or number that it was asked for."""

import re

_THOUGHTS = re.compile(r"<think>.*?</think>", re.DOTALL | re.IGNORECASE)
_OPENING_THOUGHT = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_YES_OR_NO = re.compile(r"\b(?:yes|no)\b")


def without_thoughts(reply: str) -> str:
    return _THOUGHTS.sub("", reply)


def after_thinking(reply: str) -> str:
    """Only an opening thought is cut, since a later one may be a quotation."""
    return _OPENING_THOUGHT.sub("", reply).strip()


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
