"""Whether an answer gives the right made-up code and none of its rivals, so that listing them all fails."""

import re

from memrepro.scoring.metrics import Outcome


def measure(outcome: Outcome) -> dict[str, float]:
    words = set(re.findall(r"[a-z0-9]+", outcome.answer.lower()))
    is_right = outcome.gold.answer in words and words.isdisjoint(outcome.gold.details["wrong"].split())
    return {"right_code": float(is_right)}
