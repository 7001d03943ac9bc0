"""Counting tokens alike for every model, with no vocabulary to download."""

import re
from functools import lru_cache

# Roughly how OpenAI's cl100k_base splits text. Its vocabulary holds most English words whole.
_TOKEN = re.compile(
    r"'(?:[sdmt]|ll|ve|re)|[ -/:-@\[-`{-~]?[A-Za-z]{1,9}|[0-9]{1,3}| ?[!-/:-@\[-`{-~]{1,3}\n*|\s+|."
)


def count_tokens(text: str) -> int:
    """A line at a time, since the same lines come up for question after question."""
    return sum(map(_count_line, text.splitlines(keepends=True)))


@lru_cache(maxsize=4096)
def _count_line(line: str) -> int:
    return _TOKEN.subn("", line)[1]
