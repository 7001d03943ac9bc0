"""Reading a model's reply: its thoughts set aside, and the word or number that it was asked for."""

import re

_THOUGHTS = re.compile(r"<think>.*?</think>", re.DOTALL | re.IGNORECASE)
_OPENING_THOUGHT = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_YES_OR_NO = re.compile(r"\b(?:yes|no)\b")
# "No doubt" and "yes or no" open no verdict, and "I cannot say yes" closes none.
_OPENING_VERDICT = re.compile(
    r"[\W_]*(?:(?:answer|verdict)[\W_]+)?(yes|no)(?![^\W_]|-\w|/| or\b| and no\b)"
    r"(?:(?<=yes)|(?! +\w)|(?= +(?:it|the|this|that|they|because)\b))"
)
_CLOSING_VERDICT = re.compile(r"(?:[.,:!?\n]|\bis\b)[\W_]{0,9}(yes|no)[\W_]{0,9}\Z")


def without_thoughts(reply: str) -> str:
    return _THOUGHTS.sub("", reply)


def after_thinking(reply: str) -> str:
    """Only an opening thought is cut, since a later one may be a quotation."""
    return _OPENING_THOUGHT.sub("", reply).strip()


def last_yes_or_no(reply: str) -> bool | None:
    words = _YES_OR_NO.findall(reply.lower())
    return words[-1] == "yes" if words else None


def clear_yes_or_no(reply: str) -> bool | None:
    """The verdict with which a reply opens or closes. Two that differ, or an unfinished thought, are none."""
    text = without_thoughts(reply).lower().rpartition("</think>")[2].strip()
    stated = {found[1] for found in (_OPENING_VERDICT.match(text), _CLOSING_VERDICT.search(text)) if found}
    return stated == {"yes"} if len(stated) == 1 and "<think>" not in text else None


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
