"""What counts of a reply or a gold answer: not its thoughts or its reason, and not a refusal or an error."""

import re

from memrepro.core.dataset import Gold

_THOUGHTS = re.compile(r"<think>.*?</think>", re.DOTALL | re.IGNORECASE)
_OPENING_THOUGHT = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_REFUSALS = ("not mentioned", "no information", "cannot be answered", "none", "unknown", "don't know")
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


def without_thoughts(reply: str) -> str:
    return _THOUGHTS.sub("", reply)


def after_thinking(reply: str) -> str:
    """Only an opening thought is cut, since a later one may be a quotation."""
    return _OPENING_THOUGHT.sub("", reply).strip()


def looks_like_error(answer: str) -> bool:
    """Conservative: a refusal, a blank or "I don't know" is an answer."""
    return bool(_ERROR.match(answer) or _TRACEBACK.search(answer))


def is_refusal(text: str) -> bool:
    """OpenViking's test, by substring: "nonetheless" counts."""
    return any(phrase in text.lower() for phrase in _REFUSALS)


def both_refuse(answer: str, gold: Gold) -> bool:
    return is_refusal(answer) and any(map(is_refusal, accepted(gold)))


def accepted(gold: Gold) -> tuple[str, ...]:
    return gold.aliases or (gold.answer,)


def without_reason(gold: str, category_name: str) -> str:
    """In an open-domain gold, what follows a semicolon is the reason for the answer."""
    return gold.partition(";")[0].strip() if category_name == "open-domain" else gold
