"""Reading a model's reply: its thoughts, the word or number that was asked for, or an error instead."""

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


# Each must open the answer, since a real answer may well talk about an error.
_OPENINGS = (
    r"[\[(<](?:[a-z]+[ _]){0,2}(?:error|exception|timeout|failed)(?:[\])>](?!\()|:)",
    r"(?-i:ERROR|TIMEOUT)\s*\Z",
    r"(?:(?:api|http|llm|model|parse|connection|server|provider|request|fatal) )?error(?: code)?:",
    r"error (?:generating|calling|processing|during|while|communicating)\b[^\n:]{0,60}:",
    r"(?-i:(?:[a-z_][\w.]*\.)?[A-Z]\w*(?:Error|Exception))(?::|\(['\"])",
    r"http(?:/[\d.]+| error| status)? [45]\d\d(?::| -|\s*\Z)",
    r"(?:http(?:/[\d.]+)? )?(?:40[0-9]|429|50[0-4]) (?:bad request|unauthorized|forbidden|too many requests"
    r"|internal server error|bad gateway|service unavailable|gateway time-?out|(?:client|server) error)\b",
    r"(?:api|llm|model) (?:call|request) failed\b",
    r"invalid api response\b",
    r"(?:connection error|request timed out|internal server error|rate limit exceeded)\.?\s*\Z",
    r"\((?:no response generated|empty)\)",
    r"no reply: |i reached the (?:iteration limit|maximum iterations)\b|response truncated due to\b",
    r"(?:i apologize|sorry),? (?:but )?i encountered (?:an error|repeated errors)\b",
    r"\{\s*[\"']error[\"']\s*:\s*(?:\{|[\"'][^\"'])",
)
_ERROR = re.compile(rf"[\s\u26a0\ufe0f\u274c]*(?:{'|'.join(_OPENINGS)})", re.IGNORECASE)
_TRACEBACK = re.compile(r'^Traceback \(most recent call last\):\s+File "', re.MULTILINE)


def looks_like_error(answer: str) -> bool:
    """Conservative: a refusal, a blank or "I don't know" is an answer."""
    return bool(_ERROR.match(answer) or _TRACEBACK.search(answer))
